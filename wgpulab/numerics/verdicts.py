"""A verdict for each element of a result."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property

import numpy as np

from ..core import dtypes
from ..core.dtypes import Array
from . import bits
from .bounds import Expected

FLUSHED = "subnormals flushed to zero"
ZERO_SIGN = "the sign of zero ignored"
BUILT_IN = "the error of a built-in function"


class Verdict(IntEnum):
    EXACT = 0
    CLOSE = 1
    PERMITTED = 2
    WRONG = 3

    @property
    def label(self) -> str:
        return self.name.lower()


@dataclass(frozen=True)
class Comparison:
    """One output, compared. `verdicts` and `unwritten` have the output's shape."""

    got: Array
    want: Array
    verdicts: Array
    unwritten: Array
    overrun_bytes: int = 0
    freedoms: Mapping[str, Array] = field(default_factory=dict)  # where each one explains an element
    zeros_would_pass: bool = False
    misshapen: Array | None = None  # the result itself, where it has another shape. `got` is then cut or padded

    @cached_property
    def counts(self) -> dict[Verdict, int]:
        return {verdict: int(np.count_nonzero(self.verdicts == verdict.value)) for verdict in Verdict}

    @property
    def verdict(self) -> Verdict:
        if self.overrun_bytes:
            return Verdict.WRONG
        if self.misshapen is not None:
            return Verdict.PERMITTED if self.freedoms else Verdict.WRONG
        return max((verdict for verdict, count in self.counts.items() if count), default=Verdict.EXACT)

    def first_mismatches(self, limit: int) -> list[tuple[int, ...]]:
        """The indices of the first elements that are not exact, the worst verdicts first."""
        offsets: list[int] = []
        for verdict in (Verdict.WRONG, Verdict.PERMITTED, Verdict.CLOSE):
            if self.counts[verdict] and len(offsets) < limit:
                offsets += np.flatnonzero(self.verdicts == verdict.value)[: limit - len(offsets)].tolist()
        return [tuple(map(int, np.unravel_index(offset, self.got.shape))) for offset in offsets]


def poison_for(want: Array, shape: tuple[int, ...] | None = None) -> Array:
    """What to fill an output with before a run: bits that are never the right answer.

    Floats get a NaN with a payload that no arithmetic produces, so that it cannot pass as close.
    The array is read-only, since it is mostly one value that takes no memory.
    """
    want = want if shape is None or shape == want.shape else np.zeros(shape, want.dtype)
    dtype = dtypes.of(want)
    usual, spare = (int.from_bytes(bytes([byte]) * dtype.size) for byte in (0xA5, 0x5A))
    if dtype.is_float:
        usual, spare = usual | dtype.infinity_bits, spare | dtype.infinity_bits
    fill, taken = np.array(usual, dtype.unsigned), bits.bits_of(want) == usual
    poison = np.where(taken, np.array(spare, dtype.unsigned), fill) if taken.any() else fill
    return np.broadcast_to(bits.from_bits(poison, dtype), want.shape)


def compare(
    got: Array,
    expected: Expected,
    *,
    on_flushed_inputs: Callable[[], Expected | None] = lambda: None,
    poison: Array | None = None,
    overrun_bytes: int = 0,
) -> Comparison:
    """Judge `got`.

    `on_flushed_inputs` recomputes the reference with subnormal inputs flushed, or gives None if there are none.
    """
    if got.shape != expected.value.shape:
        flushed = on_flushed_inputs() if expected.has_freedoms and not overrun_bytes else None
        return _misshapen(got, expected.value, flushed)
    unwritten = np.zeros(got.shape, bool)
    if poison is not None:
        unwritten = np.asarray(bits.bits_of(got) == bits.bits_of(poison))
    verdicts = np.full(got.shape, Verdict.WRONG, np.uint8)
    exact = bits.same_bits(got, expected.value)
    if expected.accepts is not None and not exact.all():
        verdicts[expected.accepts(got)] = Verdict.CLOSE
    verdicts[exact] = Verdict.EXACT

    freedoms: dict[str, Array] = {}
    if expected.has_freedoms and (verdicts == Verdict.WRONG.value).any():
        for freedom, matches in _recomputations(got, expected, on_flushed_inputs()):
            # Half a row from one explanation and half from another is explained by neither.
            matches = np.all(matches, axis=expected.row_axes, keepdims=True)
            explained = matches & (verdicts == Verdict.WRONG.value) & ~unwritten
            if explained.any():
                verdicts[explained] = Verdict.PERMITTED
                freedoms[freedom] = freedoms.get(freedom, False) | explained
    verdicts[unwritten] = Verdict.WRONG
    return Comparison(got, expected.value, verdicts, unwritten, overrun_bytes, freedoms, _zeros_pass(got, expected))


def nothing_written(want: Array) -> Comparison:
    """For a run that crashed."""
    verdicts = np.full(want.shape, Verdict.WRONG, np.uint8)
    return Comparison(poison_for(want).copy(), want, verdicts, np.ones(want.shape, bool))


def _misshapen(got: Array, want: Array, flushed: Expected | None) -> Comparison:
    """Where shapes depend on data, a kernel can get them wrong. What overlaps is still compared."""
    fitted, unwritten = poison_for(want).copy(), np.ones(want.shape, bool)
    if got.ndim == want.ndim:
        overlap = tuple(slice(min(sizes)) for sizes in zip(got.shape, want.shape, strict=True))
        fitted[overlap], unwritten[overlap] = got[overlap], False
    differs = ~bits.same_bits(fitted, want) | unwritten
    is_permitted = flushed is not None and flushed.value.shape == got.shape and flushed.agrees_with(got).all()
    verdicts = np.where(differs, Verdict.PERMITTED if is_permitted else Verdict.WRONG, Verdict.EXACT).astype(np.uint8)
    return Comparison(
        fitted, want, verdicts, unwritten, freedoms={FLUSHED: differs} if is_permitted else {}, misshapen=got
    )


def _zeros_pass(got: Array, expected: Expected) -> bool:
    if not bits.bits_of(expected.value).any():
        return bool(got.size)
    # Only asked of small outputs, since it costs another pass over the bound.
    return got.size <= 2**16 and bool(expected.agrees_with(np.zeros_like(got)).all())


def _recomputations(got: Array, expected: Expected, flushed: Expected | None) -> Iterator[tuple[str, Array]]:
    """Each freedom that WGSL gives a driver, and where `got` matches the reference that takes it."""
    is_float = dtypes.of(got).is_float
    for freedom, reference in ((ZERO_SIGN, expected), (FLUSHED, flushed)):
        if reference is None or reference.value.shape != got.shape:
            continue
        # Where a freedom leaves the value as it was, it explains nothing that the bound does not.
        unchanged = bits.same_bits(reference.value, expected.value)
        matches = np.where(unchanged, expected.agrees_with(got), reference.agrees_with(got))
        if not is_float:
            yield freedom, matches
            continue
        is_zero = bits.magnitude_bits(got) == 0
        matches = matches | (is_zero & (bits.magnitude_bits(reference.value) == 0))
        yield freedom, matches
        yield FLUSHED, matches | (is_zero & bits.is_subnormal(reference.value))
    if expected.built_in_allows:
        yield BUILT_IN, expected.built_in_allows(got)
