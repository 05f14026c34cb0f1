"""The plans that only a real GPU gets, run on whatever adapter there is."""

import itertools

import numpy as np
import pytest
from checking import assert_right, patterns_for

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.program import Capabilities
from wgpulab.runtime import width
from wgpulab.runtime.halves import converts_halves_exactly


@pytest.fixture(autouse=True)
def planned_for_a_gpu(plan_as):
    plan_as(software=False)


@pytest.mark.slow
@pytest.mark.parametrize("checks", ["0", "1"])
@pytest.mark.parametrize(
    "line",
    [
        "Softmax shape=70x40 pattern=specials",
        "Softmax shape=3x40001 pattern=large",
        "Hardmax shape=9x77 pattern=specials dtype=float16",
        "Hardmax shape=2100x12 axis=0 pattern=ties",
        "ArgMin shape=2x33000 axis=1 pattern=ties dtype=int8",
        "ReduceSum shape=5x300x3x700 axes=1,3",
        "MatMul 'shape=70x300;300x68' dtype=float16",
        "MatMul 'shape=1x700;700x33' pattern=extremes",
        "Einsum 'shape=32x131x20;32x129x20' 'equation=bqd,bkd->bqk'",
        "MatMul 'shape=515x9;9x513' dtype=bfloat16 pattern=large",
        "MatMul 'shape=132x125x9;132x9x125'",
        "Einsum 'shape=32x21x132;32x21x132' 'equation=bdq,bdk->bqk'",
        "ScatterND shape=9x3 reduction=add pattern=duplicate_indices dtype=float16",
        "ScatterElements shape=9x3 reduction=max pattern=duplicate_indices dtype=int8",
    ],
)
def test_they_are_right_with_and_without_runtime_checks(line, checks, adapter, monkeypatch):
    monkeypatch.setenv("WGPULAB_SHADER_CHECKS", checks)
    assert_right(make_case(line, [], {}), adapter)


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "ArgMax shape=70x129 axis=1 dtype=float64",
        "ArgMax shape=70x18 axis=1",
        "ArgMin shape=3x40001 axis=1 dtype=int64",
        "ArgMin shape=70x129 axis=1 dtype=float16 select_last_index=1",
        "Attention 'shape=1x2x70x8;1x2x70x8;1x2x70x8;70x70' variant=steps",
        "Attention shape=2x2x37x8 is_causal=1 variant=steps",
        "Conv 'shape=2x5x17x19;21x5x3x3'",
        "Conv 'shape=2x3x19x6;6x1x5x2' group=3 pads=3,0,2,1 dilations=2,1 variant=depthwise:rows=8",
        "Conv 'shape=2x3x19;3x1x4' group=3 pads=3,0 strides=2 dtype=float16",
        "DFT shape=37x120x2 inverse=1",
        "DFT shape=3x77x5x2 axis=1 dtype=bfloat16",
        "DFT shape=3x1024x1 onesided=1 dtype=float16",
        "STFT 'shape=2x1000x1;400' frame_step=160",
        "CumSum shape=2100x40 axis=1",
        "Einsum 'shape=32x131x21;32x129x21' 'equation=bqd,bkd->bqk'",
        "Gelu shape=130x130",
        "Gelu shape=130x130 dtype=float64",
        "Hardmax shape=2100x13 axis=0",
        "Hardmax shape=700x10",
        "Hardmax shape=70x27 dtype=float16",
        "LayerNormalization shape=5x40001",
        "LayerNormalization shape=70x10",
        "LayerNormalization shape=2x16400 dtype=float16",
        "LogSoftmax shape=33x21 dtype=float16",
        "LogSoftmax shape=3x40001",
        "LogSoftmax shape=70x300",
        "MatMul 'shape=260x257;257x7'",
        "MatMul 'shape=2x3x300;300x72' variant=few_rows:chunks=2",
        "Gemm 'shape=11x300;70x300;70' transB=1 alpha=0.5 variant=few_rows",
        "Gemm 'shape=7x1028;40x1028' transB=1 dtype=float16 variant=few_rows:lanes=16",
        "MaxPool shape=1x7x9x9 kernel_shape=3,2 pads=1,0,1,1 outputs=2 variant=walk:planes=4",
        "AveragePool shape=1x7x9x9 kernel_shape=2,3 dtype=float16 variant=walk:planes=2",
        "Resize shape=3x3x5x6 mode=cubic variant=walk:planes=8",
        "ReduceMean shape=301x49 axes=1 variant=vec4:lanes=1",
        "MatMulNBits shape=7x320 N=37",
        "MatMulNBits shape=1x330 N=9 dtype=float16",
        "QuantizeLinear shape=127x5 dtype=float16",
        "ReduceL2 shape=3x40001 axes=1 dtype=float16",
        "ReduceMax shape=70x129 axes=1 dtype=int8",
        "ReduceMean shape=301x37 axes=1 dtype=float64",
        "ReduceSum shape=2100x12 axes=0",
        "ReduceSum shape=70x1027 axes=1",
        "ReduceSum shape=70x1028 axes=1",
        "ScatterND shape=90x33 reduction=add dtype=float16",
        "ScatterND 'shape=3x8;700x1' reduction=add",
        "SkipLayerNormalization 'shape=2x3x12;3x12' outputs=4",
        "SkipSimplifiedLayerNormalization shape=5x8 outputs=4 rare_outputs=0 dtype=float16",
        "Gemm 'shape=40x300;300x68;68' alpha=0.5 variant=tiled:chunks=6",
        "Softmax shape=2100x12 axis=0",
        "Softmax shape=700x10",
        "Softmax shape=9x197",
    ],
)
def test_their_short_cuts_are_right_on_every_pattern(line, adapter):
    case = make_case(line, [], {})
    for pattern in patterns_for(case.op, case.dtype):
        assert_right(make_case(line, [], {"pattern": pattern}), adapter)


