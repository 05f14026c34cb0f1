"""An operator: its identity, and every fact about it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import FLOAT64, Array, DType
from ...core.errors import UnsupportedError
from ...numerics.bounds import Expected
from ...numerics.patterns import PATTERNS
from ...program import Capabilities, Plan, Tensor
from ...program.tensor import NoValuesYet
from ...runtime.executor import MissingFeatureError
from . import slabs
from .cost import Cost, elementwise_cost
from .node import Node, Outline, bind, coerce_settings
from .sampling import Example, Sampling
from .schemas import ONNX, USER, History, Schema, from_onnx, key_of, onnx_definitions
from .variants import NAIVE, Kernels, Variant, find_variant, variant_spec


@dataclass(frozen=True)
class Alternative:
    """Another well-known implementation's answer, where it differs from the reference by rule."""

    source: str
    rule: str
    outputs: Sequence[Array]


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    kernels: Kernels[Any]
    lower: Callable[[Node], Any]
    # It takes the op's own arguments, never the lowered problem, so that lowering bugs cannot cancel out. An output
    # that is rounded comes with the formula that gave it.
    reference: Callable[[Node], Sequence[Expected]]
    sample: Callable[[Sampling], Sequence[Array | None]]  # the operands; None leaves an optional one out
    bound: str
    nan_rule: str
    # The op's own short kernel, beside those that it shares. It is given the node with its lowered problem.
    plain: Variant[tuple[Node, Any]] | None = field(default=None, kw_only=True)
    example_shape: str = "8x5"
    # Settings that a generated case gets unless they are given. Those that its opset lacks are dropped.
    example_attrs: Callable[[Example], Mapping[str, Any]] = lambda example: {}
    choices: Mapping[str, Callable[[int], Sequence[str]]] = field(default_factory=dict)  # by op version
    alternative: Callable[[Node], Alternative | None] = lambda node: None
    split_axes: slabs.SplitAxes = lambda node: ()  # where the reference of a large node may be split
    domain: str = ONNX
    # What ONNX's schemas do not say. The inputs that the host needs in order to plan, each with its kind:
    host_inputs: Mapping[str, str] = field(default_factory=dict)
    principal: str | None = None  # the input whose dtype is the case's, if not the first
    wants_lists_of_one: bool = False  # for its scalar host inputs, in a model
    schemas: Sequence[Schema] = ()  # one for each version, if onnx has none
    cost: Callable[[Node, Sequence[Tensor]], Cost] = elementwise_cost
    # Ends of case lines that between them make each variant legal. The first is tested in every dtype.
    test_cases: Sequence[str] | Callable[[DType], Sequence[str]] = ("",)
    # Settings that the Explorer starts from, where leaving them out would show little.
    explorer_attrs: Callable[[Example], Mapping[str, str]] = lambda example: {}
    is_slow_in_evaluator: bool = False  # ONNX's evaluator loops over its elements in Python
    # For an op that looks its second input up in its first: the axis that is indexed.
    table_axis: Callable[[Mapping[str, Any]], int] | None = None
    # The rest serves explaining, shrinking and inspecting a result.
    picks_position: bool = False
    # What a dropped NaN may have acted as.
    neutral_values: Callable[[Node], Sequence[float]] = lambda node: (-np.inf, np.inf, 0, 1)
    # Faults that only this op can have. Given an output's position and a result, where each one explains it.
    hypotheses: Callable[[Node, int, Array], Mapping[str, Array]] = lambda node, output, got: {}
    # A label for each input's axes. Axes with one label are cut together, and those with None never.
    axis_labels: Callable[[Node], Sequence[Sequence[Hashable]]] = lambda node: [range(-x.ndim, 0) for x in node.inputs]
    # The values that packed inputs stand for, by position among those given. `feeds` then counts in these.
    unpacked: Callable[[Node], Mapping[int, Array]] = lambda node: {}
    # For an output's index: each input that fed it, by position, and the flat offsets within that input.
    feeds: Callable[[Node, tuple[int, ...]], Mapping[int, Array]] | None = None  # of the first output

    @cached_property
    def key(self) -> str:
        """Its name, after its domain unless that is ONNX's own."""
        return key_of(self.domain, self.name)

    @cached_property
    def history(self) -> History:
        definitions = onnx_definitions().get(self.key, ())
        return History(tuple(self.schemas or (from_onnx(x, self.host_inputs, self.principal) for x in definitions)))

    @property
    def variants(self) -> list[Variant[Any]]:
        return [*self.kernels.variants, *([self.plain] if self.plain else [])]

    @property
    def opsets(self) -> list[int]:
        """The op came or changed in these opsets. A user's function has none."""
        return [each.version for each in self.history.versions if each.version]

    @property
    def is_in_onnx(self) -> bool:
        """Whether a model or another runtime can hold it, as they cannot a user's function."""
        return self.domain != USER

    @property
    def principal_dtypes(self) -> list[DType]:
        """The op's principal input takes these dtypes in some opset."""
        return [dtype for dtype in dtypes.ALL if any(dtype in each.principal.dtypes for each in self.history.versions)]

    def usual_dtype(self, opset: int | None = None) -> DType:
        allowed = self.history.select(opset).principal.dtypes
        return next((each for each in (dtypes.FLOAT32, dtypes.INT32) if each in allowed), allowed[0])

    @property
    def patterns(self) -> list[str]:
        return [name for name, each in PATTERNS.items() if self.kernels.takes_indices or not each.needs_indices]

    def test_lines(self, dtype: DType) -> list[str]:
        endings = self.test_cases(dtype) if callable(self.test_cases) else self.test_cases
        return [f"{self.key} dtype={dtype} {ending}".strip() for ending in endings]

    def suggested_settings(self, schema: Schema, example: Example) -> dict[str, Any]:
        known = {name: value for name, value in self.example_attrs(example).items() if name in schema.settings}
        return coerce_settings(self.history, schema, known)

    def bind(
        self, values: Sequence[Any], given: Mapping[str, Any], opset: int | None = None, text_dtype: DType | None = None
    ) -> Node:
        return bind(self.history, values, given, opset, text_dtype)

    def is_data(self, node: Node, position: int) -> bool:
        """Whether an input holds values, rather than indices or a mask."""
        dtype = node.tensors[position].dtype
        return not node.formals[position].holds_indices and (dtype.is_float or dtype == node.dtype)

    def validate(self, node: Node) -> None:
        """Lowering is what checks the arguments."""
        if lowered_from_shapes(self, node.outline) is None:
            self.lower(node)

    def expect(self, node: Node) -> Sequence[Expected]:
        """The CPU's answer. Overflow and NaN are results here, so NumPy must not warn of them."""
        self.validate(node)
        with np.errstate(all="ignore"):
            return slabs.expect(self.reference, self.split_axes, node)

    def refusals(self, node: Node, capabilities: Capabilities) -> dict[str, str | None]:
        """Say why each variant cannot run this node, or None if it can."""
        problem = self.lower(node)
        return {v.name: self._refusal(v, node, problem, capabilities) for v in self.variants}

    def plan(self, node: Node, capabilities: Capabilities, forced: str | None = None) -> tuple[str, Plan]:
        """The name of the variant that runs, and its plan."""
        return self.plan_lowered(node, self.lower(node), capabilities, forced)

    def plan_lowered(
        self, node: Node, problem: Any, capabilities: Capabilities, forced: str | None
    ) -> tuple[str, Plan]:
        variant, knobs = find_variant(self.variants, forced or self.kernels.choose(problem, capabilities))
        capabilities = replace(capabilities, knobs=knobs)
        if reason := self._refusal(variant, node, problem, capabilities):
            raise UnsupportedError(f"Variant {variant.name!r} cannot run this {self.name}: {reason}.", "variant")
        plan = variant.build((node, problem) if variant is self.plain else problem, capabilities)
        return variant_spec(variant.name, knobs), self._runnable(plan, capabilities)

    def _runnable(self, plan: Plan, capabilities: Capabilities) -> Plan:
        """The plan, unless it needs float64 that the adapter lacks. What it resumes with is checked in turn."""
        if not capabilities.float64 and plan.needs_float64:
            raise MissingFeatureError(
                f"{self.name} needs float64 arithmetic, which this adapter lacks. Use float32 or another adapter.",
                "dtype",
            )
        if capabilities.native_halves:
            plan = plan.with_plugin("common/native_halves.wgsl")
        if resume := plan.resume:
            return replace(plan, resume=lambda counts: self._runnable(resume(counts), capabilities))
        return plan

    def _refusal(self, variant: Variant[Any], node: Node, problem: Any, capabilities: Capabilities) -> str | None:
        if variant.name == NAIVE and any(tensor.dtype == FLOAT64 for tensor in node.tensors):
            return "textbook WGSL has no float64"
        return variant.refusal((node, problem) if variant is self.plain else problem, capabilities)


@lru_cache(maxsize=1024)
def lowered_from_shapes(op: Op, outline: Outline) -> tuple[Node, Any] | None:
    """A node like this one, but without values, and its problem. None for the few ops that read a value to plan."""
    node = Node.without_values(outline)
    try:
        return node, op.lower(node)
    except NoValuesYet:
        return None
