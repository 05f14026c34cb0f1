"""An op's kernels: the variants that can run its problem, and the choice among them."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ...core.dtypes import UINT32, DType
from ...core.errors import InputError, brief
from ...core.shapes import ceil_div
from ...program import Binding, Capabilities, Dispatch, Plan, Uniform

Problem = TypeVar("Problem")

NAIVE = "naive"
PLAIN = "plain"
TEXTBOOK = (NAIVE, PLAIN)  # these are not right on every input, so they run only when a call asks for them
WORKGROUP = 256  # the most that WebGPU's baseline limits allow


def per_thread(
    template: str,
    threads: int,
    bindings: Mapping[str, Binding],
    uniforms: Mapping[str, Uniform] | None = None,
    dtype: DType = UINT32,
    plugins: tuple[str, ...] = (),
    **options: Hashable,
) -> Dispatch:
    """A pass whose threads work alone. Its template gets `workgroup` and the options."""
    options = {"workgroup": WORKGROUP, **options}
    return Dispatch(template, ceil_div(threads, WORKGROUP), bindings, uniforms or {}, dtype, options, plugins)


@dataclass(frozen=True)
class Variant(Generic[Problem]):
    name: str
    summary: str
    build: Callable[[Problem, Capabilities], Plan]
    # Why it cannot run a problem, or None if it can.
    refusal: Callable[[Problem, Capabilities], str | None] = lambda problem, capabilities: None
    # Tile and workgroup sizes that may be set, each with its values. `build` reads them with `capabilities.knob`.
    knobs: Mapping[str, Sequence[int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Kernels(Generic[Problem]):
    """The variants for one kind of problem. Ops of several families may share them."""

    name: str
    variants: Sequence[Variant[Problem]]
    choose: Callable[[Problem, Capabilities], str]
    takes_indices: bool = False


def find_variant(
    variants: Sequence[Variant[Problem]], spec: str
) -> tuple[Variant[Problem], tuple[tuple[str, int], ...]]:
    """The variant that `tiled` or `tiled:tile=64,depth=8` names, and its knobs."""
    name, _, listed = spec.replace(" ", "").partition(":")
    by_name = {variant.name: variant for variant in variants}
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
