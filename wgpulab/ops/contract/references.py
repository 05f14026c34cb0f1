"""What the CPU expects of a sum of products."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...core.dtypes import Array, DType
from ...numerics import bits, bounds
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic, Formula

# With more float32 operands than this, a product could leave float64's range.
_MOST_OPERANDS_IN_FLOAT64 = 6


def sum_of_products(
    dtype: DType, formula: Callable[..., Array], operands: Sequence[Array], terms: int, more_roundings: int = 0
) -> Expected:
    """`formula` only adds and multiplies, so on the operands' magnitudes it gives the scale of its own error."""
    if not dtype.is_float:
        return Expected(np.asarray(formula(*(x.astype(np.uint64) for x in operands))).astype(dtype.numpy, order="C"))
    precise, slack = precise_sum(dtype, formula, operands, terms, more_roundings)
    # The ordinary bound seldom needs this interval, and the precise values take no more room than it would.
    expected = bounds.between(bits.round_to(precise, dtype), lambda: bounds.rounded_ends(precise, slack(), dtype))
    return replace(expected, formula=in_one_chain(formula, operands, terms))


def in_one_chain(formula: Callable[..., Array], operands: Sequence[Array], terms: int) -> Formula:
    """A kernel may add all the terms one by one, however the formula groups them."""

    def run(arithmetic: Arithmetic) -> Array:
        arithmetic = arithmetic.chained(terms)
        return formula(*map(arithmetic.load, operands))

    return Formula(run)


def precise_sum(
    dtype: DType, formula: Callable[..., Array], operands: Sequence[Array], terms: int, more_roundings: int = 0
) -> tuple[Array, Callable[[], Array]]:
    """A float result before it is rounded, and a function that gives how far from it a kernel may be."""

    def widened(x: Array) -> Array:
        wide = bits.widen(x)
        return wide.astype(np.longdouble) if len(operands) > _MOST_OPERANDS_IN_FLOAT64 else wide

    relative = (int(bounds.chained_roundings(terms)) + more_roundings) * bounds.unit_roundoff(dtype)
    return np.asarray(
        formula(*map(widened, operands))
    ), lambda: formula(*(np.abs(widened(x)) for x in operands)) * relative
