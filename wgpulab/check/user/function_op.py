"""An op that is no part of ONNX: a user's NumPy function defines it, or the simulator does."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array
from ...core.errors import InputError
from ...numerics import bounds
from ...numerics.bounds import Allowance, Expected
from ...numerics.tracing import REFERENCE, Arithmetic, Formula
from ...ops.spec import schemas
from ...ops.spec.node import Node
from ...ops.spec.op import Op
from ...ops.spec.sampling import Sampling
from ...ops.spec.variants import Kernels
from ..dispatch.reference import SimulatedDispatch
from . import declared
from .signature import Signature

_TIGHT_ULPS = 4  # This is what bound="library" asks of a user's function.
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


@dataclass(frozen=True)
class Function:
    compute: Callable[..., Any]
    tolerances: Mapping[str, Any]  # those that the user has set
    shader: Signature

    def schema(self, name: str) -> schemas.Schema:
        return schemas.Schema(schemas.USER, name, 0, (_ANY_INPUTS,), {}, takes_any_attribute=True)

    def reference(self, node: Node) -> list[Expected]:
        return [self._expect(node, at, result) for at, result in enumerate(self._results(node, REFERENCE))]

    def _expect(self, node: Node, output: int, result: Any) -> Expected:
        if isinstance(result, Allowance):
            return result.expected()
        result = np.asarray(result)
        result = dtypes.as_array(
            result.astype(np.float64) if result.dtype == np.longdouble else result, "The reference's result"
        )
        value = declared.as_output(self.shader, output, node.inputs, result)
        formula = Formula(lambda arithmetic: self._results(node, arithmetic)[output], is_users=True)
        if not dtypes.of(value).is_float:
            return Expected(value, formula=formula if any(x.dtype.is_float for x in node.tensors) else None)
        if self.tolerances:
            return bounds.stated(Expected(value), value, **{"ulps": _TIGHT_ULPS, **self.tolerances})
        return replace(bounds.tolerating(value, ulps=_TIGHT_ULPS), formula=formula)

    def _results(self, node: Node, arithmetic: Arithmetic) -> tuple[Any, ...]:
        # Integers are followed too, since they may be positions. Floats are never wider than float64.
        loaded = (arithmetic.load(x) if dtypes.of(x).is_float else arithmetic.hold(x) for x in node.inputs)
        inputs = [x.astype(np.float64) if x.dtype == np.longdouble else x for x in loaded]
        with warnings.catch_warnings(action=None if arithmetic is REFERENCE else "ignore"):
            results = call_users("reference", self.compute, inputs, node.attrs)
        return results if isinstance(results, tuple) else (results,)

    def sample(self, sampling: Sampling) -> list[Array]:
        """The first input has the case's dtype, and so have those that are declared like it."""
        types = [self.shader.declared_dtype(name) for name in self.shader.buffers(writable=False)] or [None]
        sampling.allow_shapes(len(types), f"at most {len(types)}, one for each input")
        sizes = [*sampling.shapes, *sampling.shapes[-1:] * (len(types) - len(sampling.shapes))]
        return [
            sampling.make(shape, dtype=None if own == types[0] else own)
            for shape, own in zip(sizes, types, strict=True)
        ]


class FunctionOp(Op):
    def __init__(self, name: str, function: Function | SimulatedDispatch) -> None:
        facts = function.reference, function.sample, "yours", "Your function's."
        super().__init__(name, _NO_VARIANTS, id, *facts, domain=schemas.USER, schemas=[function.schema(name)])
        self.function = function

    def validate(self, node: Node) -> None:
        """Accept any node, since only the function knows what it takes."""

    def __reduce__(self) -> tuple[Any, ...]:
        return FunctionOp, (self.name, self.function)
