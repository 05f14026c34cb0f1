"""Other runtimes in the place of our kernels or reference. No test depends on another runtime's faults."""

import importlib.util
import os

import numpy as np
import pytest

import wgpulab as wl


def relu_by_maximum(x):
    return np.fmax(x, x.dtype.type(0))


def logsumexp_by_the_book(x, axes=None, keepdims=1):
    return np.log(np.exp(x).sum(axes, keepdims=bool(keepdims)))


def layernorm_by_moments(x, scale, bias=None):
    mean = x.mean(-1, keepdims=True)
    variance = (x * x).mean(-1, keepdims=True) - mean * mean
    return (x - mean) / np.sqrt(variance + np.float32(1e-5)) * scale + (0 if bias is None else bias)


def topk_from_the_lowest_float(x, k):
    order = np.argsort(-x, -1, kind="stable")[..., :k]
    values = np.take_along_axis(x, order, -1)
    return values, np.where(values == -np.inf, -1, order)


def sub_of_low_words(a, b):
    return (a.astype(np.int32) - b.astype(np.int32)).astype(np.int64)


def by_value(function):
    """The worker cannot import this module under xdist's name for it."""
    import cloudpickle

    cloudpickle.register_pickle_by_value(importlib.import_module(__name__))
    return function


@pytest.mark.parametrize("engine", ["ort-cpu", "onnx-reference"])
def test_a_named_engine_takes_the_place_of_our_kernels_or_of_our_reference(engine):
    report = wl.check("Softmax", engine=engine)
    assert report.ok and report.adapter is None and not report.wgsl and engine in repr(report)
    assert wl.check(str(report.case)).case == report.case
    judged = wl.check("Softmax", reference=engine)
    assert judged.ok and np.array_equal(judged.cpu, wl.check(judged.case, reference="wgpulab", engine=engine).gpu)


def test_a_backend_and_each_kind_of_function_are_engines():
    x = np.array([-1, 2], np.float32)
    for engine in (wl.backend, np.abs, lambda op, x: abs(x), lambda model, feeds: [abs(feeds["input_0"])]):
        assert wl.check("Abs", x, engine=engine).verdict == "exact"


@pytest.mark.parametrize(
    ("op", "dtype", "engine", "cause"),
    [
        ("Relu", "float32", relu_by_maximum, "NaN dropped"),
        ("ReduceLogSumExp", "float32", logsumexp_by_the_book, "intermediate overflow"),
        ("LayerNormalization", "float32", layernorm_by_moments, "cancellation"),
        ("TopK", "float32", topk_from_the_lowest_float, "placeholder index"),
        ("Sub", "int64", sub_of_low_words, "int64 cut to 32 bits"),
    ],
)
def test_a_sweep_finds_shrinks_and_explains_a_fault(op, dtype, engine, cause):
    found = wl.sweep(op, engine=by_value(engine), dtypes=[dtype], progress=False)
    position = next(at for at, cell in enumerate(found.cells) if cause in cell.causes)
    report = wl.check(found.case_of(position))
    small = wl.shrink(report)
    assert any(cause in each for each in small.causes) and small.case.inputs[0].size <= 4


def test_a_crash_is_a_result_and_the_next_run_works():
    report = wl.check("Abs", engine=lambda x: os.abort())
    assert report.verdict == "wrong" and "crashed" in report.summary and "crashed" in report._repr_html_()
    assert wl.check("Abs", engine=np.abs).ok


def test_a_missing_kernel_is_never_a_pass():
    def refuses(x):
        raise NotImplementedError

    found = wl.sweep("Abs", engine=refuses, dtypes=["float32"], shapes=["4"], patterns=["random"], progress=False)
    assert found.counts == {"no GPU kernel": 1} and not found.ok and "∅" in found._repr_html_()


def test_where_references_disagree_each_answer_is_shown():
    x = np.array([np.nan, 1], np.float32)
    report = wl.check("Relu", x, reference=by_value(relu_by_maximum))
    assert report.verdict == "wrong" and np.isnan(report.other_answers["wgpulab's reference"][0])
    assert "What the other references answer" in report._repr_html_()


@pytest.mark.skipif(not importlib.util.find_spec("onnxruntime_ep_webgpu"), reason="the plugin is not installed")
def test_onnx_runtimes_webgpu_provider_runs_on_the_gpu_or_says_that_it_cannot():
    report = wl.check("Add", engine="ort-webgpu")
    assert report.ok and report.adapter
    with pytest.raises(wl.Error, match="no GPU kernel"):
        wl.check("Add", dtype="float64", engine="ort-webgpu")
    with pytest.raises(wl.Error, match="Did you mean 'enableInt64'"):
        wl.check("Add", engine="ort-webgpu:enable_int64=1")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"engine": "ort-wegbpu"}, "Did you mean 'ort-webgpu'"),
        ({"engine": "ort-cpu", "variant": "naive"}, "cannot go with a variant"),
        ({"reference": 3}, "reference must be a name"),
    ],
)
def test_a_bad_engine_is_named(keywords, message):
    with pytest.raises(wl.Error, match=message):
        wl.check("Abs", **keywords)


def test_the_explorer_switches_engines():
    explorer = wl.Explorer("Abs")
    explorer._on_message(None, {"name": "engine", "value": "ort-cpu"}, None)
    assert (
        explorer.report.ran_on == "ort-cpu"
        and not explorer._state.panel["error"]
        and not explorer._state.panel["shaders"]
    )


def test_a_saved_test_does_not_swap_a_users_engine_for_our_kernel(tmp_path):
    with pytest.raises(wl.Error, match="cannot hold your_relu_by_maximum"):
        wl.save(wl.check("Relu", pattern="nan", engine=relu_by_maximum), tmp_path / "test_relu.py")


def test_a_shape_that_flushing_explains_is_permitted():
    x = np.float32([1e-40, 2, 0, -3])
    flushed = wl.check("NonZero", x, engine=lambda x: np.array(np.nonzero(abs(x) > 1e-30)))
    assert (flushed.verdict, flushed.causes, flushed.gpu.shape) == ("permitted", ["subnormals flushed"], (1, 2))
    signed = wl.check("NonZero", x, engine=lambda x: np.array(np.nonzero(x > 0)))
    assert (signed.verdict, signed.causes) == ("wrong", ["wrong shape"])
