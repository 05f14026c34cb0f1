"""What checking a model found."""

import numbers
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from time import monotonic
from typing import Any, NamedTuple

from ..check.results.report import JSON_VERSION, Report
from ..core.drawing import Drawable
from ..core.errors import Error, InputError, brief, unknown
from ..debug.sweep_results import ERROR, NO_KERNEL

NOT_CHECKED = "not checked"
REFERENCE, RUNNING = "reference", "running"  # whose inputs a node opens on
_MOST_LISTED = 10
_NEITHER_RIGHT_NOR_WRONG = {
    "incomplete": "First that was not wholly examined:",
    "permitted": "First that is off as far as WGSL permits:",
}
_BEYOND_MEASURE = "has another shape than the reference, or NaN or infinity in other places"


@dataclass(frozen=True)
class NodeResult:
    """The result of one node of a model.

    Its two errors are each the largest difference from the reference, divided by the reference's largest magnitude.
    They are None where they were not measured.

    Attributes:
        index: The node's position in the model.
        name: Its name. A node inside an If, a Loop or a Scan is named as in `loop/body/node`.
        op: Its op.
        dtype: The dtype that it ran in.
        shape: The shape of its output.
        verdict: The verdict on the node alone: a Report's, "no GPU kernel", "not checked" or "error".
        summary: The verdict in a sentence.
        causes: Why it is wrong, as one text.
        error_alone: Its error on the reference's inputs.
        error_in_graph: Its error on what the earlier kernels gave.
        makes: "NaN" or "infinity", if it gives one in the running graph that its inputs do not account for.
        reference_makes_it_too: Whether the reference makes that NaN or infinity as well, as a mask does.
        overflowing_input: The name of an input that is too large for float16, if the node makes a NaN or an infinity.
        underflows: Whether much of its result is too small for float16.
        stops: Whether nothing could compute it, so that the nodes that depend on it went unchecked.
        turn: For a node in a loop, the iteration that is reported. Each is checked, and this is the worst.

    Examples:
        >>> model = onnx.parser.parse_model('<opset_import: ["": 18]> g (float[2] x) => (float[2] y) { y = Mul(x, x) }')
        >>> (node,) = wl.check_model(model, [np.float32([1, 300])], float16=True).nodes
        >>> node.op, node.dtype, node.makes, node.ok
        ('Mul', 'float16', 'infinity', False)
    """

    index: int
    name: str
    op: str
    dtype: str
    shape: tuple[int, ...]
    verdict: str  # of the node alone: a Report's, "no GPU kernel", "not checked" or "error"
    summary: str
    causes: str = ""
    error_alone: float | None = None
    error_in_graph: float | None = None
    makes: str = ""  # "NaN" or "infinity", if in the running graph it gives one that its inputs do not account for
    reference_makes_it_too: bool = False
    overflowing_input: str = ""  # one that float16 cannot hold, if the node makes a NaN or an infinity
    underflows: bool = False  # much of its result is too small for float16
    stops: bool = False  # nothing could compute it, nor so the nodes that depend on it
    turn: int = 0  # of a node in a loop: the one that is reported, which is its worst

    @property
    def ok(self) -> bool:
        """Whether it is `exact` or `close`, and makes no NaN or infinity that the reference lacks."""
        return self.verdict in ("exact", "close") and (not self.makes or self.reference_makes_it_too)

    def __str__(self) -> str:
        return f"{self.name} ({self.op}, node {self.index})"


class Fault(NamedTuple):
    """A finding in three parts: a lead, the node that it names, and the rest."""

    lead: str
    node: NodeResult | None
    rest: str


@dataclass(frozen=True)
class Progress:
    """What one part of a check adds to its report."""

    nodes: Sequence[NodeResult] = ()
    unreached: Sequence[str] = ()
    faults: Sequence[Fault] = ()
    nonfinite_outputs: Sequence[str] = ()


