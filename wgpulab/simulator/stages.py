"""A job taken one pass at a time, with its memory as the GPU leaves it, so that any workgroup can be simulated."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from ..core.dtypes import UINT8, Array
from ..program.job import Job, Output, Pass
from ..program.tensor import Tensor

Run: TypeAlias = Callable[[Job], list[Output]]


@dataclass(frozen=True)
class Stage:
    job: Job  # Its feeds hold the bytes that the earlier passes have left.
    steps: Sequence[int]  # These passes are still to run, and the first is this stage's.
    run: Run

    @property
    def pass_index(self) -> int:
        return self.steps[0]

    @property
    def is_last(self) -> bool:
        return len(self.steps) == 1

    @property
    def one_pass(self) -> Pass:
        return self.job.passes[self.pass_index]

    @property
    def writable(self) -> list[Tensor]:
        held = (slot.resource for slot in self.one_pass.slots if slot.kind == "storage")
        return [each for each in dict.fromkeys(held) if isinstance(each, Tensor)]

    @cached_property
    def after(self) -> dict[Tensor, Array]:
        """These are the bytes of each writable buffer once the GPU has run the pass."""
        as_bytes = [each.reshaped((each.nbytes,), UINT8) for each in self.writable]
        outputs = self.run(replace(self.job, passes=[self.one_pass], outputs=as_bytes))
        return {tensor: output.array for tensor, output in zip(self.writable, outputs, strict=True)}

    def fed(self, contents: Mapping[Tensor, Array]) -> "Stage":
        return replace(self, job=replace(self.job, feeds={**self.job.feeds, **contents}))

    def outputs(self, skipped: int = 0) -> list[Array]:
        """Run the rest of the job on the GPU, less so many passes, and give its outputs."""
        rest = replace(self.job, passes=[self.job.passes[at] for at in self.steps[skipped:]])
        if rest.passes:
            return [each.array for each in self.run(rest)]
        return [rest.output(each, rest.allocation(each.storage, 2**31).head).array for each in rest.outputs]


def stages(job: Job, run: Run) -> Iterator[Stage]:
    # Only a tensor can be fed and read, so one stands in for each buffer of records.
    stand_ins = {each: Tensor(UINT8, (each.nbytes,)) for each in job.buffers if not isinstance(each, Tensor)}

    def alone(one_pass: Pass) -> Pass:
        slots = (replace(x, resource=stand_ins[x.resource]) if x.resource in stand_ins else x for x in one_pass.slots)
        return replace(one_pass, slots=tuple(slots), repeat=None)

    steps = list(job.order())
    job = replace(job, passes=list(map(alone, job.passes)), writes_whole_words=True)
    for done in range(len(steps)):
        yield (stage := Stage(job, steps[done:], run))
        job = job if stage.is_last else stage.fed(stage.after).job
