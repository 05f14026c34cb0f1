"""A result in plain words, and the Python that repeats it."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array
from ...numerics import bits
from ...numerics.verdicts import FLUSHED, Comparison, Verdict
from ...runtime import adapters
from ...runtime.executor import Adapter
from ..case import Case
from ..roles import Role
from .causes import Cause

_MOST_ELEMENTS_IN_A_LINE = 4096
_FEWEST_DATA_ELEMENTS = 8  # A shorter input is probably a list of sizes.


def sentence(comparisons: Sequence[Comparison], reference: str) -> str:
    total = sum(each.got.size for each in comparisons)
    verdict = max(each.verdict for each in comparisons)
    count = sum(each.counts[verdict] for each in comparisons)

    def some(singular: str, plural: str) -> str:
        if count == total:
            return f"The one element {singular}" if total == 1 else f"All {total:,} elements {plural}"
        return f"{count:,} of {total:,} elements {singular if count == 1 else plural}"

    for each in comparisons:
        if each.misshapen is not None and each.verdict == verdict:
            but = f", but matches it with {FLUSHED}, which WGSL permits" if verdict == Verdict.PERMITTED else ""
            return f"The output has shape {each.misshapen.shape}, where {reference} has {each.want.shape}{but}."
    if overrun := sum(each.overrun_bytes for each in comparisons):
        also = f", and {count:,} of {total:,} elements are wrong" if count else ""
        return f"The kernel wrote {overrun:,} bytes past the end of its output{also}."
    if total == 0:
        return "The output is empty, as it should be."
    if verdict == Verdict.EXACT:
        same_nans = all(np.array_equal(bits.bits_of(each.got), bits.bits_of(each.want)) for each in comparisons)
        return f"{some('matches', 'match')} {reference}{' bit for bit' if same_nans else ', with any NaN for a NaN'}."
    differ = f"{some('differs', 'differ')} from {reference}"
    if any(each.is_admitted for each in comparisons):
        return f"{differ}, and your accept function admits the result."
    if verdict == Verdict.CLOSE:
        return f"{differ}{_worst_ulps(comparisons)}, inside the error bound."
    if verdict == Verdict.PERMITTED:
        freedoms = " and ".join(dict.fromkeys(freedom for each in comparisons for freedom in each.freedoms))
        match = "matches" if count == 1 else "match"
        return f"{differ}, but {match} it with {freedoms}, which WGSL permits.{error_size(comparisons)}"
    if unwritten := sum(int(np.count_nonzero(each.unwritten)) for each in comparisons):
        which = "it" if count == 1 else f"{unwritten:,} of them"
        return f"{some('is', 'are')} wrong; the kernel never wrote {which}."
    return f"{differ} by more than is allowed.{error_size(comparisons)}"


def error_size(comparisons: Sequence[Comparison]) -> str:
    """Say how large the error is, so that a rounding does not read like a stride bug."""
    sizes = [size for each in comparisons if (size := each.error_size) and 0 < size.honest < size.actual]
    if not sizes:
        return ""
    size = max(sizes, key=lambda each: each.actual / each.honest)
    return (
        f" The error is {size.actual:.1e} of the answer's size (RMS), where an honest implementation's "
        f"is about {size.honest:.1e}."
    )


def _worst_ulps(comparisons: Sequence[Comparison]) -> str:
    worst = 0
    for each in comparisons:
        close = each.verdicts == Verdict.CLOSE.value
        got, want = each.got[close], each.want[close]
        if dtypes.of(got).is_float and not (np.isfinite(got).all() and np.isfinite(want).all()):
            return ""
        worst = max(worst, int(bits.ulps(got, want).max(initial=0)))
    return f" by at most {worst:,} ULP" if worst else " in the sign of zero"


def weaknesses(comparisons: Sequence[Comparison], case: Case | None) -> list[str]:
    """Say why a pass says little."""
    found = []
    if all(each.zeros_would_pass for each in comparisons):
        found.append("A kernel that only wrote zeros would pass too, so this case says little.")
    if all(map(is_all_nan, (each.want for each in comparisons))):
        found.append("Every element of the answer is NaN, so this case says little about the arithmetic.")
    is_open_to_choice = case and not case.subject.is_hardened and not case.subject.own_inputs
    return found + (list(_tame_inputs(case)) if case and is_open_to_choice else [])


def is_all_nan(array: Array) -> bool:
    return array.size > 1 and bool(bits.is_nan(array).all())


def _tame_inputs(case: Case) -> Iterator[str]:
    """Words that hold packed codes or flags need all their bits tried, and the default integers are small."""
    for position, x in enumerate(case.inputs):
        if x.dtype != np.uint32 or x.size < _FEWEST_DATA_ELEMENTS or case.node.formals[position].holds_indices:
            continue
        used = int(np.bitwise_or.reduce(x, None)).bit_length()
        lacks = [f"uses only the low {used} of its 32 bits"] * (used < 32) + ["holds no zero"] * bool(x.all())
        if lacks:
            name = "The input" if len(case.inputs) == 1 else f"Input {position}"
            yield f'{name} {" and ".join(lacks)}, so this case says little about other words. Try pattern="bits".'


def causes(found: Sequence[Cause]) -> str:
    return (
        "; ".join(f"{cause} ({cause.elements:,})" if len(found) > 1 and cause.elements else cause for cause in found)
        + "."
    )


def description(case: Case) -> str:
    source = f"pattern {case.pattern}" if case.pattern else "your own input"
    return f"{case.op} of {case.dtype} {' and '.join(map(str, case.shapes))}, {source}"


def python_line(case: Case, adapter: Adapter | None, function: str = "check", subject: str = "") -> str:
    """Give a call that repeats the case, on `subject` if that is given. Arrays may be too large for one."""
    keywords: dict[str, Any] = case.keywords()
    if not (subject or case.subject.as_python()):
        return ""  # no line holds an edit; a saved .md or .html does
    if not case.source.arrays:
        arguments = [_literal(case.op)]
    elif sum(array.size for array in case.inputs) <= _MOST_ELEMENTS_IN_A_LINE:
        arguments = [_literal(str(case.without_users_code()))]
        keywords = {role.keyword: role for role in (case.subject, case.reference) if role.is_users_code}
        keywords |= {"accept": case.criterion.accept} if case.criterion.accept else {}
    else:
        return ""
    keywords = {name: x for name, x in keywords.items() if name != "accept" or case.subject.judged_by.get(name) != x}
    if adapter and adapter != adapters.choose():
        keywords["adapter"] = adapter.name
    arguments += [f"{name}={subject if subject and x is case.subject else _literal(x)}" for name, x in keywords.items()]
    return f"wl.{function}({', '.join(arguments)})"


def _literal(value: Any) -> str:
    if isinstance(value, Role):
        return value.as_python()
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