class ModelReport(Drawable):
    """The result of `wl.check_model`. It is true when it is `ok`, and draws itself in a notebook.

    Attributes:
        nodes: The result of each node, apart from Constants.
        faults: What is wrong with the graph as a whole: an output that is not as declared, an output that float16
            ruins, or a fault of ONNX Runtime's optimisations. Each is a tuple of a lead, the node that it names or
            None, and the rest of the sentence.
        unreached: The names of the nodes that these inputs never run, such as those in a branch that was not taken.
        error: What ended the check early, if anything did.
        is_running: Whether any node is waiting for `advance` to check it.

    Examples:
        >>> model = onnx.parser.parse_model('<opset_import: ["": 18]> g (float[2] x) => (float[2] y) { y = Relu(x) }')
        >>> report = wl.check_model(model)
        >>> report.ok, report.counts, report.first_wrong
        (True, {'exact': 1}, None)
    """

    def __init__(
        self,
        total: int,
        start: Callable[[Collection[NodeResult]], Iterator[Progress]],
        recheck: Callable[[NodeResult, str], Report],
        ran_on: str,
        default_inputs: str,
    ) -> None:
        self.nodes: list[NodeResult] = []
        self.faults: list[Fault] = []
        self.unreached: set[str] = set()  # nodes in a branch that was not taken, or a loop that had no iterations
        self._nonfinite_outputs: list[str] = []  # in the running graph
        self.error = ""  # what ended the check early
        self.total, self.ran_on, self.default_inputs = total, ran_on, default_inputs
        self._declared, self._start, self._recheck = total, start, recheck
        self._work: Iterator[Progress] | None = start(())
        self.is_running = True

    def advance(self, seconds: float) -> None:
        """Check the nodes that are waiting, as they are after `resume`. An error or an interrupt keeps those so far.

        Parameters:
            seconds: About how long to work before returning.

        Examples:
            >>> model = onnx.parser.parse_model('<opset_import: ["": 18]> g (bool x) => (bool y) { y = Not(x) }')
            >>> report = wl.check_model(model)
            >>> while report.is_running:
            ...     report.advance(seconds=1)
        """
        if self._work is None or not self.is_running:
            return
        deadline, self.is_running = monotonic() + seconds, False
        try:
            for progress in self._work:
                self.nodes += progress.nodes
                self.faults += [each for each in progress.faults if each not in self.faults]
                self.unreached.update(progress.unreached)
                self._nonfinite_outputs += progress.nonfinite_outputs
                self.total = max(self._declared - len(self.unreached), len(self.nodes))
                if monotonic() > deadline:
                    self.is_running = True
                    return
        except KeyboardInterrupt:
            self._work = self._start(tuple(self.nodes))  # an interrupt ends a generator
            raise
        except (Error, MemoryError) as error:
            self.error = str(error) or "The host ran out of memory."
        self._work = None

    @property
    def progress(self) -> tuple[int, int]:
        return len(self.nodes), self.total

    def cancel(self) -> None:
        self.is_running = False

    @property
    def can_resume(self) -> bool:
        return self._work is not None and not self.is_running

    def resume(self) -> None:
        """Let `advance` go on from where an interrupt stopped the check.

        Examples:
            >>> model = onnx.parser.parse_model('<opset_import: ["": 18]> g (bool x) => (bool y) { y = Not(x) }')
            >>> report = wl.check_model(model)
            >>> report.resume()
            >>> report.advance(seconds=60)
            >>> report.ok
            True
        """
        self.is_running = self._work is not None

    @property
    def first_wrong(self) -> NodeResult | None:
        """The first node whose kernel is wrong on the reference's inputs, or None."""
        return next((node for node in self.nodes if node.verdict == "wrong"), None)

    @property
    def first_nonfinite(self) -> NodeResult | None:
        """The first node that makes a NaN or an infinity in the running graph, or None.

        One that the reference makes too, as in a mask, is named only if there is no other. An infinity that is only
        a step in `Atan(y / x)` does not count.
        """
        return min((node for node in self.nodes if node.makes), key=lambda n: n.reference_makes_it_too, default=None)

    @property
    def counts(self) -> dict[str, int]:
        """How many nodes have each verdict."""
        return dict(Counter(node.verdict for node in self.nodes))

    @property
    def ok(self) -> bool:
        """Whether the check has finished, every node is `ok`, and the graph has no faults."""
        return self._work is None and not (self.error or self.faults) and all(node.ok for node in self.nodes)

    def open(self, node: NodeResult | str | int | None, inputs: str | None = None) -> Report:
        """Check one node again, and give its Report, which `wl.shrink` and `wl.save` take.

        Parameters:
            node: The node's result, name or index.
            inputs: Which inputs to run it on. "reference" means those on which its verdict rests, and "running" means
                those that it got in the running graph. The default is "running" after `float16=True`, and otherwise
                "reference".

        Examples:
            >>> text = '<opset_import: ["": 18]> g (float[2] x) => (float[2] y) {y = Softmax(x)}'
            >>> model = onnx.parser.parse_model(text)
            >>> report = wl.check_model(model, [np.float32([1000, 1000])], variant="naive")
            >>> report.open(report.first_wrong).causes
            ['intermediate overflow']
        """
        if inputs not in (None, REFERENCE, RUNNING):
            raise unknown("inputs", inputs, (REFERENCE, RUNNING))
        if not isinstance(node, NodeResult | str | numbers.Integral):
            raise InputError(
                f"There is no node to open: expected its result, name or index, not {brief(node)}.", "node"
            )
        for each in self.nodes:
            if node in (each, each.name, each.index):
                return self._recheck(each, inputs or self.default_inputs)
        raise unknown("node", node, (each.name for each in self.nodes))

    @property
    def summary(self) -> str:
        """The counts and the adapter, in a line."""
        checked = f"{self.total:,} {'node' if self.total == 1 else 'nodes'}"
        if len(self.nodes) < self.total:
            checked = f"{len(self.nodes):,} of {checked}"
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in self.counts.items())
        return f"{checked}: {counts}, on {self.ran_on}" if counts else f"{checked}, on {self.ran_on}"

    @property
    def findings(self) -> list[tuple[str, NodeResult | None, str]]:
        """Each in three parts: a lead, the node that it names, and the rest."""
        found: list[tuple[str, NodeResult | None, str]] = []
        if self.error:
            found.append(("The check stopped on an error:", None, self.error))
        if node := next((each for each in self.nodes if each.stops), None):
            found.append(("The model stopped at:", node, f"{node.summary} What depends on it is not checked."))
        found += self.faults
        if node := self.first_wrong:
            found.append(("First wrong node:", node, f"{node.summary} Why: {node.causes}."))
        for verdict, lead in _NEITHER_RIGHT_NOR_WRONG.items():
            if node := next((each for each in self.nodes if each.verdict == verdict), None):
                found.append((lead, node, node.summary))
        if not self.counts.keys() & {"wrong", *_NEITHER_RIGHT_NOR_WRONG}:
            which = (" that ran" if self.counts.keys() & {NO_KERNEL, ERROR, NOT_CHECKED} else "") + (
                " so far" if len(self.nodes) < self.total else ""
            )
            found.append((f"No node{which} is wrong on its own.", None, ""))
        if node := self.first_nonfinite:
            remark = "The reference makes one there too." if node.reference_makes_it_too else "The reference does not."
            if node.overflowing_input:
                remark += f" Its input {node.overflowing_input!r} is too large for float16."
            remark += "".join(f" The output {name!r} is not finite." for name in self._nonfinite_outputs[:1])
            # Unless it is as harmless as a mask's, it matters more than that no node is wrong.
            leads = (self._nonfinite_outputs or not node.ok) and found[-1][1] is None
            lead = f"First to make {'a NaN' if node.makes == 'NaN' else 'an infinity'}:"
            found.insert(len(found) - bool(leads), (lead, node, remark))
        for verdict, lead in ((NO_KERNEL, "First with no GPU kernel:"), (ERROR, "First that could not run:")):
            if node := next((each for each in self.nodes if each.verdict == verdict and not each.stops), None):
                found.append((lead, node, f"{node.summary} The reference stood in for each such node."))
        if unchecked := [each for each in self.nodes if each.verdict == NOT_CHECKED]:
            count = f"{len(unchecked):,} nodes are not checked. The first:"
            found.append((count if unchecked[1:] else "Not checked:", unchecked[0], unchecked[0].summary))
        if self.unreached:
            found.append((f"These inputs do not reach {len(self.unreached):,} more, in If or Loop bodies.", None, ""))
        return found

    def to_json(self) -> dict[str, Any]:
        """Give the result as plain data. This is what `wgpulab model --json` prints.

        Examples:
            >>> model = onnx.parser.parse_model('<opset_import: ["": 18]> g (bool x) => (bool y) { y = Not(x) }')
            >>> wl.check_model(model).to_json()["counts"]
            {'exact': 1}
        """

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
            "error": self.error,
            "faults": [_sentence(*each) for each in self.faults],
            "unreached": sorted(self.unreached),
            "first_wrong": described(self.first_wrong),
            "first_nonfinite": described(self.first_nonfinite),
            "nodes": list(map(described, self.nodes)),
        }

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        findings, stopped = [_sentence(*each) for each in self.findings], bool(self.error)
        stopped |= any(each.stops for each in self.nodes)
        lines = [findings[0], self.summary, *findings[1:]] if stopped else [self.summary, *findings]
        if last := self.nodes[-1:] and self.nodes[-1].error_in_graph:
            how = f"is off by {last:.2g} of its largest value" if last < float("inf") else _BEYOND_MEASURE
            lines.append(f"In the running graph, the last node {how}.")
        # Nodes of one op that fail alike share a line, and those that are wrong come first.
        alike: dict[tuple[str, ...], list[NodeResult]] = {}
        for node in sorted((each for each in self.nodes if not each.ok), key=lambda each: each.verdict != "wrong"):
            alike.setdefault((node.verdict, node.op, node.causes, node.makes), []).append(node)
        groups = list(alike.values())
        for node, *others in groups[:_MOST_LISTED]:
            more = f" and {len(others):,} more like it" if others else ""
            makes, causes = node.makes and f", makes {node.makes}", node.causes and f": {node.causes}"
            lines.append(f"  {node.verdict:<15}{node}{more}{makes}{causes}")
        rest = sum(map(len, groups[_MOST_LISTED:]))
        return "\n".join([*lines, f"  and {rest:,} more"] if rest else lines)


def _sentence(lead: str, node: NodeResult | None, rest: str) -> str:
    return f"{lead} {f'{node}. ' if node else ''}{rest}".strip()
