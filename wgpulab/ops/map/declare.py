"""What elementwise ops share, so that each is one call of `elementwise`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np

from ...core import shapes
from ...core.dtypes import Array, DType
from ...core.shapes import Shape
from ...numerics import bits, bounds, tracing
from ...numerics.bounds import Expected
from ...numerics.tracing import REFERENCE, Arithmetic
from ...program import Tensor, Uniform, f32, u32, vector
from ..spec import slabs
from ..spec.attributes import Single
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Sampling
from .kernels import KERNELS
from .problem import Expression, Form, Map, broadcast_shape

PROPAGATES = "A NaN gives a NaN."
NO_FLOATS = "It takes no floats."
_LENGTHY = ("divide", "reciprocal", "square_root")


def formula(name: str, dtype: DType, *files: str, form: Form = "bits") -> Expression:
    """A function from these files of shaders/map/formulas/, or from those that all of them may use."""
    arithmetic = "float_arithmetic" if dtype.is_float else "integer_arithmetic"
    own = [f"map/formulas/{file}.wgsl" for file in (*files, arithmetic, "compare", "naive")]
    return Expression(name, tuple(own), form, name in _LENGTHY)


def to_map(
    node: Node, chosen: Expression, output: DType | None = None, uniforms: Mapping[str, Uniform] | None = None
) -> Map:
    """The formula over all of a node's operands. Without `uniforms`, each float attribute is the f32 `params.NAME`."""
    shape = broadcast_shape(node.op, [x.shape for x in node.tensors])
    if uniforms is None:
        uniforms = {name: f32(value) for name, value in node.attrs.items() if isinstance(value, Single)}
    return Map(chosen, node.tensors, Tensor(output or node.dtype, shape), node.dtype, uniforms)


def sample_operands(sampling: Sampling, dtypes: Sequence[DType | None]) -> list[Array]:
    """One operand for each dtype, None being the case's. One without a shape of its own has the first's."""
    sampling.allow_shapes(
        len(dtypes), "one" if len(dtypes) == 1 else f"one, or one for each of its {len(dtypes)} inputs"
    )
    operands = [sampling.make(sampling.shape(at, sampling.shapes[0]), dtype=dtype) for at, dtype in enumerate(dtypes)]
    # A pattern puts its special values in the same places each time. They must meet other values too.
    for operand in operands[1:]:
        sampling.rng.shuffle(operand.reshape(-1)[1::2])
    return operands


def broadcast_offset(shape: Shape, index: tuple[int, ...]) -> Array:
    """Where an input of this shape holds the element for an output's index."""
    places = zip(shape[::-1], shapes.strides(shape)[::-1], index[::-1], strict=False)
    return np.array([sum(stride * at for size, stride, at in places if size > 1)])


def _feeds(node: Node, index: tuple[int, ...]) -> Mapping[int, Array]:
    return {at: broadcast_offset(x.shape, index) for at, x in enumerate(node.tensors)}


def elementwise(
    name: str,
    lower: Expression | Callable[[Node], Any],
    reference: Callable[[Node], Expected],
    bound: str = "exact",
    nan_rule: str = PROPAGATES,
    **declaration: Any,
) -> Op:
    """An op with one output. `lower` is just a Expression if the output has the case's dtype. The rest is as for Op."""

    def sample(sampling: Sampling) -> Sequence[Array]:
        return sample_operands(sampling, [None] * len(sampling.schema.operands))

    return Op(
        name,
        lower=(lambda node: to_map(node, lower)) if isinstance(lower, Expression) else lower,
        reference=lambda node: [reference(node)],
        bound=bound,
        nan_rule=nan_rule,
        **{"kernels": KERNELS, "sample": sample, "feeds": _feeds, "split_axes": slabs.across, **declaration},
    )


def on_bits(
    name: str, function: str, operation: Callable[..., Array], *files: str, output: DType | None = None, **rest: Any
) -> Op:
    """An exact op without attributes, whose reference is a NumPy function of its inputs."""
    return elementwise(
        name,
        lambda node: to_map(node, formula(function, node.dtype, *files), output),
        lambda node: exactly(operation(*plain_inputs(node)), output or node.dtype),
        **rest,
    )


def constants(dtype: DType, **values: float) -> dict[str, Uniform]:
    """Numbers as the bit patterns that a widened formula on this float type computes with."""
    words = {name: np.array([value], dtype.arithmetic.numpy).view(np.uint32).tolist() for name, value in values.items()}
    return {name: vector("u32", each) if dtype.bits == 64 else u32(*each) for name, each in words.items()}


def plain_inputs(node: Node) -> list[Array]:
    """Floats as float64, which holds them all, and the others as they are."""
    return [x.astype(np.float64) if node.dtype.is_float else x for x in node.inputs]


def of_inputs(function: Callable[..., Any], inputs: Sequence[Array], expected: Callable[[Array], Expected]) -> Expected:
    """Run an elementwise op's formula. `expected` rounds its answer, and adds the hardened kernels' bound."""

    def run(arithmetic: Arithmetic) -> Any:
        return function(*map(arithmetic.load, inputs))

    return replace(expected(np.asarray(run(REFERENCE))), formula=tracing.Formula(run, is_fixed=True))


def within_roundings(dtype: DType, roundings: float, precise: Array, size: Array | None = None) -> Expected:
    """Accept this many roundings of a number of `size`, or of the result, in the type that kernels compute in."""
    finest = precise.dtype.type(ml_dtypes.finfo(dtype.arithmetic.numpy).smallest_subnormal) / 2
    roundoff = bounds.unit_roundoff(dtype)
    return bounds.within(
        precise, dtype, lambda: roundings * np.maximum(roundoff * np.abs(precise if size is None else size), finest)
    )


def exactly(value: Any, dtype: DType) -> Expected:
    return Expected(bits.round_to(value, dtype))
