"""Finds the first line at which a GPU's values depart from the simulator's."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ...core.dtypes import Array
from ...core.errors import Error
from ...numerics import bits
from ...program.job import Job, Output
from ..instrumented import records
from ..lines import line_in_words
from ..machine import Access, Machine, Thread, Watcher
from ..memory import Region
from ..simulation import Budget, Simulation, programs_of
from ..stages import Run
from ..values import Lanes
from .trials import Trial


def departure_in_words(plain: Trial, on_gpu: Sequence[Array], run: Run) -> str:
    """Name the first line at which the GPU departs from the simulator, in a workgroup that wrote a wrong element."""
    job, computed = plain.simulation.job, plain.computed()
    for at, (tensor, simulated, got) in enumerate(zip(job.outputs, plain.outputs, on_gpu, strict=True)):
        if simulated.shape != got.shape or not got.size:
            continue
        gaps = np.where(
            bits.same_bits(simulated, got) | ~(computed[at] if computed else np.True_), 0, _gaps(simulated, got)
        )
        if not gaps.any():
            continue
        with suppress(Error):  # The recording shader may need more than the adapter has.
            simulation = Simulation(job, plain.simulation.options, writer := _Writer(), budget=plain.simulation.budget)
            writer.region, writer.address = (
                simulation.regions[tensor.storage],
                int(gaps.argmax()) * tensor.dtype.bits // 8,
            )
            simulation.run()
            if writer.found:
                return _compared(plain.simulation, run, *writer.found)
    return ""


def _compared(plain: Simulation, run: Run, at: int, workgroup: int, first: Thread) -> str:
    def simulate(job: Job) -> list[Output]:
        return (
            Simulation(job, plain.options, budget=Budget(most_work=plain.budget.most_work))
            .run(only=(len(job.passes) - 1, workgroup))
            .outputs()
        )

    pair = records.first_departure(*(records.recorded(plain.job, x, at, workgroup) for x in (simulate, run)))
    if pair is None:
        return ""
    (wanted, got), thread = pair, first._replace(local=pair[0].local)
    here, there = (line_in_words(plain.job, at, each.line) for each in pair)
    if wanted.start != got.start:
        what = f"the simulator sets `{wanted.name}`, and the GPU takes another path, to {there}"
    else:
        ours, theirs = (", ".join(bits.to_text(np.asarray(lane)) for lane in each.value) for each in pair)
        what = f"`{wanted.name}` is {theirs} on the GPU, and {ours} in the simulator"
    text = programs_of(plain.job)[at].module.source.text.split("\n")[wanted.line - 1].strip()
    return f"The GPU first departs from it at {here}, `{text[:100]}`, in {thread}: {what}."


@np.errstate(all="ignore")
def _gaps(wanted: Array, got: Array) -> Array:
    """Give each element's relative error, where a NaN or an infinity counts as the largest."""
    wanted, got = wanted.astype(np.float64), got.astype(np.float64)
    return np.asarray(np.nan_to_num(np.abs(got - wanted) / np.maximum(np.abs(got), np.abs(wanted)), nan=np.inf))


class _Writer(Watcher):
    """This finds the pass, the workgroup and the thread that last write an address."""

    region: Region
    address: int
    found: tuple[int, int, Thread] | None = None

    def writes(self, machine: Machine, access: Access, value: Lanes | None) -> None:
        if access.binding.region is self.region:
            starts, batch = access.active.of(access.addresses).reshape(access.active.count, -1), machine.batch
            if (hits := ((starts <= self.address) & (self.address < starts + access.scalar.size)).any(1)).any():
                row = access.active.threads[hits.argmax()]
                self.found = batch.pass_index, int(batch.workgroups[batch.group[row]]), batch.thread(row)

    def updates(self, machine: Machine, access: Access, function: str, operand: Lanes | None) -> None:
        if operand:
            self.writes(machine, access, operand)
