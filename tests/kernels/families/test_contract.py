"""Gemm, and the integer, quantised and grouped matrix products."""

import numpy as np
import pytest
from checking import FLAG, assert_matches_oracle, assert_right, results_of_every_variant
from hypothesis import given, settings
from hypothesis import strategies as st

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.ops.contract.kernels import tiles

TINY = 2.0**-140
f16, f32, i8, u8, i32, i64 = np.float16, np.float32, np.int8, np.uint8, np.int32, np.int64
SIDES = st.tuples(*[st.sampled_from([1, 3, 8])] * 3)


def quantized(a, b, scales, y_zero):
    return [i8(a), f32(scales[0]), i8(0), i8(b), f32(scales[1]), i8(0), f32(scales[2]), y_zero]


KNOWN_ANSWERS = {
    "a subnormal bias beside a zero sum": ("Gemm", [f32([[0]]), f32([[1]]), f32(TINY)], {}, [[TINY]]),
    "beta=0 ignores a NaN in C": ("Gemm", [f32([[2]]), f32([[3]]), f32(np.nan)], {"beta": 0}, [[6]]),
    "alpha undoes an overflow": ("Gemm", [f32([[2.0**100]])] * 2, {"alpha": TINY}, [[2.0**60]]),
    "alpha undoes an underflow": ("Gemm", [f32([[2.0**-80]])] * 2, {"alpha": 2.0**120}, [[2.0**-40]]),
    "alpha makes a subnormal": ("Gemm", [f32([[1]]), f32([[3]])], {"alpha": TINY}, [[3 * TINY]]),
    "the bias is added before rounding": ("Gemm", [f16([[256]]), f16([[256]]), f16(-65504)], {}, [[32]]),
    "an empty sum leaves the bias": ("Gemm", [np.ones((2, 0), f32), np.ones((0, 1), f32), f32(5)], {}, [[5], [5]]),
    "int64 keeps every bit": ("Gemm", [i64([[2**60 + 1]]), i64([[2]]), i64(1)], {"alpha": 1.5}, [[3 * 2**60 + 4]]),
    "integers round to zero once": ("Gemm", [i32([[-3]]), i32([[1]]), i32(1)], {"alpha": 0.5, "beta": 0.75}, [[0]]),
    "a zero point for each row": (
        "MatMulInteger",
        [u8([[0, 1], [2, 3]]), i8([[1], [1]]), u8([255, 1])],
        {},
        [[-509], [3]],
    ),
    "sums wrap in 32 bits": ("MatMulInteger", [np.full(33100, 255, u8)] * 2, {}, 33100 * 255**2 - 2**32),
    "ties go to even before the zero point": (
        "QLinearMatMul",
        quantized([[1], [3], [-1], [127]], [[7]], (1, 1, 14), u8(201)),
        {},
        [[201], [203], [201], [255]],
    ),
    "the scales' product underflows": (
        "QLinearMatMul",
        quantized([[3]], [[2]], (TINY, 2.0**-9, 2.0**-149), i8(1)),
        {},
        [[7]],
    ),
    "a zero scale saturates": (
        "QLinearMatMul",
        quantized([[1], [0], [-1]], [[1]], (1, 1, 0), i8(5)),
        {},
        [[127], [-128], [-128]],
    ),
    "a NaN in a group that is not picked": (
        "GroupedMatMul",
        [f32([[1, 2]]), f32([[[np.nan], [0]], [[3], [4]]]), i64([[1, 1]]), f32([[np.nan], [100]])],
        {},
        [[[111], [111]]],
    ),
}


@pytest.mark.parametrize(("op", "inputs", "attrs", "want"), KNOWN_ANSWERS.values(), ids=KNOWN_ANSWERS)
def test_known_answers(op, inputs, attrs, want, adapter):
    for got in results_of_every_variant(op, adapter, *inputs, **attrs):
        assert wl.diff(got, np.array(want, got.dtype)).verdict == "exact"


def test_tiles_decode_every_float16(adapter):
    every = np.arange(2**16, dtype=np.uint16).view(f16).reshape(1, -1)
    got = wl.run("MatMul", np.ones((4, 1), f16), every, variant="tiled", adapter=adapter)
    np.testing.assert_array_equal(got, np.repeat(every, 4, 0))


@pytest.mark.parametrize("operand", "ab")
def test_one_subnormal_is_seen_whichever_tile_watches_it(operand, adapter):
    for term in (0, 8, 16, 39):
        a, b = np.zeros((72, 40), f32), np.full((40, 72), 2.0**20, f32)
        a[71, term] = TINY
        got = wl.run("MatMul", *((a, b) if operand == "a" else (b.T, a.T)), variant="tiled", adapter=adapter)
        assert np.count_nonzero(got == 2.0**-120) == 72


