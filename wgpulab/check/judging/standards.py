"""The standard that a case's results are held to: the library's bound, the error model, or the caller's own."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array, DType
from ...core.errors import Error, InputError
from ...numerics import bits, bounds, verdicts
from ...numerics.accuracy import Driver
from ...numerics.bounds import Expected
from ...numerics.error_model import ErrorModel
from ...numerics.verdicts import Comparison, Verdict
from ...program.job import Job, Output
from ...simulator.sanitizer.reruns import is_wrong_as_written
from ..case import Case
from .faults import KnownFaults
from .leeway import ShaderDraws

_FEWEST_TO_PICK_FROM = 2**16


def _quietly(function: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
    """Overflow and NaN are results here, so NumPy must not warn of them."""
    return np.errstate(all="ignore")(partial(function, *arguments))


def model_of(expected: Expected, precision: DType | None = None) -> ErrorModel | None:
    """Give the error model of an output, unless it has no formula, its tolerance is stated, or it is tiny floats."""
    dtype = dtypes.of(expected.value)
    if expected.formula is None or expected.is_stated or not expected.value.size or (dtype.is_float and dtype.is_small):
        return None
    choices = [dtype if dtype.is_float else dtypes.FLOAT32, *([precision] if precision else [])]
    return ErrorModel(expected.formula, expected.value, min(choices, key=lambda each: each.fraction_bits))


def is_honest(
    model: ErrorModel, tight: Expected, got: Array, judge_few: Callable[[Array], bool] | None = None
) -> tuple[Array, float]:
    """Say where a result meets the ordinary bound, and what share of the model's budget it uses.

    `judge_few` may settle it from the elements that are in doubt.
    """
    is_tight = cache(partial(tight.agrees_with, got))
    if model.formula.is_fixed and is_tight().all():
        return is_tight(), 0
    if judge_few and judge_few(~(is_tight() if model.formula.is_fixed else model.is_plainly_right(got))):
        return np.ones(got.shape, bool), 0
    inside, used = model.judge(got, is_tight)
    if inside.all():
        return inside, used
    # Only the op's own rules know of infinities and NaN, and an elementwise op's own bound is never the looser one.
    has_no_error = ~np.isfinite(got.astype(model.want.dtype) - model.want)
    return inside | (is_tight() & (has_no_error | model.formula.is_fixed)), used


def ordinary(expected: Expected, precision: DType | None) -> Expected:
    """Give an answer that belongs to no case the ordinary bound."""
    if (model := model_of(expected, precision)) is None:
        return expected
    return replace(expected, accepts=_quietly(lambda got: is_honest(model, expected, got)[0]))


class Standard:
    """`answer` is the reference's. Every judgement of the case's values goes through `compare`."""

    def __init__(self, case: Case, answer: Sequence[Expected]) -> None:
        self.case, self._criterion = case, case.criterion
        precision = self._criterion.narrowed_dtype
        if (
            precision is None
            and not any(dtypes.of(each.value).is_float for each in answer)
            and case.node.dtype.is_float
        ):
            precision = case.node.dtype
        # Another reference's answer is measured as a result is, from ours.
        self.models = [None if each.is_stated else model_of(each.own or each, precision) for each in answer]
        self.expected = [self._held(output, each) for output, each in enumerate(answer)]

    @classmethod
    def of_cpu(cls, case: Case) -> "Standard":
        return cls(case, case.cpu_answer)

    def __reduce__(self) -> tuple[Any, ...]:
        return Standard.of_cpu, (self.case,)  # Its bounds are code, which cannot be pickled.

    def _held(self, output: int, given: Expected) -> Expected:
        if tolerances := self._criterion.tolerances:
            dtype = dtypes.of(given.value)
            holds_indices = not dtype.is_float and dtype.bits >= 32 and dtype != self.case.node.dtype
            return given if holds_indices else bounds.stated(given, given.value, **tolerances)
        ours = given.own or given
        if model := self.models[output]:
            ours = self._modelled(output, model, ours)
        elif self._criterion.precision and not given.is_stated:
            ours = replace(ours, accepts=_quietly(self._agrees_when_narrowed, output, ours))
        return replace(bounds.rebased(ours, given.value), has_freedoms=given.has_freedoms) if given.own else ours

    def _modelled(self, output: int, model: ErrorModel, tight: Expected) -> Expected:
        is_hardened = self.case.subject.is_hardened and not self._criterion.precision
        is_tight = self._criterion.is_tight(is_hardened)

        def accepts(got: Array) -> Array:
            may_be_map = (model.formula.is_fixed or model.formula.is_users) and model.dtype.is_float
            is_large = may_be_map and got.size >= _FEWEST_TO_PICK_FROM and not model.leeway
            inside, used = is_honest(model, tight, got, partial(self._pass_alone, output, got) if is_large else None)
            if used and inside.all() and self.faults(output, got).hide_in(used):
                ratios = np.abs(bits.widen(got) - model.want) / model.estimate.budget
                inside = ~(ratios >= np.nanmean(ratios))
            return np.asarray(inside & tight.agrees_with(got) if is_tight else inside)

        if not model.dtype.is_float:
            return tight if is_tight else replace(tight, accepts=_quietly(accepts), as_numbers=model.allowance)
        freedoms = {name: _quietly(test, output) for name, test in self._freedoms()}
        held = replace(tight, freedoms=freedoms, measure=_quietly(model.size), tight=tight)
        if (is_tight and is_hardened) or (tight.accepts is None and model.precision == model.dtype):
            return held
        return replace(held, accepts=_quietly(accepts), as_numbers=None if is_tight else _quietly(model.allowance))

    def _pass_alone(self, output: int, got: Array, in_doubt: Array) -> bool:
        """Say whether the formula treats each element alone, and those in doubt pass as a small case of their own."""
        whole, count = self.models[output], np.count_nonzero(in_doubt)
        assert whole
        if not count or any(x.size > 1 and x.shape != got.shape[got.ndim - x.ndim :] for x in self.case.inputs):
            return not count
        if count > got.size // 2:
            return False
        inputs = [np.broadcast_to(x, got.shape)[in_doubt] if x.size > 1 else x for x in self.case.inputs]
        try:
            tight = self.case.on(inputs).cpu_answer[output]
        except (Error, IndexError):
            return False
        if tight.value.shape != (count,) or not (model := model_of(tight, whole.precision)):
            return False
        model.whole = whole
        is_alike = tight.value.dtype == got.dtype and bits.same_bits(tight.value, whole.value[in_doubt]).all()
        return bool(is_alike and model.is_elementwise and is_honest(model, tight, got[in_doubt])[0].all())

    def _agrees_when_narrowed(self, output: int, ours: Expected, got: Array) -> Array:
        """An op that rounds nothing may still be given narrowed operands."""
        dtype = self._criterion.narrowed_dtype
        assert dtype
        inputs = [bits.through(dtype, x) if dtypes.of(x).is_float else x for x in self.case.inputs]
        narrowed = self.case.on(inputs).cpu_answer[output]
        fits = narrowed.value.shape == got.shape
        return ours.agrees_with(got) | (fits and narrowed.agrees_with(got) & np.isfinite(got))

    def faults(self, output: int, got: Array) -> KnownFaults:
        model = self.models[output]
        assert model
        return KnownFaults(self.case, output, model, got)

    def _freedoms(self) -> Iterator[tuple[str, Callable[[int, Array], Array]]]:
        yield verdicts.ROUNDING, lambda output, got: self.faults(output, got).rounded_the_other_way()
        yield verdicts.BUILT_IN, partial(self._on_driver, Driver.POOR_BUILT_INS)
        yield verdicts.WIDE_ANGLE, partial(self._on_driver, Driver.ANY_SINE)
        yield verdicts.UNDEFINED, self._undefined

    def _on_driver(self, driver: Driver, output: int, got: Array) -> Array:
        model = self.models[output]
        assert model
        return model.permits(driver, got)

    def _undefined(self, output: int, got: Array) -> Array:
        """WGSL lets a built-in give anything where finite inputs make a NaN, as in log(-1)."""
        model, floats = self.models[output], [np.isfinite(x) for x in self.case.inputs if dtypes.of(x).is_float]
        assert model
        if model.formula.is_fixed and all(x.size <= model.want.size for x in floats):
            are_finite = np.all(np.broadcast_arrays(*floats), axis=0) & (self.case.declaration.bound != "exact")
        else:
            are_finite = all(x.size and x.all() for x in floats)
        return np.asarray(np.isnan(model.want) & are_finite)

    @cached_property
    def _flushed(self) -> "Standard | None":
        """This is the standard on inputs whose subnormals are zeros, if there are any."""
        if any(bits.is_subnormal(x).any() for x in self.case.inputs):
            with suppress(InputError):  # A step of subnormal size may not become zero.
                flushed = self.case.on([bits.flush(x) for x in self.case.inputs])
                return Standard.of_cpu(flushed)
        return None

    def compare(self, results: Sequence[tuple[Output, Array | None]]) -> list[Comparison]:
        """Judge each output. It comes with the poison that it started as, if any."""
        comparisons = [
            verdicts.compare(
                output.array,
                self.expected[at],
                on_flushed_inputs=partial(self._flushed_output, at),
                poison=poison,
                overrun_bytes=output.overrun_bytes,
            )
            for at, (output, poison) in enumerate(results)
        ]
        accept, is_right = self._criterion.accept, all(each.verdict <= Verdict.CLOSE for each in comparisons)
        if accept and not is_right and all(each.is_whole for each in comparisons):
            is_admitted, remark = accept.asks([each.got for each in comparisons], self.case.inputs)
            return [each.admitted() if is_admitted else replace(each, remark=remark) for each in comparisons]
        return comparisons

    def _flushed_output(self, output: int) -> Expected | None:
        return self._flushed.expected[output] if self._flushed else None

    def is_met_by(self, outputs: Sequence[Array], computed: Sequence[Array] | None = None) -> bool:
        """Judge the simulator's outputs. After a sample of workgroups, only the `computed` elements count."""
        if [each.shape for each in outputs] != [each.value.shape for each in self.expected]:
            return False
        if computed is not None:
            if self._criterion.accept:
                return True  # Only a whole result can be put to it.
            outputs = [np.where(at, got, x.value) for at, got, x in zip(computed, outputs, self.expected, strict=True)]
        if all(each.agrees_with(got).all() for got, each in zip(outputs, self.expected, strict=True)):
            return True
        return bool(self._criterion.accept and self._criterion.accept.asks(outputs, self.case.inputs)[0])

    def learn_from(self, job: Job, comparisons: Sequence[Comparison]) -> bool:
        """Give the models what the shader shows and a user's function cannot. Say whether there was anything."""
        draws, has_learnt = ShaderDraws(job), False
        for output, (model, each) in enumerate(zip(self.models, comparisons, strict=True)):
            if model and model.formula.is_users and each.verdict > Verdict.CLOSE and each.is_whole:
                with np.errstate(all="ignore"):
                    model.leeway = draws.leeway(output, model, each.got, each.verdicts > Verdict.CLOSE.value)
                has_learnt |= model.leeway is not None
        return has_learnt

    def rule_out_the_driver(self, job: Job, comparisons: Sequence[Comparison]) -> bool:
        """Stop blaming built-ins, if the shader is wrong with the simulator's exact ones too. Say whether it is."""
        blamed = any(verdicts.BUILT_IN in each.freedoms for each in comparisons)
        if not (blamed and is_wrong_as_written(job, self.is_met_by)):
            return False
        self.expected = [replace(each, freedoms={}) for each in self.expected]
        return True

    def tolerances(self) -> dict[str, float]:
        """Give one `rtol` and one `atol` for a test file: the case's own, or what little but an honest result meets."""
        if stated := self._criterion.tolerances:
            dtype = self.case.node.dtype
            steps = stated.get("ulps", 0) * 2.0**-dtype.fraction_bits * dtype.is_float
            return {"rtol": max(stated.get("rtol", 0.0), steps), "atol": stated.get("atol", 0.0)}
        with np.errstate(all="ignore"):
            pairs = zip(self.models, self.expected, strict=True)
            errors = [(model.largest_errors(), np.abs(model.want)) for model, each in pairs if model and each.accepts]
            ratios = [x[np.isfinite(x)] for x in (error / size for error, size in errors)]
            rtol = max((min(float(np.median(x)), 1 / 16) for x in ratios if x.size), default=0.0)
            beyond = [error - rtol * size for error, size in errors]
        atol = max((float(x.max(initial=0, where=np.isfinite(x))) for x in beyond), default=0.0)
        return {"rtol": rtol, "atol": atol}
