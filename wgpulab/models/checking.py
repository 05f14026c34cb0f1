"""Checks each node of a graph twice: alone on the reference's inputs, and on what the running graph gives it."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ..check.results.report import Report
from ..check.results.wording import is_all_nan
from ..core.errors import Error, UnsupportedError
from ..debug.sweep_results import ERROR
from . import drift
from .graph import Graph, Step, freeing
from .judging import NodeChecker
from .results import REFERENCE, RUNNING, Fault, ModelReport, NodeResult, Progress
from .walking import Pair, Walk, both, first_missing

_MOST_KEPT = 8  # A Report holds its arrays, so the other nodes are run again when they are opened.


@dataclass(frozen=True)
class ModelCheck:
    graph: Graph
    feeds: Mapping[str, Any]
    checker: NodeChecker
    # What else is asked of the graph as a whole, once its nodes' results are known.
    last_check: Callable[[Mapping[int, NodeResult]], Iterable[Fault]] = lambda results: ()
    _kept: dict[tuple[int, int], Report] = field(default_factory=dict)  # by node and iteration

    def start(self) -> ModelReport:
        total = sum(not step.bodies for step in self.graph.all_steps())
        inputs = RUNNING if self.checker.float16 else REFERENCE
        return ModelReport(total, self._progress, self._recheck, self.checker.ran_on, inputs)

    def _progress(self, done: Collection[NodeResult]) -> Iterator[Progress]:
        """Nodes that are `done`, as after an interrupt, are only run for their values."""
        results = {each.index: each for each in done}
        fresh: dict[int, NodeResult] = {}
        iterations, all_nan = Counter[int](), list[int]()

        def visit(step: Step, clean: Sequence[Any], actual: Sequence[Any]) -> Pair:
            if step.bodies or step.index in results:
                return self.checker.values(step, clean, actual)
            result, pair = self.checker.check(
                step, clean, actual, partial(self._keep, (step.index, iterations[step.index]))
            )
            if drift.is_tensor(pair[0][0]) and is_all_nan(pair[0][0]):
                all_nan.append(step.index)
            result = replace(result, turn=iterations[step.index])
            if result.makes == "infinity" and self._only_makes_an_angle(step):
                result = replace(result, makes="", reference_makes_it_too=False)
            iterations[step.index] += 1
            fresh[step.index] = max(fresh.get(step.index, result), result, key=_gravity)
            return pair

        def on_error(step: Step, error: Error) -> None:
            fresh[step.index] = NodeResult(step.index, step.name, step.op, "", (), ERROR, str(error))

        wanted, running, walk = dict(self.feeds), dict(self.feeds), Walk(visit, on_error)
        for step in freeing(self.graph.steps, self.graph.output_names, wanted, running):
            for _ in walk.step(self.graph, step, wanted, running):
                if step.bodies:
                    yield Progress()
            inside = [each for each in step.and_inner() if not each.bodies]
            if missing := step.bodies and first_missing([wanted[name] for name in step.outputs if name]):
                for each in inside:
                    fresh.setdefault(each.index, NodeChecker.starved(each, missing))
            new = [fresh[index] for index in sorted(fresh) if index not in results]
            results |= fresh
            fresh.clear()
            yield Progress(new, [each.name for each in inside if each.index not in results])
        want, got = both(self.graph, self.graph.output_names, wanted, running)
        spoilt = [name for name, x in zip(self.graph.output_names, got, strict=True) if any(drift.specials(x))]
        yield Progress(faults=list(self._faults(want, got, results)), nonfinite_outputs=spoilt)
        for index in all_nan[:1]:
            advice = "so the check says little about it and what follows. Give feeds that suit the model."
            yield Progress(
                faults=[Fault("All values become NaN at:", results[index], f"The reference's do too, {advice}")]
            )
        yield Progress(faults=list(self.last_check(results)))

    def _keep(self, key: tuple[int, int], report: Report) -> None:
        if not report.ok and len(self._kept) < _MOST_KEPT:
            self._kept[key] = report

    def _only_makes_an_angle(self, step: Step) -> bool:
        """Exporters write atan2 as Atan(y / x), where an x that rounds to 0 gives an infinity and the right angle."""
        readers = {each.op for each in self.graph.all_steps() if step.outputs[0] in each.reads}
        return step.op == "Div" and readers == {"Atan"} and step.outputs[0] not in self.graph.output_names

    def _faults(self, want: Sequence[Any], got: Sequence[Any], results: Mapping[int, NodeResult]) -> Iterator[Fault]:
        for declared, own, running in zip(self.graph.outputs, want, got, strict=True):
            if not drift.is_tensor(own):
                continue
            if how := drift.undeclared(declared, own):
                yield Fault("An output is not as declared:", None, f"{declared.name!r} {how}.")
            error = drift.largest_error([running], [own]) or 0
            if not self.checker.float16 or not error > drift.RUINED:
                continue
            steps = [each for step in self.graph.leading_to([declared.name]) for each in step.and_inner()]
            nodes = [results[each.index] for each in steps if each.index in results]
            # An index that a rounding tips over is no ruin, so a float must have gone first.
            lost = [each for each in nodes if each.dtype == "float16" and (each.error_in_graph or 0) > drift.RUINED]
            if lost and all(each.ok for each in nodes):
                node = next((each for each in lost if each.underflows), lost[0])
                cause = "Its values are too small for float16" if node.underflows else "It drifts in float16"
                size = f"is then off by {error:.2g} of its largest value" if error < float("inf") else "is lost"
                yield Fault("Ruined by float16 at:", node, f"{cause}, and the output {declared.name!r} {size}.")

    def _recheck(self, node: NodeResult, inputs: str) -> Report:
        if inputs == REFERENCE and (kept := self._kept.get((node.index, node.turn))) is not None:
            return kept
        top = next(step for step in self.graph.steps if any(each.index == node.index for each in step.and_inner()))
        wanted, running = dict(self.feeds), dict(self.feeds)
        seen: list[tuple[Step, Sequence[Any], Sequence[Any]]] = []

        def visit(step: Step, clean: Sequence[Any], actual: Sequence[Any]) -> Pair:
            if step.index == node.index:
                seen.append((step, clean, actual))
            return self.checker.values(step, clean, actual if inputs == RUNNING else None)

        walk = Walk(visit, lambda step, error: None)
        for step in freeing([*self.graph.leading_to(top.reads), top], (), wanted, running):
            for _ in walk.step(self.graph, step, wanted, running):
                if len(seen) > node.turn:
                    step, clean, actual = seen[node.turn]
                    given = actual if inputs == RUNNING else clean
                    report = None if step.bodies or first_missing(clean) else self.checker.opened(step, given, clean)
                    if report is not None:
                        return report
                    raise UnsupportedError(f"{node} has no Report. {node.summary}", "node")
        raise UnsupportedError(f"{node} has no Report. {node.summary}", "node")


def _gravity(result: NodeResult) -> tuple[bool, bool, bool, float]:
    """A node in a loop is reported by its worst iteration."""
    return result.verdict == "wrong", not result.ok, result.verdict != "exact", result.error_in_graph or 0
