"""The hazards that a run has shown so far, and the indeterminate values that may yet become some."""

import bisect
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...program.job import Job
from .. import hazards
from ..hazards import Hazard, HazardAccess
from ..lines import line_in_words, users_line
from ..values import Data
from ..waivers import is_waived

# The taint of what a workgroup outside the sample would have computed. Those above it are indeterminate values.
UNKNOWN = 1
_MOST_TAINTS = 2**22
_COUNTS = 2**40  # A taint that is not waived has this bit, so that it wins where two are joined.


@dataclass(frozen=True)
class Source:
    """One read of indeterminate values. Its functions take a value's position among them."""

    kind: str
    pass_index: int
    line: int
    name: str
    describe: Callable[[int], str]
    accesses: Callable[[int], Sequence[HazardAccess]] = lambda _: ()


def hazard_at(
    job: Job,
    kind: str,
    message: str,
    fails: bool,
    pass_index: int,
    lines: Iterable[int],
    accesses: Iterable[HazardAccess] = (),
) -> Hazard:
    source_lines, one_pass = tuple(sorted(set(lines))), job.passes[pass_index]
    places = [users_line(one_pass, line) for line in source_lines]
    files, users_lines = tuple(file for file, _ in places), tuple(line for _, line in places)
    waived = any(is_waived(one_pass, kind, line) for line in source_lines)
    return Hazard(
        kind, message, fails and not waived, users_lines, files, source_lines, pass_index, 1, waived, (*accesses,)
    )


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
        accesses: Iterable[HazardAccess] = (),
    ) -> None:
        """Note a hazard. Those of one kind, on one variable at the same lines, are merged."""
        key = kind, pass_index, name, frozenset(lines)
        if known := self._found.get(key):
            self._found[key] = replace(known, count=known.count + count)
        else:
            self._found[key] = replace(
                hazard_at(self._job, kind, say(), fails, pass_index, key[3], accesses), count=count
            )

    def taints(self, source: Source, where: Data) -> Data:
        """A new taint for each value in `where`, and 0 elsewhere."""
        site, count = (source.kind, source.pass_index, source.line, source.name), int(np.count_nonzero(where))
        counts = _COUNTS * (not is_waived(self._job.passes[source.pass_index], source.kind, source.line))
        if self._next_taint > _MOST_TAINTS and site in self._site_taints:
            return where * (self._site_taints[site] + counts)
        self._site_taints.setdefault(site, self._next_taint)
        self._sources.append(source)
        self._first_taints.append(self._next_taint)
        taints = np.zeros(where.shape, np.int64)
        taints[where] = np.arange(self._next_taint, self._next_taint + count) + counts
        self._next_taint += count
        return taints

    def reach(self, taints: Data, pass_index: int, line: int, what: str) -> None:
        """Values with these taints have had an effect, so their reads fail."""
        taints = np.unique(taints[taints > UNKNOWN] % _COUNTS)
        sources = np.searchsorted(self._first_taints, taints, "right") - 1
        for taint in taints[np.unique(sources, return_index=True)[1]].tolist():
            source = self._sources[at := bisect.bisect_right(self._first_taints, taint) - 1]
            key = source.kind, source.pass_index, source.name, frozenset([source.line])
            if (known := self._found.get(key)) and known.fails:
                continue
            where, position = self.at(pass_index, line), taint - self._first_taints[at]
            message = f"{source.describe(position)} That value {what} at {where}."
            lines = [source.line, *([line] if pass_index == source.pass_index else [])]
            found = hazard_at(
                self._job, source.kind, message, True, source.pass_index, lines, source.accesses(position)
            )
            self._found[key] = replace(found, count=known.count if known else len(taints))

    @property
    def fails(self) -> bool:
        return any(each.fails for each in self._found.values())

    def hazards(self) -> list[Hazard]:
        """List the hazards, the failing ones first. A race accounts for what else seems amiss with its variable."""
        raced = {(at, name) for (kind, at, name, _), x in self._found.items() if kind == hazards.RACE and x.fails}
        follows = (hazards.ZEROED, hazards.UNWRITTEN, hazards.SAME_VALUE)
        kept = [x for (kind, at, name, _), x in self._found.items() if kind not in follows or (at, name) not in raced]
        return sorted(kept, key=lambda each: (not each.fails, each.kind != hazards.DIVERGENT_BARRIER))
