"""The scans on the CPU, each inclusive and along the last axis: in a wider float, or in wrapping integers."""

from dataclasses import dataclass

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array
from ...core.shapes import ceil_div
from ...numerics import bits, bounds

_BLOCK = 512
_PIECE = 2**15
_MOST_ROUNDINGS = 256  # that any term meets on its way into a prefix


@dataclass(frozen=True)
class Prefixes:
    precise: Array
    roundings: Array  # the error allowed, in units of the roundoff


def _in_blocks(rows: Array) -> Array:
    count = ceil_div(rows.shape[-1], _BLOCK)
    padding = [(0, 0)] * (rows.ndim - 1) + [(0, count * _BLOCK - rows.shape[-1])]
    return np.pad(rows, padding).reshape(*rows.shape[:-1], count, _BLOCK)


def _from_blocks(blocks: Array, length: int) -> Array:
    return blocks.reshape(*blocks.shape[:-2], blocks.shape[-2] * _BLOCK)[..., :length]


def _accumulate(combine: np.ufunc, rows: Array) -> Array:
    """Scan in blocks, so that the reference's own rounding does not grow with the row."""
    if rows.shape[-1] <= _BLOCK:
        return combine.accumulate(rows, -1)
    blocks = _in_blocks(rows)
    combine.accumulate(blocks, -1, out=blocks)
    later = blocks[..., 1:, :]
    combine(later, _accumulate(combine, blocks[..., :-1, -1])[..., None], out=later)
    return _from_blocks(blocks, rows.shape[-1])


def _terms(rows: Array) -> Array:
    return np.arange(1, rows.shape[-1] + 1, dtype=np.uint32)


def sums(rows: Array) -> Prefixes:
    sizes = np.abs(bits.widen(rows))
    np.cumsum(sizes, -1, out=sizes)
    sizes *= np.minimum(_terms(rows), _MOST_ROUNDINGS)
    return Prefixes(_accumulate(np.add, bits.widen(rows)), sizes)


def _mantissa_products(values: Array) -> tuple[Array, Array]:
    """Running products as mantissas and exponents, so that none leaves the range."""
    mantissas, total = np.frexp(values)
    total = np.cumsum(total, -1, dtype=np.int64)
    if values.shape[-1] <= _BLOCK:
        return np.cumprod(mantissas, -1), total
    blocks = mantissas = _in_blocks(mantissas)
    np.cumprod(blocks, -1, out=blocks)
    carried, shifts = _mantissa_products(blocks[..., :-1, -1])
    carried, more = np.frexp(carried)
    blocks[..., 1:, :] *= carried[..., None]
    total[..., _BLOCK:] += np.repeat(shifts + more, _BLOCK, -1)[..., : values.shape[-1] - _BLOCK]
    return _from_blocks(blocks, values.shape[-1]), total


def products(rows: Array) -> Prefixes:
    mantissas, exponents = _mantissa_products(bits.widen(rows))
    precise = np.ldexp(mantissas, np.clip(exponents, -5000, 5000, out=exponents).astype(np.int32), out=mantissas)
    del exponents
    roundoff = bounds.unit_roundoff(dtypes.of(rows))
    return Prefixes(precise, np.abs(precise) * (np.expm1(_terms(rows) * roundoff) / roundoff))


def log_sums(rows: Array) -> Prefixes:
    precise, terms = _accumulate(np.logaddexp, bits.widen(rows)), _terms(rows)
    tops = np.maximum.accumulate(bits.widen(rows), -1)
    # Piece by piece and in place, since a long row cannot be cut into slabs.
    for start in range(0, len(terms), _PIECE):
        piece = np.s_[..., start : start + _PIECE]
        tops[piece] = _log_sum_roundings(precise[piece], tops[piece], terms[piece])
    return Prefixes(precise, tops)


def _log_sum_roundings(precise: Array, tops: Array, terms: Array) -> Array:
    above_top = np.maximum(precise - tops, 0)
    # The share of the sum that is not its top term. Rounding x - top moves a term by |x - top| roundings,
    # and the mean of those gaps, weighted by share, is at most log(terms / share).
    share = -np.expm1(-above_top)
    gaps = np.where(share > 0, np.log(terms) - np.log(share), 0)
    per_term = 4 * np.minimum(terms, _MOST_ROUNDINGS) + 8 + 2 * gaps
    return np.asarray(2 * np.abs(precise) + 8 * above_top + share * per_term)
