"""ONNX's own node cases, through wl.backend."""

import functools
import unittest
import warnings

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator

import wgpulab as wl
from wgpulab import backend
from wgpulab.core import dtypes
from wgpulab.models.graph import Graph

PASSING, PASSING_WITHOUT_FLOAT64 = 2094, 1997
# Their expected values hold the evaluator's own rounding errors, which are larger than their tolerances.
BAKED_IN_ROUNDING = {"test_dft_inverse", "test_dft_inverse_opset19", "test_attention_4d_causal_fp16_expanded"}


@functools.cache
def node_cases():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def mismatch(case, run):
    """What is wrong with the results that `run` gives for the case's inputs, if anything."""
    for inputs, outputs in case.data_sets:
        for got, want in zip(run(list(inputs)), map(as_array, outputs), strict=True):
            if (got.dtype, got.shape) != (want.dtype, want.shape):
                return f"got {got.dtype} {got.shape}, not {want.dtype} {want.shape}"
            limits = {"rtol": case.rtol, "atol": case.atol} if dtypes.of(want).is_float else {}
            if want.dtype.name == "bfloat16":
                limits["rtol"] = max(case.rtol, 2**-6)  # as ONNX's own runner has it
            if not (report := wl.diff(got, want, **limits)):
                return repr(report)
    return None


def outcome(case, adapter):
    """None if the case passes, else the refusal or what is wrong."""
    try:
        return mismatch(case, backend.prepare(case.model, adapter=adapter).run)
    except unittest.SkipTest as refusal:
        return refusal


def fails_on_onnxs_evaluator(case):
    evaluator = ReferenceEvaluator(case.model)
    names = evaluator.input_names
    with np.errstate(all="ignore"):
        return mismatch(case, lambda xs: evaluator.run(None, dict(zip(names, map(as_array, xs), strict=True))))


@pytest.mark.slow
def test_the_cases_pass_and_none_is_wrong(adapter):
    outcomes = [(case, outcome(case, adapter)) for case in node_cases()]
    wrong = {case.name: text for case, text in outcomes if isinstance(text, str) and not fails_on_onnxs_evaluator(case)}
    assert wrong.keys() <= BAKED_IN_ROUNDING, wrong
    passed = sum(result is None for _, result in outcomes)
    for_float64 = sum("needs float64 arithmetic" in str(result) for _, result in outcomes)
    assert passed >= (PASSING if adapter.capabilities.float64 else PASSING_WITHOUT_FLOAT64), (passed, for_float64)


@pytest.mark.parametrize("name", sorted(BAKED_IN_ROUNDING))
def test_a_case_with_rounding_baked_in_fails_in_exact_arithmetic_too(name, adapter):
    case = next(each for each in node_cases() if each.name == name)
    graph = Graph(case.model)

    def correctly_rounded(inputs):
        values = dict(zip(graph.input_names, map(as_array, inputs), strict=True))
        for step in graph.steps:
            expected = step.case(graph.arguments(step, values)).cpu_answer
            values |= step.named([each.value for each in expected])
        return [values[output] for output in graph.output_names]

    assert mismatch(case, correctly_rounded)
    assert wl.check_model(case.model, list(case.data_sets[0][0]), adapter=adapter).ok


def test_the_float16_attention_case_expects_a_softmax_that_rounds_at_each_step():
    case = next(each for each in node_cases() if each.name == "test_attention_4d_causal_fp16_expanded")
    check = functools.partial(wl.check_model, case.model, list(case.data_sets[0][0]), engine="onnx-reference")
    assert check(progress=False).ok
    assert [node.op for node in check(bound="library", progress=False).nodes if not node.ok] == ["Softmax"]
