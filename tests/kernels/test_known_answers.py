"""Answers worked out from the spec, which hold the CPU references to account as well as the kernels."""

import math

import numpy as np
import pytest
from checking import assert_all_are, results_of_every_variant, typed

import wgpulab as wl
from wgpulab.core import dtypes
from wgpulab.numerics import bits

NAN, INF, BIG, TINY = np.nan, np.inf, float(np.finfo(np.float32).max), 2.0**-140
LOW64, HIGH64 = -(2**63), 2**63 - 1

# op, dtype, inputs, keywords, the answer
EXACT = [
    ("Hardmax", "f32", [[-1e-40, 0, 1e-40]], {}, [0, 0, 1]),
    ("Hardmax", "f32", [[[NAN, 1, 2], [1, NAN, 2], [-INF, -INF, -INF]]], {}, [[0, 0, 0], [0, 0, 1], [1, 0, 0]]),
    ("Hardmax", "f64", [[-0.0, 0.0, -5e-324]], {}, [1, 0, 0]),
    ("Hardmax", "f16", [[[[1, 2], [4, 3]]]], {"opset": 11}, [[[0, 0], [1, 0]]]),
    ("Hardmax", "bf16", [[[[1, 2], [4, 3]]]], {"opset": 13, "axis": 1}, [[[0, 0], [1, 1]]]),
    ("ArgMax", "f32", [[1, NAN, 1, NAN]], {"select_last_index": 1}, [2]),
    ("ArgMax", "f32", [[NAN, 1, NAN, 5]], {"select_last_index": 1, "keepdims": 0}, 0),
    ("ArgMin", "f32", [[0, -1e-45, NAN, -1e-45]], {}, [1]),
    ("ArgMax", "i64", [[2**32, 2**32 + 1, 2**31, -1]], {}, [1]),
    ("ArgMax", "i8", [[-128, -128]], {}, [0]),
    ("ArgMin", "u64", [[2**64 - 1, 2**64 - 1]], {"select_last_index": 1}, [1]),
    ("Softmax", "f32", [[-BIG] * 4], {}, [0.25] * 4),
    ("Softmax", "f32", [[[BIG, -BIG], [-INF, 3], [INF, 1], [-INF, -INF]]], {}, [[1, 0], [0, 1], [NAN] * 2, [NAN] * 2]),
    ("Softmax", "f32", [np.ones((1, 2, 2))], {"opset": 11}, np.full((1, 2, 2), 0.25)),
    ("LogSoftmax", "f32", [[5, -INF]], {}, [0, -INF]),
    ("ReduceL1", "f32", [-2.75], {}, 2.75),
    ("ReduceL2", "f32", [-2.75], {}, 2.75),
    ("ReduceSumSquare", "f32", [-2.75], {}, 7.5625),
    ("ReduceLogSum", "f32", [1.0], {}, 0),
    ("ReduceLogSumExp", "f32", [-2.75], {}, -2.75),
    ("ReduceSum", "f32", [-0.0], {}, -0.0),
    ("ReduceSumSquare", "f32", [[-3, 2]], {"noop_with_empty_axes": 1}, [9, 4]),
    ("ReduceL1", "i32", [[-3, 2]], {"noop_with_empty_axes": 1, "axes": []}, [3, 2]),
    ("ReduceMax", "f32", [[-3, 2]], {"noop_with_empty_axes": 1}, [-3, 2]),
    ("ReduceSum", "f32", [[BIG, BIG, -BIG]], {}, [BIG]),
    ("ReduceSum", "f32", [[TINY] * 4], {}, [4 * TINY]),
    ("ReduceSum", "f16", [[1] * 3000], {}, [3000]),
    ("ReduceSum", "i64", [[2**32 - 1, 1, 2**62]], {}, [2**62 + 2**32]),
    ("ReduceSum", "i32", [np.arange(8).reshape(2, 2, 2)], {"axes": [0, -1], "keepdims": 0, "opset": 11}, [10, 18]),
    ("ReduceMean", "f32", [[BIG] * 4], {}, [BIG]),
    ("ReduceMean", "f32", [[7, 14, 21, 28, 35, 42, 49]], {}, [28]),
    ("ReduceMean", "i32", [[-7, -2]], {}, [-4]),
    ("ReduceMean", "i64", [[HIGH64, HIGH64, HIGH64 - 3]], {}, [HIGH64 - 1]),
    ("ReduceMean", "i64", [[LOW64, LOW64]], {}, [LOW64]),
    ("ReduceL2", "f32", [[3 * 2.0**100, 4 * 2.0**100]], {}, [5 * 2.0**100]),
    ("ReduceL2", "f32", [[3 * TINY, -4 * TINY]], {}, [5 * TINY]),
    ("ReduceL2", "i64", [[3 * 2**60, -4 * 2**60]], {}, [5 * 2**60]),
    ("ReduceProd", "f32", [[2.0**100, 2.0**100, TINY, -1]], {}, [-(2.0**60)]),
    ("ReduceProd", "f32", [[INF, 0]], {}, [NAN]),
    ("ReduceProd", "i64", [[-(3**19), 3**20]], {}, [-(3**39)]),
    ("ReduceLogSum", "f32", [[1, -2]], {}, [NAN]),
    ("ReduceLogSum", "i32", [[2**31 - 1, 2**31 - 1, 5]], {}, [22]),
    ("ReduceLogSumExp", "i32", [[-7, -7, -7]], {}, [-5]),
    ("ReduceLogSumExp", "f32", [[[-INF, -INF], [INF, INF], [1e-40, -INF]]], {"axes": 1}, [[-INF], [INF], [1e-40]]),
    ("ReduceMax", "i8", [[-128, -5, -7]], {"opset": 20}, [-5]),
    ("ReduceMax", "u8", [[1, 200, 127]], {"opset": 20}, [200]),
    ("ReduceMin", "u8", [[255, 200, 128]], {"opset": 20}, [128]),
    ("ReduceMax", "bool", [[[0, 0], [0, 1]]], {"opset": 20, "axes": 1}, [[0], [1]]),
    ("ReduceMin", "bool", [[[1, 1], [0, 1]]], {"opset": 20, "axes": 1}, [[1], [0]]),
    ("ReduceMax", "f32", [[[1, NAN, 2], [-0.0, 0.0, -0.0], [0, 1e-45, -1]]], {"axes": 1}, [[NAN], [0.0], [1e-45]]),
    ("ReduceMin", "f32", [[0.0, -0.0, 0.0]], {}, [-0.0]),
    *(
        (op, dtype, [np.zeros((2, 0))], {"axes": 1, "keepdims": 0}, [identity] * 2)
        for op, dtype, identity in [
            ("ReduceSum", "f32", 0),
            ("ReduceL1", "i64", 0),
            ("ReduceL2", "f16", 0),
            ("ReduceSumSquare", "f32", 0),
            ("ReduceProd", "f32", 1),
            ("ReduceMean", "f32", NAN),
            ("ReduceLogSum", "f32", -INF),
            ("ReduceLogSumExp", "f32", -INF),
            ("ReduceMax", "f32", -INF),
            ("ReduceMin", "f16", INF),
            ("ReduceMax", "i8", -128),
            ("ReduceMin", "i64", HIGH64),
            ("ReduceMax", "bool", 0),
            ("ReduceMin", "bool", 1),
        ]
    ),
    ("MatMul", "f32", [[1, 2], [[3, 4], [5, 6]]], {}, [13, 16]),
    ("MatMul", "f32", [[[3, 4], [5, 6]], [1, 2]], {}, [11, 17]),
    ("MatMul", "f32", [[[TINY], [0]], [[2.0**127, 1]]], {}, [[2.0**-13, TINY], [0, 0]]),
    ("MatMul", "f32", [[[2.0**100, 2.0**100]] * 2, [[2.0**100, 1], [-(2.0**100), 1]]], {}, [[0, 2.0**101]] * 2),
    ("MatMul", "f32", [[[2.0**-70] * 2] * 2, [[2.0**-70] * 2] * 2], {}, [[2 * TINY] * 2] * 2),
    ("MatMul", "f32", [np.zeros((2, 0)), np.zeros((0, 3))], {}, np.zeros((2, 3))),
    ("MatMul", "i64", [[2**31, 1], [2**31, -1]], {}, 2**62 - 1),
    ("Einsum", "f32", [2, 3, -4], {"equation": ",,->"}, -24),
    ("Einsum", "f32", [[[1, 2], [3, 4]]], {"equation": "ii"}, 5),
    ("Einsum", "f32", [[[1e-40, 2], [3, -0.0]]], {"equation": "ii->i"}, [1e-40, -0.0]),
    ("Einsum", "i8", [[[1, 2, 3]]], {"equation": "aB"}, [[1], [2], [3]]),
    ("Einsum", "f32", [[2.0**100], [2.0**100], [TINY]], {"equation": "i,i,i->i"}, [2.0**60]),
    ("Einsum", "f16", [[60000], [60000], [2.0**-20]], {"equation": "i,i,i"}, 3434),
    ("Einsum", "i32", [[1, 2]] * 40, {"equation": ",".join("i" * 40)}, 1),
]


