"""The hazards that a run has shown so far, and the indeterminate values that may yet become some."""

import bisect
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from ...program.job import Job
from .. import hazards
from ..hazards import Hazard
from ..lines import line_in_words, users_line
from ..values import Data

# The taint of what a workgroup outside the sample would have computed. Those above it are indeterminate values.
UNKNOWN = 1
_MOST_TAINTS = 2**22


@dataclass(frozen=True)
class Source:
    """One read of indeterminate values. `describe` takes a value's position among them."""

    kind: str
    pass_index: int
    line: int
    name: str
    describe: Callable[[int], str]
    may_steer: bool = False  # as an atomic's value rightly does, in a wait or a shortcut


def hazard_at(job: Job, kind: str, message: str, fails: bool, pass_index: int, lines: Iterable[int]) -> Hazard:
    source_lines = tuple(sorted(set(lines)))
    places = [users_line(job.passes[pass_index], line) for line in source_lines]
    files, users_lines = tuple(file for file, _ in places), tuple(line for _, line in places)
    return Hazard(kind, message, fails, users_lines, files, source_lines, pass_index)


class HazardLog:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._found: dict[tuple[str, int, str, Hashable], Hazard] = {}
        self._sources: list[Source] = []
        self._first_taints: list[int] = []
        self._site_taints: dict[Hashable, int] = {}
        self._next_taint = UNKNOWN + 1

    def at(self, pass_index: int, line: int) -> str:
        return line_in_words(self._job, pass_index, line)

    def add(
        self,
        kind: str,
        pass_index: int,
        name: str,
        lines: Iterable[int],
        count: int,
        fails: bool,
        say: Callable[[], str],
    ) -> None:
        """Note a hazard. Those of one kind, on one variable at the same lines, are merged."""
        key = kind, pass_index, name, frozenset(lines)
        if known := self._found.get(key):
            self._found[key] = replace(known, count=known.count + count)
        else:
            self._found[key] = replace(hazard_at(self._job, kind, say(), fails, pass_index, key[3]), count=count)

    def taints(self, source: Source, where: Data) -> Data:
        """A new taint for each value in `where`, and 0 elsewhere."""
        site, count = (source.kind, source.pass_index, source.line, source.name), int(np.count_nonzero(where))
        if self._next_taint > _MOST_TAINTS and site in self._site_taints:
            return where * self._site_taints[site]
        self._site_taints.setdefault(site, self._next_taint)
        self._sources.append(source)
        self._first_taints.append(self._next_taint)
        taints = np.zeros(where.shape, np.int64)
        taints[where] = np.arange(self._next_taint, self._next_taint + count)
        self._next_taint += count
        return taints

    def reach(self, taints: Data, pass_index: int, line: int, what: str, is_steering: bool = False) -> None:
        """Values with these taints have had an effect, so their reads fail."""
        taints = np.unique(taints[taints > UNKNOWN])
        sources = np.searchsorted(self._first_taints, taints, "right") - 1
        for taint in taints[np.unique(sources, return_index=True)[1]].tolist():
            source = self._sources[at := bisect.bisect_right(self._first_taints, taint) - 1]
            key = source.kind, source.pass_index, source.name, frozenset([source.line])
            if ((known := self._found.get(key)) and known.fails) or (is_steering and source.may_steer):
                continue
            where = self.at(pass_index, line)
            message = f"{source.describe(taint - self._first_taints[at])} That value {what} at {where}."
            lines = [source.line, *([line] if pass_index == source.pass_index else [])]
            found = hazard_at(self._job, source.kind, message, True, source.pass_index, lines)
            self._found[key] = replace(found, count=known.count if known else len(taints))

    def hazards(self) -> list[Hazard]:
        """List the hazards, the failing ones first. A race accounts for what else seems amiss with its variable."""
        raced = {(at, name) for kind, at, name, _ in self._found if kind == hazards.RACE}
        follows = (hazards.ZEROED, hazards.UNWRITTEN, hazards.SAME_VALUE)
        kept = [x for (kind, at, name, _), x in self._found.items() if kind not in follows or (at, name) not in raced]
        return sorted(kept, key=lambda each: (not each.fails, each.kind != hazards.DIVERGENT_BARRIER))
