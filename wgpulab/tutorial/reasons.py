"""Why an answer fails, in the words that the lessons teach. It says what was seen, and never guesses at a fault."""

import re
from dataclasses import dataclass

import numpy as np

from ..check.advice import advice_for
from ..check.checking import judged
from ..check.results.diagnosis import VARIES
from ..check.results.report import Report
from ..core.dtypes import Array
from ..numerics import bits
from ..numerics.verdicts import Verdict
from ..simulator.sanitizer.reruns import DRIVER, FLUSHED, ROUNDING
from . import overflows

_MOST_ROWS, _MOST_COLUMNS = 9, 16
_MOST_VALUES_IN_A_SENTENCE = 16
# The other causes are guesses from the values, which a tiny case can match by chance.
_PROVEN = (VARIES, FLUSHED, ROUNDING, DRIVER)


@dataclass(frozen=True)
class Rows:
    """An array as rows of text, each value with whether it is wrong."""

    title: str
    rows: list[list[tuple[str, bool]]]

    @property
    def lines(self) -> list[str]:
        return [f"[{', '.join(text for text, _ in row)}]" for row in self.rows] or ["[]"]


def why(report: Report) -> str:
    """Say what went wrong, where that is more than the values show."""
    if hazard := next((each for each in report.hazards if each.fails), None):
        return hazard.message
    if report.failure or has_right_values(report):
        # A Report's advice on `hazards=` is no way to pass an exercise.
        return " ".join(each for each in re.split(r"(?<=\.) ", report.summary) if "hazards=" not in each)
    if count := sum(int(each.unwritten.sum()) for each in report.comparisons):
        return f"No thread wrote {count:,} of the results."
    if overflow := overflows.of_a_float(report) or overflows.of_a_difference(report):
        return overflow
    cause = report.causes[0]
    if cause not in _PROVEN or (cause == FLUSHED and not _is_right_unflushed(report)):
        return ""
    advice, line = advice_for(cause), re.search(r"The accuracy is lost at line \d+", " ".join(report.reasons))
    assert advice
    return f"{advice.why} {line[0]}." if line else advice.why


def _is_right_unflushed(report: Report) -> bool:
    """Another slip can give just the values that flushing would."""
    assert report.case
    return has_right_values(judged(report.case, "simulator"))


def has_right_values(report: Report) -> bool:
    return report.verdict_of_values in ("exact", "close")


def values(report: Report) -> list[Rows]:
    """Give a small case's inputs, its answer and the kernel's result, or nothing if they are right or too many."""
    assert report.case
    inputs, first = report.case.inputs, report.comparisons[0]
    arrays = [*inputs, first.want]
    if has_right_values(report):
        return []
    if len(report.comparisons) > 1 or first.misshapen is not None or not all(map(_is_small, arrays)):
        return []
    titles = ["input"] if len(inputs) == 1 else [f"input {number + 1}" for number in range(len(inputs))]
    result = _rows("your kernel", first.got, first.verdicts > Verdict.CLOSE.value, first.unwritten)
    return [*map(_rows, [*titles, "expected"], arrays), result]


def example(report: Report) -> str:
    """Give a tiny case's values in a sentence, or else the first wrong element of a larger one."""
    wrong = next((each for each in report.mismatches(1) if each.verdict != "close"), None)
    if wrong is None:
        return ""
    shown = values(report)
    is_flat = shown and all(len(each.rows) <= 1 for each in shown)
    if is_flat and sum(len(row) for each in shown[:-1] for row in each.rows) <= _MOST_VALUES_IN_A_SENTENCE:
        *given, want, got = (each.lines[0] for each in shown)
        return f"Given {' and '.join(given)}, the answer is {want}, but the kernel gives {got}."
    place = f"Element {list(wrong.index)}" if wrong.index else "The result"
    return f"{place} should be {wrong.cpu}, but {'was never written' if wrong.unwritten else f'is {wrong.gpu}'}."


def _as_matrix(array: Array) -> Array:
    return array.reshape(int(np.prod(array.shape[:-1])), array.shape[-1] if array.ndim else 1)


def _is_small(array: Array) -> bool:
    rows, columns = _as_matrix(array).shape
    return bool(rows <= _MOST_ROWS and columns <= _MOST_COLUMNS)


def _rows(title: str, array: Array, wrong: Array | bool = False, unwritten: Array | bool = False) -> Rows:
    matrices = (_as_matrix(np.broadcast_to(each, array.shape)) for each in (array, wrong, unwritten))
    rows = [zip(*row, strict=True) for row in zip(*matrices, strict=True)]
    return Rows(title, [[("·" if is_blank else _text(x), bool(is_off)) for x, is_off, is_blank in row] for row in rows])


def _text(value: np.generic) -> str:
    array = np.asarray(value)
    return f"NaN ({bits.to_hex(array)})" if bits.is_nan(array) else bits.to_text(array)
