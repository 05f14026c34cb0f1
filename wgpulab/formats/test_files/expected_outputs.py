"""Checking a case against the outputs and tolerances that a test file states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...check.case import Case
from ...check.checking import check_case
from ...check.results.report import Report
from ...check.results.second_opinions import differences
from ...core import dtypes
from ...core.dtypes import Array, DType
from ...core.errors import InputError
from ...core.shapes import Shape
from ...numerics import bounds
from ...numerics.bounds import Expected
from ...numerics.conversion import in_one_dtype
from ...runtime.executor import Adapter


@dataclass(frozen=True)
class ExpectedOutput:
    dtype: DType
    shape: Shape
    value: Array | None = None  # None leaves it to the CPU reference
    atol: float | None = None  # with neither tolerance, the op's own bound holds
    rtol: float | None = None


def check_against_outputs(
    case: Case, stated: Sequence[ExpectedOutput | None], adapter: str | Adapter | None, notes: Sequence[str]
) -> Report:
    """An output that is None is left to the CPU reference."""
    op = case.declaration
    ours = case.cpu_answer
    if len(stated) != len(ours):
        raise InputError(f"{len(stated)} outputs are stated, but {case.op} has {len(ours)}.")
    outputs = [
        given or ExpectedOutput(dtypes.of(each.value), each.value.shape)
        for each, given in zip(ours, stated, strict=True)
    ]
    if case.criterion.keywords():
        outputs = [replace(each, atol=None, rtol=None) for each in outputs]
    theirs = [_as_in_file(each, given) for each, given in zip(ours, outputs, strict=True)]
    if count := differences([each.value for each in ours], theirs):
        with np.errstate(all="ignore"):
            alternative = op.alternative(case.node)
        # Only values that a known rule reproduces are set aside. Any others stand, and fail.
        if alternative and not differences(alternative.outputs, theirs):
            theirs = [_as_in_file(each, replace(given, value=None)) for each, given in zip(ours, outputs, strict=True)]
            reason = f"the file's values follow a reference that {alternative.rule}. The verdict is against wgpulab's."
            notes = [*notes, f"References disagree: {reason}"]
        else:
            theirs = [replace(each, has_freedoms=False) for each in theirs]
            notes = [*notes, f"The file's values differ from wgpulab's CPU reference in {count:,} elements."]
    report = check_case(case, adapter, theirs, notes)
    if any(each.value is not ours_each.value for each, ours_each in zip(theirs, ours, strict=True)):
        return replace(report, compared_with="the file's values")
    return report


def _as_in_file(ours: Expected, given: ExpectedOutput) -> Expected:
    dtype = dtypes.of(ours.value)
    if given.shape != ours.value.shape:
        raise InputError(f"The output is stated with shape {given.shape}, but the op gives {ours.value.shape}.")
    # Indices are compared by value, whichever integer type they are declared in.
    if given.dtype != dtype and not (dtype == dtypes.INT64 and given.dtype.kind in ("int", "uint")):
        raise InputError(f"The output is stated as {given.dtype}, but the op gives {dtype}.")
    value = ours.value if given.value is None else in_one_dtype(ours.value, given.value)[1]
    if value.dtype != ours.value.dtype:
        raise InputError(f"The stated values do not fit {dtype}.")
    if dtype.is_float and given.value is not None:
        # JSON writers drop the sign of a zero.
        value = np.where((value == 0) & (ours.value == 0), ours.value, value)
    if given.atol is not None or given.rtol is not None:
        return bounds.stated(ours, value, atol=given.atol or 0, rtol=given.rtol or 0)
    return ours if given.value is None else bounds.rebased(ours, value)
