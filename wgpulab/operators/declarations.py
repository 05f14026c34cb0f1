"""What an op, a family of kernels and a variant each declare."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

import numpy as np

from ..dtypes import FLOAT64, UINT32, Array, DType
from ..errors import InputError, UnsupportedError, brief
from ..numerics.bounds import Expected
from ..numerics.patterns import PATTERNS, Pattern, Rng
from ..program import Binding, Capabilities, Dispatch, Plan, Uniform
from ..shapes import Shape, ceil_div, check_size
from . import slabs
from .node import Node

Problem = TypeVar("Problem")

NAIVE = "naive"
WORKGROUP = 256  # the most that WebGPU's baseline limits allow


def per_thread(
    template: str,
    threads: int,
    bindings: Mapping[str, Binding],
    uniforms: Mapping[str, Uniform] | None = None,
    dtype: DType = UINT32,
    helpers: tuple[str, ...] = (),
    **options: Hashable,
) -> Dispatch:
    """A pass whose threads work alone. Its template gets `workgroup` and the options."""
    options = {"workgroup": WORKGROUP, **options}
    return Dispatch(template, ceil_div(threads, WORKGROUP), bindings, uniforms or {}, dtype, options, helpers)


@dataclass(frozen=True)
class Variant(Generic[Problem]):
    name: str
    summary: str
    build: Callable[[Problem, Capabilities], Plan]
    # Why it cannot run a problem, or None if it can.
    obstacle: Callable[[Problem, Capabilities], str | None] = lambda problem, capabilities: None
    # Tile and workgroup sizes that may be set, each with its values. `build` reads them with `capabilities.knob`.
    knobs: Mapping[str, Sequence[int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Family(Generic[Problem]):
    name: str
    variants: Sequence[Variant[Problem]]
    choose: Callable[[Problem, Capabilities], str]
    takes_indices: bool = False

    def variant(self, spec: str) -> tuple[Variant[Problem], tuple[tuple[str, int], ...]]:
        """The variant that `tiled` or `tiled:tile=64,depth=8` names, and its knobs."""
        name, _, listed = spec.replace(" ", "").partition(":")
        by_name = {variant.name: variant for variant in self.variants}
        if name not in by_name:
            raise InputError(f"Unknown variant {brief(name)}. This op has: {', '.join(by_name)}.", "variant")
        variant, knobs = by_name[name], {}
        for knob, _, value in (each.partition("=") for each in listed.split(",") if each):
            if value not in map(str, variant.knobs.get(knob, ())):
                offered = "; ".join(f"{own} is one of {list(values)}" for own, values in variant.knobs.items())
                raise InputError(
                    f"{name} cannot have {brief(f'{knob}={value}')}: {offered or 'it has no knobs'}.", "variant"
                )
            knobs[knob] = int(value)
        return variant, tuple(sorted(knobs.items()))


def variant_spec(name: str, knobs: Iterable[tuple[str, object]]) -> str:
    listed = ",".join(f"{knob}={value}" for knob, value in sorted(knobs))
    return f"{name}:{listed}" if listed else name


@dataclass(frozen=True)
class Sampling:
    """What an op's `sample` makes inputs from."""

    rng: Rng
    pattern: Pattern
    dtype: DType
    shapes: tuple[Shape, ...]
    version: int
    attrs: Mapping[str, Any]

    def make(self, shape: Shape, row_axes: Sequence[int] | None = None, dtype: DType | None = None) -> Array:
        """Rows lie along the last axis unless `row_axes` says. Another `dtype` is random if the pattern is unfit."""
        pattern = self.pattern if dtype is None or self.pattern.fits(dtype) else PATTERNS["random"]
        check_size(shape, (dtype or self.dtype).size)
        axes = range(len(shape))[-1:] if row_axes is None else row_axes
        return pattern.make(self.rng, dtype or self.dtype, tuple(shape), tuple(axes))

    def ordinary(self, shape: Shape) -> Array:
        """Random values for a side input such as a scale, where a NaN would hide what became of the pattern."""
        return replace(self, pattern=PATTERNS["random"]).make(shape)

    def shape(self, position: int, default: Shape) -> Shape:
        """The shape that was given for an operand, or else the one that the op derives."""
        return self.shapes[position] if position < len(self.shapes) else tuple(default)

    def allow_shapes(self, most: int, meaning: str) -> None:
        if len(self.shapes) > most:
            raise InputError(f"Got {len(self.shapes)} shapes; this op takes {meaning}.", "shape")


@dataclass(frozen=True)
class Example:
    """What an op's `example_attrs` suggests settings for."""

    shapes: tuple[Shape, ...]
    dtype: DType
    version: int
    given: Collection[str]  # the settings that the user has set


