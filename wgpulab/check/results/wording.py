"""A result in plain words, and the Python that repeats it."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core import dtypes
from ...numerics import bits
from ...numerics.verdicts import FLUSHED, Comparison, Verdict
from ...runtime import adapters
from ...runtime.executor import Adapter
from ..case import Case
from ..roles import Role
from .causes import Cause

_MOST_ELEMENTS_IN_A_LINE = 4096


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
    if verdict == Verdict.CLOSE:
        return f"{differ}{_worst_ulps(comparisons)}, inside the error bound."
    if verdict == Verdict.PERMITTED:
        freedoms = " and ".join(dict.fromkeys(freedom for each in comparisons for freedom in each.freedoms))
        match = "matches" if count == 1 else "match"
        return f"{differ}, but {match} it with {freedoms}, which WGSL permits.{_size(comparisons)}"
    if unwritten := sum(int(np.count_nonzero(each.unwritten)) for each in comparisons):
        which = "it" if count == 1 else f"{unwritten:,} of them"
        return f"{some('is', 'are')} wrong; the kernel never wrote {which}."
    return f"{differ} by more than is allowed.{_size(comparisons)}"


def _size(comparisons: Sequence[Comparison]) -> str:
    """So that a rounding does not read like a stride bug."""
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


def causes(found: Sequence[Cause]) -> str:
    return (
        "; ".join(f"{cause} ({cause.elements:,})" if len(found) > 1 and cause.elements else cause for cause in found)
        + "."
    )


def description(case: Case) -> str:
    source = f"pattern {case.pattern}" if case.pattern else "your own input"
    return f"{case.op} of {case.dtype} {' and '.join(map(str, case.shapes))}, {source}"


def python_line(case: Case, adapter: Adapter | None) -> str:
    """A call that repeats the case. There is none for arrays that are too large to spell out."""
    keywords: dict[str, Any] = case.keywords()
    if not case.subject.as_python():
        return ""  # no line holds an edit; a saved .md or .html does
    if not case.source.arrays:
        arguments = [_literal(case.op)]
    elif sum(array.size for array in case.inputs) <= _MOST_ELEMENTS_IN_A_LINE:
        arguments = [_literal(str(case.without_users_code()))]
        keywords = {role.keyword: role for role in (case.subject, case.reference) if role.is_users_code}
    else:
        return ""
    if adapter and adapter != adapters.choose():
        keywords["adapter"] = adapter.name
    arguments += [f"{name}={_literal(value)}" for name, value in keywords.items()]
    return f"wl.check({', '.join(arguments)})"


def _literal(value: Any) -> str:
    if isinstance(value, Role):
        return value.as_python()
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
