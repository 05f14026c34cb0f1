"""An op declared from a user's NumPy function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import dtypes
from ..dtypes import Array, DType
from ..errors import InputError
from ..numerics import bits
from ..numerics.bounds import Expected
from ..operators.declarations import Family, Op, Sampling
from ..operators.node import Node

_NO_VARIANTS = Family[None]("own", [], choose=lambda problem, capabilities: "")


@dataclass(frozen=True)
class Reference:
    function: Callable[..., Any]
    tolerate: Callable[[Array], Expected]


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


def declare(
    name: str, reference: Reference, input_count: int, output_dtype: Callable[[int, Sequence[Array], Array], DType]
) -> Op:
    def evaluate(node: Node, inputs: Sequence[Array]) -> list[Array]:
        results = call_users("reference", reference.function, inputs, node.attrs)
        listed = results if isinstance(results, tuple) else (results,)
        arrays = [np.asarray(result) for result in listed]
        checked = [
            dtypes.as_array(x.astype(np.float64) if x.dtype == np.longdouble else x, "The reference's result")
            for x in arrays
        ]
        return [bits.round_to(x, output_dtype(position, node.inputs, x)) for position, x in enumerate(checked)]

    def in_dtype(node: Node, dtype: DType) -> list[Array]:
        return evaluate(
            node, [bits.round_to(bits.widen(x), dtype) if dtypes.of(x).is_float else x for x in node.inputs]
        )

    def expect(node: Node) -> list[Expected]:
        return [reference.tolerate(x) if dtypes.of(x).is_float else Expected(x) for x in in_dtype(node, dtypes.FLOAT64)]

    def sample(sampling: Sampling) -> list[Array]:
        count = max(input_count, 1)
        sampling.allow_shapes(count, f"at most {count}, one for each input")
        sizes = [*sampling.shapes, *sampling.shapes[-1:] * (count - len(sampling.shapes))]
        return [sampling.make(shape) for shape in sizes]

    return Op(
        name,
        _NO_VARIANTS,
        lambda node: None,
        expect,
        sample,
        "yours",
        "Your function's.",
        textbook=lambda node, dtype: in_dtype(node, dtype)[0],
    )
