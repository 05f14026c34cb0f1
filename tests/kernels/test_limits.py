"""Sizes at which a dispatch, a loop or a binding runs out."""

import numpy as np
import pytest
from checking import assert_every_variant_right

import wgpulab as wl
from wgpulab.core import dtypes
from wgpulab.program import Dispatch, Tensor, write


def test_more_than_65535_workgroups_each_run_once(template, execute):
    y = Tensor.holding(np.zeros(65535 * 2 + 3, np.uint32))
    body = "let g = flat_group(thread); if thread.local == 0u && g < y_size() { y_set(g, y_get(g) + g); }"
    dispatch = Dispatch(template(body), y.size, {"y": write(y)})
    assert max(dispatch.grid) <= 65535
    np.testing.assert_array_equal(execute(dispatch, y), np.arange(y.size))


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "Hardmax shape=16776961x1 pattern=constant",
        "ArgMax shape=65537x3 axis=1 variant=workgroup dtype=uint8",
        "ArgMax shape=1x5000001 axis=1 pattern=ties select_last_index=1",
        "Softmax shape=1x1000003",
        "LogSoftmax shape=300001x2 axis=0 pattern=ramp",
        "ReduceSum shape=4194304 pattern=constant",
        "ReduceMean shape=300000x3 axes=0 pattern=constant dtype=float16",
        "ReduceProd shape=200000 pattern=ramp dtype=int64",
        "MatMul shape=1000003 pattern=constant",
        "MatMul shape=400001 pattern=subnormal",
        "MatMul 'shape=9x70001;70001x8' pattern=constant",
        "MatMul 'shape=8x70001;70001x8' pattern=extremes",
    ],
)
def test_many_rows_and_very_long_axes(line, adapter):
    report = wl.check(line, adapter=adapter)
    assert report.ok, report


@pytest.mark.parametrize(
    ("reduction", "dtype"), [("add", "f32"), ("add", "i8"), ("mul", "i16"), ("max", "f16"), ("none", "u8")]
)
def test_200000_updates_of_two_elements(reduction, dtype, adapter):
    data = np.ones(3, dtypes.parse(dtype).numpy)
    indices = (np.arange(200_000) % 5 == 0).astype(np.int64)
    updates = (np.arange(200_000) % 4 * 2 + 1).astype(data.dtype)
    assert_every_variant_right("ScatterElements", adapter, data, indices, updates, reduction=reduction)
    if dtype == "f32":
        got = wl.run("ScatterElements", data, indices, updates, reduction="add", adapter=adapter)
        assert got.tolist() == [640_001, 160_001, 1]


def test_runs_of_duplicates_on_each_side_of_a_fold(adapter):
    counts = [0, 1, 255, 256, 257, 383, 384, 511, 512, 513, 2, 1025]
    indices = np.random.default_rng(0).permutation(np.repeat(np.arange(12), counts))[:, None]
    updates = np.arange(len(indices) * 4, dtype=np.int64).reshape(-1, 4)
    assert_every_variant_right("ScatterND", adapter, np.zeros((12, 4), np.int64), indices, updates, reduction="add")


@pytest.mark.parametrize(
    "line",
    [
        "Hardmax shape=0x3",
        "Softmax shape=3x0",
        "LogSoftmax shape=2x0x4 axis=0",
        "ArgMax shape=3x0",
        "ReduceMax shape=0x0 axes=1",
        "ReduceSum shape=0x3x0x2 axes=0,2",
        "MatMul 'shape=0x3;3x4'",
        "MatMul 'shape=0x9x3;3x9'",
        "Einsum shape=0x3 'equation=ij->ji'",
        "Einsum shape=0x3 'equation=ij->j'",
        "ScatterND shape=0x4 reduction=add",
        "ScatterND 'shape=4x0;2x1'",
        "ScatterND 'shape=4x2;0x1' reduction=mul",
        "ScatterND 'shape=4x2;3x0' reduction=add",
        "ScatterElements shape=0x4 reduction=max",
    ],
)
def test_empty_tensors(line, adapter):
    assert_every_variant_right(line, adapter)
    assert wl.check(line, variant="naive", adapter=adapter).gpu.shape == wl.check(line, adapter=adapter).cpu.shape


def test_a_tensor_over_the_binding_limit_is_refused_and_never_run_on_the_cpu(adapter, plan_as):
    plan_as(largest_binding=4096)
    assert wl.check("Hardmax", shape=(1, 1024), adapter=adapter).ok
    with pytest.raises(wl.Error, match="needs a buffer of 4,100 bytes"):
        wl.run("Hardmax", np.zeros(1025, np.float32), adapter=adapter)


def test_new_sizes_reuse_the_pipeline(adapter, device):
    wl.check("ArgMin", shape=(5, 7), axis=1, adapter=adapter)
    compiled = device.compile.cache_info().misses
    wl.check("ArgMin", shape=(2, 9, 3), axis=-1, adapter=adapter)
    assert device.compile.cache_info().misses == compiled


@pytest.mark.parametrize("checks", ["0", "1"])
@pytest.mark.parametrize("index", [3, -4, 2**32, -(2**32), 2**32 + 1, 2**63 - 1, -(2**63)])
def test_an_index_out_of_range_is_caught_in_the_shader(index, checks, adapter, monkeypatch):
    monkeypatch.setenv("WGPULAB_SHADER_CHECKS", checks)
    data, indices = np.zeros(3, np.float32), np.int64([0, index, 99])
    for keywords in ({}, {"reduction": "add"}, {"reduction": "add", "variant": "atomic"}, {"variant": "naive"}):
        for function in (wl.run, wl.check):
            with pytest.raises(wl.Error, match=rf"indices\[1\] is {index}, out of range for axis 0"):
                function("ScatterElements", data, indices, data, adapter=adapter, **keywords)
        with pytest.raises(wl.Error, match=rf"indices\[1, 0\] is {index}, out of range"):
            wl.run("ScatterND", data, indices[:, None], data, adapter=adapter, **keywords)