@pytest.mark.parametrize(("op", "dtype", "inputs", "keywords", "answer"), EXACT, ids=[f"{c[0]}-{c[1]}" for c in EXACT])
def test_exact_answer(op, dtype, inputs, keywords, answer, adapter):
    results = results_of_every_variant(op, adapter, *(typed(x, dtype) for x in inputs), **keywords)
    assert_all_are(results, typed(answer, "i64" if op.startswith("Arg") else dtype))


@pytest.mark.parametrize(
    ("op", "x", "answer"),
    [
        ("ReduceLogSum", 2.75, math.log(2.75)),
        ("ReduceLogSum", [TINY, TINY], [-139 * math.log(2)]),
        ("ReduceLogSum", [BIG, BIG], [math.log(2 * BIG)]),
        ("ReduceLogSumExp", [120, 120], [120 + math.log(2)]),
        ("ReduceLogSumExp", [-200, -200], [-200 + math.log(2)]),
        ("LogSoftmax", [0, -30], [-math.exp(-30), -30]),
        ("LogSoftmax", [0, -90], [-math.exp(-90), -90]),
        ("Softmax", [1000, 910], [1, math.exp(-90)]),
    ],
)
def test_answer_within_two_ulps(op, x, answer, adapter):
    for got in results_of_every_variant(op, adapter, np.float32(x)):
        assert wl.diff(got, np.float32(answer), ulps=2)


@pytest.mark.parametrize("dtype", [dtype for dtype in dtypes.ALL if dtype.is_float and not dtype.is_small], ids=str)
def test_a_signalling_nan_does_not_displace_the_leader(dtype, adapter):
    """C's fmax forgets all that came before one, so the reference must not lean on it."""
    x = typed([[1, 9, 0, 2, 3]] * 40, dtype)
    bits.bits_of(x)[:, 2] = dtype.infinity_bits + 1
    for rows, axis in ((x, 1), (x.T, 0), (x[0], 0)):
        results = results_of_every_variant("ArgMax", adapter, rows, axis=axis)
        assert all((each == 1).all() for each in results)
