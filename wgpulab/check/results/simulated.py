"""What the simulator adds to a Report: a user's shader's hazards, and reasons for a result that is off."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from ...core import dtypes
from ...core.dtypes import UINT32, Array
from ...core.errors import Error
from ...numerics import bits, verdicts
from ...numerics.bounds import Expected
from ...numerics.verdicts import Comparison, Verdict
from ...program import Tensor
from ...program.job import Job, Pass, Slot
from ...program.templates import expand
from ...runtime import simulated
from ...runtime.executor import Adapter
from ...simulator.sanitizer.diagnosis import Diagnosis, diagnose
from ...simulator.sanitizer.examination import Examination, Judge, examine
from ..case import Case
from ..launch import Launch

NOT_APPLICABLE = Examination([], "", True)
OTHER_SUBGROUP_SIZE = "another subgroup size"
_PROBE_SECONDS = 10


@dataclass(frozen=True)
class Simulated:
    case: Case
    launch: Launch
    comparisons: Sequence[Comparison]

    @cached_property
    def _job(self) -> Job | None:
        """None where the shaders are another runtime's."""
        with suppress(Error):
            return self.launch.of_job().job
        return None

    @property
    def needs_examining(self) -> bool:
        return self.case.subject.is_users_code and self._job is not None

    def examination(self) -> Examination:
        return examine(self._job, self._judge()) if self._job and self.needs_examining else NOT_APPLICABLE

    def _judge(self) -> Judge:
        @cache
        def expected() -> Sequence[Expected]:
            return self.case.held_to(self.case.expected(self.launch.adapter))

        def is_right(outputs: Sequence[Array], computed: Sequence[Array] | None) -> bool:
            for at, (got, ran) in enumerate(zip(outputs, self.comparisons, strict=True)):
                if got.shape != ran.want.shape:
                    return False
                if got.dtype != ran.want.dtype:  # a kernel of mixed precision writes a wider one
                    got = bits.round_to(bits.widen(got), dtypes.of(ran.want))
                got = got if computed is None else np.where(computed[at], got, ran.want)
                if bits.same_bits(got, ran.want).all():
                    continue
                if verdicts.compare(got, replace(expected()[at], value=ran.want)).verdict > Verdict.CLOSE:
                    return False
            return True

        return is_right

    def diagnosis(self) -> Diagnosis | None:
        """For values that are off, where no hazard accounts for them."""
        if self._job is None:
            return None
        for declared in {each.subgroup_size for each in self._job.passes} - {None}:
            if (actual := _subgroup_size(self.launch.adapter)) not in (None, declared):
                return Diagnosis(
                    OTHER_SUBGROUP_SIZE,
                    f"The kernel is meant for subgroups of {declared}, and this adapter's have {actual}. "
                    'adapter="simulator" checks it at its own size.',
                )
        return diagnose(self._job, self._judge(), [each.got for each in self.comparisons])


@cache
def _subgroup_size(adapter: Adapter) -> int | None:
    """None if it has no subgroups, or follows the size that a kernel declares."""
    if adapter.name == simulated.NAME or not adapter.capabilities.subgroups:
        return None
    size = Tensor(UINT32, ())
    probe = Pass("probe", expand("probe/subgroup_size.wgsl"), (Slot(0, 0, "storage", size),), (1, 1, 1))
    with suppress(Error):
        return int(adapter.sandbox(_PROBE_SECONDS).run(Job([probe], [size]))[0].array)
    return None
