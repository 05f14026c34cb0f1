"""What checking a model found."""

import numbers
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from time import monotonic
from typing import Any

from ..check.results.report import JSON_VERSION, Report
from ..core.drawing import Drawable
from ..core.errors import InputError, brief, unknown
from ..debug.sweep_results import ERROR, NO_KERNEL

_MOST_LISTED = 10
_BEYOND_MEASURE = "has another shape than the reference, or NaN or infinity in other places"


@dataclass(frozen=True)
class NodeResult:
    """Errors are the largest difference from the reference over its largest magnitude, or None where not measured."""

    index: int
    name: str
    op: str
    dtype: str
    shape: tuple[int, ...]
    verdict: str  # of the node alone, on the reference's inputs: a Report's, or "no GPU kernel", or "error"
    summary: str
    causes: str
    error_alone: float | None
    error_in_graph: float | None
    makes: str  # "NaN" or "infinity", if in the running graph it gives one that its inputs do not account for
    reference_makes_it_too: bool
    overflowing_input: str  # one that float16 cannot hold, if the node makes a NaN or an infinity

    @property
    def ok(self) -> bool:
        return self.verdict in ("exact", "close") and (not self.makes or self.reference_makes_it_too)

    def __str__(self) -> str:
        return f"{self.name} ({self.op}, node {self.index})"


class ModelReport(Drawable):
    """`nodes` holds each node's result. It is `ok` when all are right alone, and none makes a stray NaN or infinity."""

    def __init__(
        self, total: int, results: Iterator[NodeResult], recheck: Callable[[int], Report], ran_on: str
    ) -> None:
        self.nodes: list[NodeResult] = []
        self.total, self.ran_on = total, ran_on
        self._results, self._recheck = results, recheck
        self.is_running = True

    def advance(self, seconds: float) -> None:
        """Work for about this long. An error or an interrupt ends the check, and keeps the nodes so far."""
        deadline, self.is_running = monotonic() + seconds, False
        for result in self._results:
            self.nodes.append(result)
            if monotonic() > deadline and len(self.nodes) < self.total:
                self.is_running = True
                return

    @property
    def progress(self) -> tuple[int, int]:
        return len(self.nodes), self.total

    def cancel(self) -> None:
        self._results, self.is_running = iter(()), False

    @property
    def first_wrong(self) -> NodeResult | None:
        """The first node whose kernel is wrong on the reference's inputs."""
        return next((node for node in self.nodes if node.verdict == "wrong"), None)

    @property
    def first_nonfinite(self) -> NodeResult | None:
        """The first node that makes a NaN or an infinity. One that the reference does not make goes first."""
        return min((node for node in self.nodes if node.makes), key=lambda n: n.reference_makes_it_too, default=None)

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(node.verdict for node in self.nodes))

    @property
    def ok(self) -> bool:
        return len(self.nodes) == self.total and all(node.ok for node in self.nodes)

    def open(self, node: NodeResult | str | int | None) -> Report:
        """The Report of one node, by its result, name or index. Its inputs are computed again."""
        if not isinstance(node, NodeResult | str | numbers.Integral):
            raise InputError(
                f"There is no node to open: expected its result, name or index, not {brief(node)}.", "node"
            )
        for each in self.nodes:
            if node in (each, each.name, each.index):
                return self._recheck(each.index)
        raise unknown("node", node, (each.name for each in self.nodes))

    @property
    def summary(self) -> str:
        checked = f"{self.total:,} {'node' if self.total == 1 else 'nodes'}"
        if len(self.nodes) < self.total:
            checked = f"{len(self.nodes):,} of {checked}"
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in self.counts.items())
        return f"{checked}: {counts}, on {self.ran_on}" if counts else f"{checked}, on {self.ran_on}"

    @property
    def findings(self) -> list[tuple[str, NodeResult | None, str]]:
        """Each in three parts: a lead, the node that it names, and the rest."""
        found: list[tuple[str, NodeResult | None, str]] = []
        if node := self.first_wrong:
            found.append(("First wrong node:", node, f"{node.summary} Why: {node.causes}."))
        else:
            which = (" that ran" if (self.counts.keys() & {NO_KERNEL, ERROR}) else "") + (
                " so far" if (len(self.nodes) < self.total) else ""
            )
            found.append((f"No node{which} is wrong on its own.", None, ""))
        if node := self.first_nonfinite:
            remark = "The reference makes one there too." if node.reference_makes_it_too else "The reference does not."
            if node.overflowing_input:
                remark += f" Its input {node.overflowing_input!r} is too large for float16."
            found.append((f"First to make {'a NaN' if node.makes == 'NaN' else 'an infinity'}:", node, remark))
        for verdict, lead in ((NO_KERNEL, "First with no GPU kernel:"), (ERROR, "First that could not run:")):
            if node := next((each for each in self.nodes if each.verdict == verdict), None):
                found.append((lead, node, f"{node.summary} The reference stood in for each such node."))
        return found

    def to_json(self) -> dict[str, Any]:
        def described(node: NodeResult | None) -> dict[str, Any] | None:
            if node is None:
                return None
            # JSON has no infinity.
            return {key: "inf" if x == float("inf") else x for key, x in asdict(node).items()} | {"ok": node.ok}

        return {
            "format_version": JSON_VERSION,
            "ok": self.ok,
            "ran_on": self.ran_on,
            "counts": self.counts,
            "first_wrong": described(self.first_wrong),
            "first_nonfinite": described(self.first_nonfinite),
            "nodes": list(map(described, self.nodes)),
        }

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [
            self.summary,
            *(f"{lead} {f'{node}. ' if node else ''}{rest}".strip() for lead, node, rest in self.findings),
        ]
        if last := self.nodes[-1:] and self.nodes[-1].error_in_graph:
            how = f"is off by {last:.2g} of its largest value" if last < float("inf") else _BEYOND_MEASURE
            lines.append(f"In the running graph, the last node {how}.")
        failing = [node for node in self.nodes if not node.ok]
        lines += [
            f"  {node.verdict:<15}{node}{node.makes and f', makes {node.makes}'}" for node in failing[:_MOST_LISTED]
        ]
        return "\n".join(
            lines + ([f"  and {len(failing) - _MOST_LISTED:,} more"] if (len(failing) > _MOST_LISTED) else [])
        )
