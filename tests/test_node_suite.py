"""ONNX's own node cases, through wl.backend."""

import functools
import unittest
import warnings

import numpy as np
from onnx import TensorProto, numpy_helper

import wgpulab as wl
from wgpulab import backend


@functools.cache
def node_cases():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def outcome(case, adapter):
    """None if the case passes, else the refusal or what is wrong."""
    for inputs, outputs in case.data_sets:
        try:
            results = backend.prepare(case.model, adapter=adapter).run(list(inputs))
        except unittest.SkipTest as refusal:
            return refusal
        for got, want in zip(results, map(as_array, outputs), strict=True):
            if (got.dtype, got.shape) != (want.dtype, want.shape):
                return f"got {got.dtype} {got.shape}, not {want.dtype} {want.shape}"
            limits = {"rtol": case.rtol, "atol": case.atol} if want.dtype.kind not in "iub" else {}
            if want.dtype.name == "bfloat16":
                limits["rtol"] = max(case.rtol, 2**-6)  # as ONNX's own runner has it
            if not (report := wl.diff(got, want, **limits)):
                return repr(report)
    return None


def test_no_case_is_wrong(adapter):
    outcomes = {case.name: outcome(case, adapter) for case in node_cases()}
    assert {name: text for name, text in outcomes.items() if isinstance(text, str)} == {}
