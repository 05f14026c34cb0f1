"""Many jobs as one, in which scratch buffers that are never needed together share their memory."""

import itertools
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..core.dtypes import UINT32
from ..core.shapes import ceil_div
from .job import Job, Pass, Repeat
from .tensor import Buffer, Tensor


def rebound(passes: Sequence[Pass], buffers: Mapping[Buffer, Buffer]) -> list[Pass]:
    """The passes with some of their buffers replaced, and with loops of their own."""
    repeats = {each.repeat: each.repeat and Repeat(each.repeat.times) for each in passes}
    return [
        replace(
            each,
            slots=tuple(
                slot if isinstance(held := slot.resource, bytes) else replace(slot, resource=buffers.get(held, held))
                for slot in each.slots
            ),
            repeat=repeats[each.repeat],
        )
        for each in passes
    ]


def without_repeats(job: Job, inputs: Collection[Buffer], flags: Collection[Buffer]) -> Job:
    """Leave out each pass that only makes again what an earlier one made, as a decoder's layers do with its lengths."""
    own = {*inputs, *(each.storage for each in job.outputs)}
    writers = Counter(buffer for each in job.passes for buffer in _written(each))
    versions, aliases, earlier, kept = Counter[Any](), dict[Any, Buffer](), dict[Hashable, list[Buffer]](), []
    for each in job.passes:
        made = [buffer for buffer in _written(each) if buffer not in flags]
        read = [aliases.get(slot.resource, slot.resource) for slot in each.slots if slot.kind != "storage"]
        key = each.source, each.grid, *((x, versions[x]) for x in read)
        versions.update(made)
        is_pure = all(writers[x] == 1 and x not in own and job.contents(x) is None for x in made)
        if made and is_pure and not each.repeat and (first := earlier.setdefault(key, made)) is not made:
            aliases.update(zip(made, first, strict=True))
        else:
            kept.append(each)
    return replace(job, passes=rebound(kept, aliases)) if aliases else job


def _written(one_pass: Pass) -> list[Buffer]:
    return [x.resource for x in one_pass.slots if x.kind == "storage" and not isinstance(x.resource, bytes)]


def sharing_scratch(job: Job, inputs: Collection[Buffer]) -> Job:
    """The same work in less memory. Inputs, outputs and buffers that start with values keep their own."""
    own = {*inputs, *(each.storage for each in job.outputs)}
    uses = [
        [buffer for buffer in Job(stage, ()).buffers if buffer not in own and job.contents(buffer) is None]
        for stage in _stages(job.passes)
    ]
    last_use = {buffer: at for at, used in enumerate(uses) for buffer in used}
    sizes, free, places = list[int](), list[int](), dict[Buffer, int]()
    for at, used in enumerate(uses):
        for buffer in used:
            if buffer not in places:
                places[buffer] = _take(sizes, free, buffer.nbytes)
        free += (places[buffer] for buffer in used if last_use[buffer] == at)
    shared = [Tensor(UINT32, (ceil_div(size, 4),)) for size in sizes]
    return replace(job, passes=rebound(job.passes, {buffer: shared[place] for buffer, place in places.items()}))


def _stages(passes: Sequence[Pass]) -> list[list[Pass]]:
    """Each pass by itself, but a loop's body together: its buffers live from one iteration to the next."""
    stages: list[list[Pass]] = []
    for repeat, run in itertools.groupby(passes, lambda each: each.repeat):
        body = list(run)
        stages += [body] if repeat else ([each] for each in body)
    return stages


def _take(sizes: list[int], free: list[int], size: int) -> int:
    """The free place that is nearest in size, grown if need be, or else a new one."""
    if not free:
        sizes.append(size)
        return len(sizes) - 1
    free.remove(place := min(free, key=lambda each: abs(sizes[each] - size)))
    sizes[place] = max(sizes[place], size)
    return place
