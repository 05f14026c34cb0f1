"""One node of a model: its verdict, and its values on both sides."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..check.case import Case
from ..check.checking import check_case, compared
from ..check.judging.criterion import Criterion
from ..check.judging.standards import ordinary
from ..check.results.report import Report
from ..check.roles import Reference, Subject
from ..core.dtypes import Array
from ..core.errors import Error, NoKernelError, RunFailedError, UnsupportedError
from ..debug.sweep_results import ERROR, NO_KERNEL
from ..engines import Engine
from ..numerics import bounds, verdicts
from ..numerics.bounds import Expected
from ..numerics.tracing import Arithmetic, Formula
from ..runtime.executor import Adapter
from . import drift, foreign, halving
from .graph import Step
from .results import NOT_CHECKED, NodeResult
from .variants import Variants
from .walking import Missing, Pair, first_missing


@contextmanager
def _contained() -> Iterator[None]:
    """Whatever goes wrong in one node, such as a lack of memory, is that node's error and not the whole check's."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise Error(f"It failed with {type(error).__name__}: {error}") from error


@dataclass(frozen=True)
class NodeChecker:
    variants: Variants
    subject: Subject  # of the nodes that have no variant
    reference: Reference
    engines: tuple[Engine, Engine] | None  # the subject's and the reference's, if both are other runtimes
    criterion: Criterion
    float16: bool
    adapter: Adapter

    @property
    def ran_on(self) -> str:
        return self.subject.ran_on(self.adapter) + (", in float16" if self.float16 else "")

    @staticmethod
    def starved(step: Step, missing: Missing) -> NodeResult:
        summary = f"It depends on {missing.node}, which could not run."
        return NodeResult(step.index, step.name, step.op, "", (), NOT_CHECKED, summary)

    def check(
        self, step: Step, clean: Sequence[Any], actual: Sequence[Any], keep: Callable[[Report], None]
    ) -> tuple[NodeResult, Pair]:
        """Give the node's result, with the reference's outputs and the running graph's. `keep` gets its Report."""
        if missing := first_missing(clean):
            return self.starved(step, missing), _absent(step, missing)
        result, report = NodeResult(step.index, step.name, step.op, "", (), ERROR, ""), None
        try:
            keep(report := self.report(step, clean, clean))
            result = _judged(result, report)
        except Error as error:
            report = None
            result = replace(
                result, verdict=NO_KERNEL if isinstance(error, NoKernelError) else ERROR, summary=str(error)
            )
        try:
            if report is None or self.float16:
                want = self._wanted(step, clean)
            else:
                want = [each.want for each in report.comparisons]
            step.named(want)
        except Error as error:
            return self._check_foreign(step, clean, actual, error, keep)
        try:
            got = self._running(step, actual, clean, on_cpu=report is None)
            result = replace(result, error_in_graph=None if report is None else drift.largest_error(got, want))
        except Error as error:
            # What went wrong earlier has made this node's inputs invalid. The graph goes on from the reference's.
            summary = f"{result.summary} In the running graph it failed: {error}"
            got, result = want, replace(result, summary=summary, error_in_graph=float("inf"))
        return self._described(result, step, clean, actual, want, got), (want, got)

    def values(self, step: Step, clean: Sequence[Any], actual: Sequence[Any] | None) -> Pair:
        """Give both sides' outputs without a verdict. If `actual` is None, both get the reference's inputs."""
        if missing := first_missing(clean):
            return _absent(step, missing)
        try:
            step.named(want := self._wanted(step, clean))
        except Error as error:
            return self._check_foreign(step, clean, actual or clean, error, lambda report: None)[1]
        for on_cpu in () if actual is None else (False, True):
            with suppress(Error):
                return want, self._running(step, actual or (), clean, on_cpu)
        return want, want

    def opened(self, step: Step, arguments: Sequence[Any], clean: Sequence[Any]) -> Report | None:
        """Give the node's Report on these arguments, which may be that of two other runtimes."""
        try:
            return self.report(step, arguments, clean)
        except Error as error:
            reports = list[Report]()
            self._check_foreign(step, arguments, arguments, error, reports.append)
            if not (reports or step.refusal):
                raise
            return next(iter(reports), None)

    @_contained()
    def report(self, step: Step, arguments: Sequence[Any], clean: Sequence[Any]) -> Report:
        return check_case(self._tested(step, arguments, clean), self.adapter)

    @_contained()
    def _wanted(self, step: Step, arguments: Sequence[Any]) -> list[Array]:
        return [each.value for each in step.case(arguments, reference=self.reference).expected(self.adapter)]

    @_contained()
    def _running(self, step: Step, actual: Sequence[Any], clean: Sequence[Any], on_cpu: bool) -> list[Array]:
        case = self._tested(step, actual, clean)
        if on_cpu:  # as a runtime's fall-back would
            return [each.value for each in case.cpu_answer]
        return [output.array for output in case.launch(self.adapter).run()]

    def _tested(self, step: Step, arguments: Sequence[Any], clean: Sequence[Any]) -> Case:
        subject = self.variants.of(step)
        if self.float16 and not step.refusal:
            step, arguments = halving.halved_step(step), halving.halved_arguments(step, arguments, clean)
        return step.case(arguments, subject, self.reference, **self.criterion.keywords())

    def _check_foreign(
        self, step: Step, clean: Sequence[Any], actual: Sequence[Any], refusal: Error, keep: Callable[[Report], None]
    ) -> tuple[NodeResult, Pair]:
        """Check a node that our reference cannot compute, by holding two other runtimes against each other."""
        result = NodeResult(step.index, step.name, step.op, "", (), NOT_CHECKED, str(refusal))
        engine, want = None, list[Any]()
        if self.engines and not foreign.is_random(step):
            with suppress(Error):
                want, engine = foreign.outputs(self.engines[1], step, clean, self.adapter), self.engines[1]
                result, engine = self._between_engines(step, clean, want, result, keep)
        if engine is None:
            try:
                engine, want = foreign.stand_in(step, clean, self.adapter)
            except Error as error:
                verdict = NOT_CHECKED if isinstance(refusal, UnsupportedError) else ERROR
                failed = replace(result, verdict=verdict, summary=f"{refusal} {error}", stops=True)
                return failed, _absent(step, Missing(step.name))
            result = replace(result, summary=f"{refusal} Its values come from {engine}.{self._advice(step)}")
        got = want
        with suppress(Error):
            # A converter leaves an op that it does not know in float32.
            given = [a.astype(b.dtype) if drift.is_tensor(b) else a for a, b in zip(actual, clean, strict=True)]
            got = foreign.outputs(engine, step, given, self.adapter)
        result = replace(result, error_in_graph=drift.largest_error(got, want))
        return self._described(result, step, clean, actual, want, got), (want, got)

    def _advice(self, step: Step) -> str:
        """Say how to get a verdict on a node that only two other runtimes can judge."""
        if self.engines or foreign.is_random(step):
            return ""
        if self.subject.keyword == "engine":
            return f' To judge it, add reference="{foreign.STAND_INS[0]}".'
        return " To judge another runtime's kernel for it, give both engine= and reference=."

    def _between_engines(
        self, step: Step, clean: Sequence[Any], want: Sequence[Any], result: NodeResult, keep: Callable[[Report], None]
    ) -> tuple[NodeResult, Engine]:
        """The verdict, and the engine that the running graph goes on with."""
        assert self.engines
        tested, trusted = self.engines
        try:
            got = foreign.outputs(tested, step, clean, self.adapter)
        except RunFailedError as error:
            return replace(result, verdict="wrong", summary=str(error), causes="the engine failed"), trusted
        except UnsupportedError as error:
            return replace(result, verdict=NO_KERNEL, summary=str(error)), trusted
        pairs = [(a, b) for a, b in zip(got, want, strict=True) if drift.is_tensor(b)]
        others = [(a, b) for a, b in zip(got, want, strict=True) if not drift.is_tensor(b)]
        if not all(drift.is_tensor(a) and a.dtype == b.dtype for a, b in pairs) or not all(map(_equal, others)):
            summary = f"{tested} and {trusted} give outputs of other types, or other strings or sequences."
            return replace(result, verdict="wrong", summary=summary, causes="unexplained"), trusted
        if not pairs:
            return replace(result, verdict="exact", summary=f"It matches {trusted}."), tested
        expected = [self._expected(trusted, step, clean, at, b) for at, b in enumerate(want) if drift.is_tensor(b)]
        comparisons = [verdicts.compare(a, each) for (a, _), each in zip(pairs, expected, strict=True)]
        keep(report := compared(comparisons, compared_with=trusted.name))
        return _judged(result, report), tested

    def _expected(self, engine: Engine, step: Step, clean: Sequence[Any], output: int, want: Array) -> Expected:
        """The trusted engine is the error model's formula, as a user's function whose steps are hidden would be."""
        if self.criterion.tolerances:
            return bounds.tolerating(want, **self.criterion.tolerances)

        def formula(arithmetic: Arithmetic) -> Any:
            loaded = [np.asarray(arithmetic.load(x), x.dtype) if drift.is_tensor(x) else x for x in clean]
            return foreign.outputs(engine, step, loaded, self.adapter)[output]

        return ordinary(Expected(want, formula=Formula(formula, is_users=True)), self.criterion.narrowed_dtype)

    def _described(
        self,
        result: NodeResult,
        step: Step,
        clean: Sequence[Any],
        actual: Sequence[Any],
        want: Sequence[Any],
        got: Sequence[Any],
    ) -> NodeResult:
        makes, is_halved = drift.makes(got, want, actual, clean), self.float16 and not step.refusal
        return replace(
            result,
            dtype=got[0].dtype.name if drift.is_tensor(got[0]) else "",
            shape=want[0].shape if drift.is_tensor(want[0]) else (),
            makes=makes,
            reference_makes_it_too=bool(makes) and all(map(drift.same_specials, got, want)),
            overflowing_input=halving.overflowing_input(step, clean) if makes and is_halved else "",
            underflows=is_halved and any(map(drift.underflows, got, want)),
        )


@_contained()
def _judged(result: NodeResult, report: Report) -> NodeResult:
    return replace(
        result,
        verdict=report.verdict,
        summary=report.summary,
        causes="; ".join(report.causes),
        error_alone=max(drift.relative_error(each.got, each.want) for each in report.comparisons),
    )


def _absent(step: Step, missing: Missing) -> Pair:
    return ([missing] * len(step.outputs),) * 2


def _equal(pair: tuple[Any, Any]) -> bool:
    got, want = pair
    if isinstance(got, list) and isinstance(want, list):
        return len(got) == len(want) and all(map(np.array_equal, got, want))
    return np.array_equal(got, want)