@pytest.mark.parametrize(
    "line",
    [
        "MatMul shape=2x1x35x19;3x19x33 pattern=specials variant=tiled:tile_rows=32,tile_columns=64,thread_columns=8",
        "Gemm shape=21x300;300x9;21x1 dtype=float16",
        "Gemm shape=1x700;700x32 alpha=2 pattern=large",
    ],
)
def test_packed_and_split_plans_for_real_gpus(line, adapter, monkeypatch, plan_as):
    plan_as(software=False)
    monkeypatch.setattr(tiles, "_PACKING_USES", 0)
    monkeypatch.setattr(tiles, "_PACKING_WORK", 0)
    assert_right(make_case(line, [], {}), adapter)


@pytest.mark.parametrize(
    "line",
    [
        "Gemm shape=0x4",
        "Gemm shape=4;4x0 dtype=int32 alpha=0.5",
        "Gemm shape=2x1x3x4 transA=1",
        "MatMulInteger shape=3x0",
        "QLinearMatMul shape=0x3;3",
        "GroupedMatMul shape=0x4",
        "GroupedMatMul shape=3x0",
        "GroupedMatMul shape=3x4;40x5x4 transB=1",
    ],
)
def test_empty_and_unusual_shapes(line, adapter):
    assert_right(make_case(line, [], {}), adapter)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Gemm shape=2x3;4x5", "the inner sizes are 3 and 4"),
        ("Gemm shape=2x2x3 opset=13", "needs an A of rank 2"),
        ("Gemm shape=2x3;3x5;2", r"C has shape \(2,\), which does not broadcast to \(2, 5\)"),
        ("Gemm dtype=int32 alpha=inf", "alpha must be finite"),
        ("Gemm dtype=int32 alpha=1e-30", "beta=1.0 is too large"),
        ("MatMulInteger shape=2x3;4x5", "MatMulInteger cannot multiply"),
        ("QLinearMatMul shape=scalar", "needs inputs of rank 1 or more"),
        ("GroupedMatMul shape=2x3;2x4x5", r"weights has shape \(2, 4, 5\), but must be \[G, K=3, N\]"),
        ("MatMul variant=tiled:tile_rows=16,thread_rows=8", "at least 4 threads tall"),
    ],
)
def test_bad_arguments_are_named(line, message, adapter):
    with pytest.raises(wl.Error, match=message):
        wl.check(line, adapter=adapter)


def test_a_zero_point_of_the_wrong_length_is_named(adapter):
    with pytest.raises(wl.Error, match="b_zero_point has shape"):
        wl.run("MatMulInteger", np.ones((2, 3), u8), np.ones((3, 4), u8), None, u8([1, 2, 3]), adapter=adapter)


@pytest.mark.parametrize("index", [i32(2), i32(-1), i64(-1), i64(2**32)])
def test_a_group_out_of_range_is_named(index, adapter):
    with pytest.raises(wl.Error, match=rf"group_indices\[0, 1\] is {index}, out of range for the 2 groups"):
        wl.run("GroupedMatMul", f32([[1]]), f32([[[1]], [[2]]]), np.array([[0, index]], index.dtype), adapter=adapter)


@settings(max_examples=12)
@given(data=st.data())
def test_gemm_against_onnxruntime(data, adapter):
    (m, k, n), flips = data.draw(SIDES), {"transA": data.draw(FLAG), "transB": data.draw(FLAG)}
    a, b = (m, k)[:: 1 - 2 * flips["transA"]], (k, n)[:: 1 - 2 * flips["transB"]]
    c, (alpha, beta) = (
        data.draw(st.sampled_from([(), (n,), (m, 1), (m, n)])),
        data.draw(st.sampled_from([(1, 1), (0.3, -2)])),
    )
    assert_matches_oracle("Gemm", data.draw, adapter, shape=[a, b, c], opset=13, alpha=alpha, beta=beta, **flips)


@settings(max_examples=15)
@given(data=st.data())
def test_quantized_products_against_onnxruntime(data, adapter):
    (m, k, n), batch = data.draw(SIDES), data.draw(st.sampled_from([(), (2,)]))
    op = data.draw(st.sampled_from(["MatMulInteger", "QLinearMatMul"]))
    assert_matches_oracle(op, data.draw, adapter, shape=[(*batch, m, k), (k, n)], dtype="uint8", pattern="ties")