@pytest.mark.parametrize("length", [17, 18, 19, 131])
def test_each_element_of_a_ragged_row_is_read_once(length, adapter):
    """The rows start at every offset within a vec4, and each has its peak in another place."""
    x = np.tile(np.eye(length, dtype=np.float32), (4, 1)) + 1
    assert wl.run("ArgMax", x, axis=1, keepdims=0, adapter=adapter).tolist() == 4 * list(range(length))
    assert (wl.run("ReduceSum", x, axes=[1], adapter=adapter) == length + 1).all()


@pytest.mark.parametrize(
    ("line", "variant"),
    [
        ("MatMul 'shape=8x1024;1024x1024'", "few_rows"),
        ("Gemm 'shape=2x1024;1024x1024' transB=1 dtype=float16", "few_rows"),
        ("MatMul 'shape=1x1024;1024x1024'", "dot"),
        ("MatMul 'shape=9x1024;1024x1024'", "tiled"),
        ("GroupNormalization shape=1x4x128x128 num_groups=2", "fused"),
    ],
)
def test_the_rules_choose_by_shape(line, variant):
    case = make_case(line, [], {})
    assert case.declaration.plan(case.node, Capabilities(invocations=1024))[0] == variant


@pytest.mark.parametrize("cores", [8, 20, 40])
@pytest.mark.parametrize("shape", ["128x768;768x3072", "512x1536;1536x576", "64x4096;4096x64"])
def test_a_narrow_gpu_gets_work_for_every_core_and_fewer_splits_than_a_wide_one(shape, cores):
    case = make_case("MatMul", [], {"shape": shape})
    narrow, wide = (
        case.declaration.plan(case.node, Capabilities(cores=each))[1].dispatches[0] for each in (cores, 132)
    )
    assert narrow.workgroups >= 0.75 * cores
    assert narrow.uniforms["splits"].values < wide.uniforms["splits"].values


@pytest.mark.parametrize("cores", [1, 10, 132])
def test_the_cores_are_counted_although_the_clock_rises_meanwhile(cores):
    clocks = itertools.chain([4], itertools.repeat(1))
    assert width.most_at_once(lambda workgroups: -(-workgroups // cores) * next(clocks)) == cores


def test_times_that_never_grow_give_no_count():
    assert width.most_at_once(lambda workgroups: 1) is None


def test_one_tiny_or_huge_term_sends_a_sum_back_to_the_careful_walk(adapter):
    x = np.zeros((2, 4096), np.float32)
    x[0, 1234], x[1, :3] = 1e-42, [3e38, 3e38, -3e38]
    assert wl.run("ReduceSum", x, axes=[1], keepdims=0, adapter=adapter).tolist() == [x[0, 1234], x[1, 0]]


def test_built_in_float16_conversions_are_used_only_where_they_are_exact(adapter, device):
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    report = wl.check("Mul", every, np.float16(1.5), adapter=adapter)  # half of these products are ties
    assert report.verdict == "exact"
    assert ("pack2x16float" in report.wgsl) == converts_halves_exactly(adapter)
    assert adapter.name != "swiftshader" or not converts_halves_exactly(adapter)
