"""Checking a case against the outputs and tolerances that a test file states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .. import dtypes, operators
from ..dtypes import Array, DType
from ..errors import InputError
from ..gpu.adapters import Adapter
from ..numerics import bounds
from ..numerics.bounds import Expected
from ..shapes import Shape
from .case import Case
from .check import check_case
from .expectation import in_one_dtype
from .report import Report
from .second_opinions import differences


@dataclass(frozen=True)
class Stated:
    dtype: DType
    shape: Shape
    value: Array | None = None  # None leaves it to the CPU reference
    atol: float | None = None  # with neither tolerance, the op's own bound holds
    rtol: float | None = None


def check_stated(case: Case, outputs: Sequence[Stated], adapter: str | Adapter | None, notes: Sequence[str]) -> Report:
    op = operators.OPS[case.op]
    ours = op.expect(case.node)
    if len(outputs) != len(ours):
        raise InputError(f"{len(outputs)} outputs are stated, but {case.op} has {len(ours)}.")
    theirs = [_restate(each, stated) for each, stated in zip(ours, outputs, strict=True)]
    if count := differences([each.value for each in ours], theirs):
        with np.errstate(all="ignore"):
            rival = op.rival(case.node)
        # Only values that a known rule reproduces are set aside. Any others stand, and fail.
        if rival and not differences(rival.outputs, theirs):
            theirs = [_restate(each, replace(stated, value=None)) for each, stated in zip(ours, outputs, strict=True)]
            reason = f"the file's values follow a reference that {rival.rule}. The verdict is against wgpulab's."
            notes = [*notes, f"References disagree: {reason}"]
        else:
            theirs = [replace(each, has_freedoms=False) for each in theirs]
            notes = [*notes, f"The file's values differ from wgpulab's CPU reference in {count:,} elements."]
    report = check_case(case, adapter, theirs, notes)
    if any(each.value is not ours_each.value for each, ours_each in zip(theirs, ours, strict=True)):
        report.reference_name = "the file's values"
    return report


def _restate(ours: Expected, stated: Stated) -> Expected:
    dtype = dtypes.of(ours.value)
    if stated.shape != ours.value.shape:
        raise InputError(f"The output is stated with shape {stated.shape}, but the op gives {ours.value.shape}.")
    # Indices are compared by value, whichever integer type they are declared in.
    if stated.dtype != dtype and not (dtype == dtypes.INT64 and stated.dtype.kind in ("int", "uint")):
        raise InputError(f"The output is stated as {stated.dtype}, but the op gives {dtype}.")
    value = ours.value if stated.value is None else in_one_dtype(ours.value, stated.value)[1]
    if value.dtype != ours.value.dtype:
        raise InputError(f"The stated values do not fit {dtype}.")
    if dtype.is_float and stated.value is not None:
        # JSON writers drop the sign of a zero.
        value = np.where((value == 0) & (ours.value == 0), ours.value, value)
    if stated.atol is not None or stated.rtol is not None:
        tolerated = bounds.tolerating(value, atol=stated.atol or 0, rtol=stated.rtol or 0)
        return replace(ours, value=value, accepts=tolerated.accepts)
    if stated.value is None:
        return ours
    return replace(ours, value=value, accepts=lambda got: np.asarray(ours.agrees_with(got) & ours.agrees_with(value)))