@dataclass(frozen=True)
class Rival:
    """Another well-known implementation's answer, where it differs from the reference by rule."""

    source: str
    rule: str
    outputs: Sequence[Array]


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    family: Family[Any]
    lower: Callable[[Node], Any]
    # Takes the op's own arguments, never the lowered problem, so lowering bugs cannot cancel out.
    reference: Callable[[Node], Sequence[Expected]]
    sample: Callable[[Sampling], Sequence[Array | None]]  # the operands; None leaves an optional one out
    bound: str
    nan_rule: str
    example_shape: str = "8x5"
    # Settings that a generated case gets unless they are given. Those that its opset lacks are dropped.
    example_attrs: Callable[[Example], Mapping[str, Any]] = lambda example: {}
    choices: Mapping[str, Callable[[int], Sequence[str]]] = field(default_factory=dict)  # by op version
    rival: Callable[[Node], Rival | None] = lambda node: None
    cuts: slabs.Cuts = lambda node: ()  # where the reference of a large node may be split
    # The rest serves explaining, shrinking and inspecting a result.
    picks_position: bool = False
    # What a dropped NaN may have acted as.
    neutral_values: Callable[[Node], Sequence[float]] = lambda node: (-np.inf, np.inf, 0, 1)
    # The plain formula, term by term, with every step rounded to a dtype.
    textbook: Callable[[Node, DType], Array] | None = None
    # Faults that only this op can have. Given an output's position and a result, where each one explains it.
    suspects: Callable[[Node, int, Array], Mapping[str, Array]] = lambda node, output, got: {}
    # A label for each input's axes. Axes with one label are cut together, and those with None never.
    axis_labels: Callable[[Node], Sequence[Sequence[Hashable]]] = lambda node: [range(-x.ndim, 0) for x in node.inputs]
    # For an output's index: each input that fed it, by position, and the flat offsets within that input.
    feeds: Callable[[Node, tuple[int, ...]], Mapping[int, Array]] | None = None  # of the first output

    @property
    def patterns(self) -> list[str]:
        return [name for name, each in PATTERNS.items() if self.family.takes_indices or not each.needs_indices]

    def is_data(self, node: Node, position: int) -> bool:
        """Whether an input holds values, rather than indices or a mask."""
        dtype = node.tensors[position].dtype
        if not node.version:
            return dtype == node.dtype
        formal = node.formals[position]
        return not formal.holds_indices and (dtype.is_float or dtype == node.dtype)

    def expect(self, node: Node) -> Sequence[Expected]:
        """The CPU's answer. Overflow and NaN are results here, so NumPy must not warn of them."""
        self.lower(node)  # for its checks of the arguments
        with np.errstate(all="ignore"):
            return slabs.expect(self.reference, self.cuts, node)

    def obstacles(self, node: Node, capabilities: Capabilities) -> dict[str, str | None]:
        """For each variant, why it cannot run this node, or None if it can."""
        problem = self.lower(node)
        return {v.name: self._obstacle(v, node, problem, capabilities) for v in self.family.variants}

    def plan(self, node: Node, capabilities: Capabilities, forced: str | None = None) -> tuple[str, Plan]:
        """The name of the variant that runs, and its plan."""
        problem = self.lower(node)
        variant, knobs = self.family.variant(forced or self.family.choose(problem, capabilities))
        capabilities = replace(capabilities, knobs=knobs)
        if reason := self._obstacle(variant, node, problem, capabilities):
            raise UnsupportedError(f"Variant {variant.name!r} cannot run this {self.name}: {reason}.", "variant")
        return variant_spec(variant.name, knobs), self._runnable(variant.build(problem, capabilities), capabilities)

    def _runnable(self, plan: Plan, capabilities: Capabilities) -> Plan:
        """The plan, unless it needs float64 that the adapter lacks. What it resumes with is checked in turn."""
        if not capabilities.float64 and plan.needs_float64:
            raise UnsupportedError(
                f"{self.name} needs float64 arithmetic, which this adapter lacks. Use float32 or another adapter.",
                "dtype",
            )
        if capabilities.native_halves:
            plan = plan.with_helper("native_halves.wgsl")
        if resume := plan.resume:
            return replace(plan, resume=lambda counts: self._runnable(resume(counts), capabilities))
        return plan

    def _obstacle(self, variant: Variant[Any], node: Node, problem: Any, capabilities: Capabilities) -> str | None:
        if variant.name == NAIVE and any(tensor.dtype == FLOAT64 for tensor in node.tensors):
            return "textbook WGSL has no float64"
        return variant.obstacle(problem, capabilities)
