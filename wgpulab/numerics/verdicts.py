"""A verdict for each element of a result."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from ..core import dtypes
from ..core.dtypes import Array
from . import bits
from .bounds import ErrorSize, Expected

FLUSHED = "subnormals flushed to zero"
ZERO_SIGN = "the sign of zero ignored"
BUILT_IN = "the error of a built-in function"
ROUNDING = "the other direction of rounding"
WIDE_ANGLE = "any value for sin and cos outside ±π"
UNDEFINED = "any value outside a built-in's domain"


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
    error_size: ErrorSize | None = None  # of a result that fails
    is_admitted: bool = False  # The user's `accept` has passed it.
    remark: str = ""

    @property
    def is_whole(self) -> bool:
        """Say whether the kernel wrote the whole output, and nothing else."""
        return self.misshapen is None and not (self.overrun_bytes or self.unwritten.any())

    def admitted(self) -> "Comparison":
        verdicts = np.minimum(self.verdicts, np.uint8(Verdict.CLOSE))
        return replace(self, verdicts=np.asarray(verdicts), freedoms={}, error_size=None, is_admitted=True)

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
        verdicts -= np.uint8(Verdict.WRONG - Verdict.CLOSE) * expected.accepts(got)
    verdicts *= ~exact  # Arithmetic is ten times faster than assignment through a mask with no pattern.

    freedoms: dict[str, Array] = {}
    if expected.has_freedoms and (verdicts == Verdict.WRONG.value).any():
        agrees = verdicts != Verdict.WRONG.value
        left = ~agrees & ~unwritten
        freedoms = _explained(_recomputations(got, expected, on_flushed_inputs(), agrees), left, expected.row_axes)
        left = left & ~np.any([left & False, *freedoms.values()], axis=0)
        if left.any() and expected.freedoms:
            inexact = _explained(((name, permits(got)) for name, permits in expected.freedoms.items()), left, ())
            # Some of a fault's errors are small by chance, so a driver's inexactness must account for them all.
            is_finite = np.isfinite(bits.widen(got)) & np.isfinite(bits.widen(expected.value))
            freedoms |= inexact if np.any([~(left & is_finite), *inexact.values()], axis=0).all() else {}
        for explained in freedoms.values():
            verdicts[explained] = Verdict.PERMITTED
    verdicts[unwritten] = Verdict.WRONG
    size = expected.measure(got) if expected.measure and (verdicts > Verdict.CLOSE.value).any() else None
    zeros_pass = _zeros_pass(got, expected)
    return Comparison(got, expected.value, verdicts, unwritten, overrun_bytes, freedoms, zeros_pass, error_size=size)


def _explained(tests: Iterable[tuple[str, Array]], left: Array, row_axes: tuple[int, ...]) -> dict[str, Array]:
    """Where each freedom is the first to match."""
    freedoms: dict[str, Array] = {}
    for freedom, matches in tests:
        # Half a row from one explanation and half from another is explained by neither.
        explained = np.asarray(left & np.all(matches, axis=row_axes, keepdims=True))
        if explained.any():
            freedoms[freedom], left = np.asarray(freedoms.get(freedom, False) | explained), left & ~explained
        if not left.any():
            break
    return freedoms


def nothing_written(want: Array) -> Comparison:
    """Make the comparison for a run that crashed."""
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
    if got.size > 2**16:
        return False
    # The ordinary bound costs more still, and adds only a few roundings of 1.
    dtype = dtypes.of(got)
    is_faint = dtype.is_float and (np.abs(bits.widen(expected.value)) < 2.0 ** (4 - dtype.fraction_bits)).all()
    return bool((expected if is_faint else expected.tight or expected).agrees_with(np.zeros_like(got)).all())


def _recomputations(
    got: Array, expected: Expected, flushed: Expected | None, agrees: Array
) -> Iterator[tuple[str, Array]]:
    """Each freedom that WGSL gives a driver, and where `got` matches the reference that takes it."""
    is_float = dtypes.of(got).is_float
    for freedom, reference in ((ZERO_SIGN, expected), (FLUSHED, flushed)):
        if reference is None or reference.value.shape != got.shape:
            continue
        # Where a freedom leaves the value as it was, it explains nothing that the bound does not.
        unchanged = bits.same_bits(reference.value, expected.value)
        matches = agrees if unchanged.all() else np.where(unchanged, agrees, reference.agrees_with(got))
        if not is_float:
            yield freedom, matches
            continue
        is_zero = bits.magnitude_bits(got) == 0
        matches = matches | (is_zero & (bits.magnitude_bits(reference.value) == 0))
        yield freedom, matches
        yield FLUSHED, matches | (is_zero & bits.is_subnormal(reference.value))
