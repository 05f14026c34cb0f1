"""An op that a user's NumPy function defines, for their shader."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array, DType
from ...core.errors import InputError
from ...numerics import bits, bounds
from ...numerics.bounds import Expected
from ...ops.spec import schemas
from ...ops.spec.node import Node
from ...ops.spec.op import Op
from ...ops.spec.sampling import Sampling
from ...ops.spec.variants import Kernels
from ..judging.user_formula import UserFormula
from .signature import Signature

_NO_VARIANTS = Kernels[None]("own", [], choose=lambda problem, capabilities: "")
_ANY_INPUTS = schemas.Input("input", dtypes.ALL, "T", False, True, None, is_homogeneous=False)


def call_users(role: str, function: Callable[..., Any], inputs: Sequence[Array], attrs: Mapping[str, Any]) -> Any:
    """Call a user's function on arrays that it cannot change. Its failure is ours to report, with its traceback."""
    views = [x.view() for x in inputs]
    for view in views:
        view.flags.writeable = False
    try:
        return function(*views, **attrs)
    except Exception as error:
        given = ", ".join(f"{x.dtype.name} {x.shape}" for x in inputs)
        raise InputError(f"Your {role} function failed on {given}: {type(error).__name__}: {error}") from error


def output_dtype(shader: Signature, position: int, inputs: Sequence[Array], result: Array) -> DType:
    """The dtype in which the shader gives what a reference gives as `result`."""
    declared = next(map(shader.declared_dtype, shader.buffers(writable=True)[position:]), None)
    if declared and declared.is_float:
        return declared
    given = [dtypes.of(x) for x in inputs]
    if dtypes.of(result).is_float:
        return next((dtype for dtype in given if dtype.is_float), dtypes.FLOAT32)
    # A shader that declares 32-bit integers for NumPy's or ONNX's 64-bit indices means them as 32 bits.
    return declared if declared and dtypes.of(result).bits == 64 and given[0].bits < 64 else dtypes.of(result)


@dataclass(frozen=True)
class Function:
    compute: Callable[..., Any]
    tolerances: Mapping[str, Any]  # those that the user has set
    shader: Signature

    def in_dtype(self, node: Node, dtype: DType) -> list[Array]:
        inputs = [bits.round_to(bits.widen(x), dtype) if dtypes.of(x).is_float else x for x in node.inputs]
        arrays = map(np.asarray, self._results(inputs, node))
        checked = [
            dtypes.as_array(x.astype(np.float64) if x.dtype == np.longdouble else x, "The reference's result")
            for x in arrays
        ]
        return [bits.round_to(x, output_dtype(self.shader, at, node.inputs, x)) for at, x in enumerate(checked)]

    def reference(self, node: Node) -> list[Expected]:
        def expect(at: int, value: Array) -> Expected:
            if not dtypes.of(value).is_float:
                return Expected(value)
            if self.tolerances:
                return bounds.stated(Expected(value), value, **{"ulps": 4, **self.tolerances})
            return UserFormula(lambda inputs: self._results(inputs, node)[at], node.inputs, value).expected()

        return list(itertools.starmap(expect, enumerate(self.in_dtype(node, dtypes.FLOAT64))))

    def _results(self, inputs: Sequence[Array], node: Node) -> tuple[Any, ...]:
        results = call_users("reference", self.compute, inputs, node.attrs)
        return results if isinstance(results, tuple) else (results,)

    def textbook(self, node: Node, dtype: DType) -> Array:
        return self.in_dtype(node, dtype)[0]

    def sample(self, sampling: Sampling) -> list[Array]:
        """The first input has the case's dtype, and so have those that are declared like it."""
        declared = [self.shader.declared_dtype(name) for name in self.shader.buffers(writable=False)] or [None]
        sampling.allow_shapes(len(declared), f"at most {len(declared)}, one for each input")
        sizes = [*sampling.shapes, *sampling.shapes[-1:] * (len(declared) - len(sampling.shapes))]
        return [
            sampling.make(shape, dtype=None if own == declared[0] else own)
            for shape, own in zip(sizes, declared, strict=True)
        ]


class FunctionOp(Op):
    def __init__(self, name: str, function: Function) -> None:
        schema = schemas.Schema(schemas.USER, name, 0, (_ANY_INPUTS,), {}, takes_any_attribute=True)
        facts = function.reference, function.sample, "yours", "Your function's."
        super().__init__(
            name, _NO_VARIANTS, id, *facts, domain=schemas.USER, schemas=[schema], textbook=function.textbook
        )
        self.function = function

    def validate(self, node: Node) -> None:
        """Only the function knows what it takes."""

    def __reduce__(self) -> tuple[Any, ...]:
        return FunctionOp, (self.name, self.function)
