"""Checks each node of a graph twice: alone on the reference's inputs, and on what the running graph gives it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..check.case import Case
from ..check.checking import check_case
from ..check.results.report import Report
from ..check.roles import Reference, Subject
from ..core import dtypes
from ..core.dtypes import Array
from ..core.errors import Error, NoKernelError
from ..debug.sweep_results import ERROR, NO_KERNEL
from ..numerics import bits
from ..runtime.executor import Adapter
from . import halving
from .graph import Graph, Step, freeing
from .results import ModelReport, NodeResult
from .variants import Variants


@dataclass(frozen=True)
class ModelCheck:
    graph: Graph
    feeds: Mapping[str, Array]
    variants: Variants
    subject: Subject  # of the nodes that have no variant
    reference: Reference
    float16: bool
    adapter: Adapter

    def start(self) -> ModelReport:
        ran_on = self.subject.ran_on(self.adapter) + (", in float16" if (self.float16) else "")
        return ModelReport(len(self.graph.steps), self._results(), self._recheck, ran_on)

    def _results(self) -> Iterator[NodeResult]:
        wanted, running = dict(self.feeds), dict(self.feeds)
        for step in freeing(self.graph.steps, (), wanted, running):
            with step.blamed():
                clean = self.graph.arguments(step, wanted)
                actual = [running.get(name, constant) for name, constant in zip(step.inputs, clean, strict=True)]
                result, want, got = self._check(step, clean, actual)
                wanted.update(step.named(want))
                running.update(step.named(got))
            yield result

    def _check(
        self, step: Step, clean: Sequence[Any], actual: Sequence[Any]
    ) -> tuple[NodeResult, list[Array], list[Array]]:
        """The node's result, the reference's outputs, and the running graph's."""
        report, want, error_alone, error_in_graph = None, None, None, None
        try:
            report = check_case(self._tested(step, clean, clean), self.adapter)
            verdict, summary, causes = report.verdict, report.summary, "; ".join(report.find_causes(rerun=False))
            error_alone = max(relative_error(each.got, each.want) for each in report.comparisons)
            want = None if self.float16 else [each.want for each in report.comparisons]
        except Error as error:
            verdict, summary, causes = NO_KERNEL if isinstance(error, NoKernelError) else ERROR, str(error), ""
        want = want or self._by_reference(step, clean)
        try:
            case = self._tested(step, actual, clean)
            if report is None:  # as a runtime's fall-back to the CPU would
                got = [each.value for each in case.cpu_answer]
            else:
                got = [output.array for output in case.launch(self.adapter).run()]
                error_in_graph = max(map(relative_error, got, want))
        except Error as error:
            # What went wrong earlier has made this node's inputs invalid. The graph goes on from the reference's.
            got, error_in_graph = want, float("inf")
            summary += f" In the running graph it failed: {error}"
        makes = _makes(got, want, actual, clean)
        too = bool(makes) and all(map(_same_specials, got, want))
        facts = (step.index, step.name, step.op, got[0].dtype.name, want[0].shape)
        too_large = halving.overflowing_input(step, clean) if makes and self.float16 else ""
        errors = error_alone, error_in_graph
        return NodeResult(*facts, verdict, summary, causes, *errors, makes, too, too_large), want, got

    def _by_reference(self, step: Step, arguments: Sequence[Any]) -> list[Array]:
        case = step.case(arguments, reference=self.reference)
        return [each.value for each in case.expected(self.adapter)]

    def _tested(self, step: Step, arguments: Sequence[Any], clean: Sequence[Any]) -> Case:
        subject = self.variants.of(step)
        if self.float16:
            step, arguments = halving.halved_step(step), halving.halved_arguments(step, arguments, clean)
        return step.case(arguments, subject, self.reference)

    def _recheck(self, index: int) -> Report:
        step, values = next(each for each in self.graph.steps if each.index == index), dict(self.feeds)
        for earlier in freeing(self.graph.leading_to(step.inputs), step.inputs, values):
            values.update(earlier.named(self._by_reference(earlier, self.graph.arguments(earlier, values))))
        arguments = self.graph.arguments(step, values)
        return check_case(self._tested(step, arguments, arguments), self.adapter)


def relative_error(got: Array, want: Array) -> float:
    """The largest difference over the largest finite magnitude that is wanted. NaN or infinity out of place is inf."""
    if not _same_specials(got, want):
        return float("inf")
    got, want = (bits.widen(x) if dtypes.of(x).is_float else x.astype(np.float64) for x in (got, want))
    finite = np.isfinite(want)
    with np.errstate(all="ignore"):
        difference = np.abs(got - want).max(initial=0, where=finite)
        return float(difference / (np.abs(want).max(initial=0, where=finite) or 1))


def _specials(x: Array | None) -> tuple[bool, bool]:
    """Whether it holds a NaN, and an infinity."""
    if x is None or not dtypes.of(x).is_float or np.isfinite(x).all():
        return False, False
    return bool(bits.is_nan(x).any()), bool(np.isinf(x).any())


def _same_specials(got: Array | None, want: Array | None) -> bool:
    if got is None or want is None or got.shape != want.shape:
        return got is want
    if not any((*_specials(got), *_specials(want))):
        return True
    got, want = (np.where(np.isfinite(x), 0, bits.widen(x)) for x in (got, want))
    return np.array_equal(got, want, equal_nan=True)


def _makes(got: Sequence[Array], want: Sequence[Array], actual: Sequence[Any], clean: Sequence[Any]) -> str:
    has_nan, has_infinity = np.any(list(map(_specials, got)), axis=0)
    if not (has_nan or has_infinity) or not all(map(_same_specials, actual, clean)):
        return ""  # an earlier node is to blame
    took_nan, took_infinity = np.any(list(map(_specials, actual)), axis=0)
    # One among the inputs, as in a mask, does not excuse another where the reference has none.
    is_new = not took_nan and (has_nan or not took_infinity)
    return ("NaN" if has_nan else "infinity") if is_new or not all(map(_same_specials, got, want)) else ""
