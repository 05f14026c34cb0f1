"""Elementwise ops: broadcasting, answers worked out from ONNX's spec, errors, and ONNX Runtime as an oracle."""

import numpy as np
import pytest
from checking import assert_every_variant_right, assert_matches_oracle, results_of_every_variant, shapes
from hypothesis import given, settings
from hypothesis import strategies as st

import wgpulab as wl
from wgpulab.numerics import bits

NAN, INF, MAX, TINY = np.nan, np.inf, float(np.finfo(np.float32).max), 2.0**-149
f32, f16, i8, u8, i32, i64 = np.float32, np.float16, np.int8, np.uint8, np.int32, np.int64


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        ("float32", "5x8;8"),
        ("float32", "5x1;1x8"),
        ("float32", "3x1x2;5x1"),
        ("float32", "2x1x3x1x2x1x2x4;2x1x3x1x2x1x1"),
        ("float32", "scalar;scalar"),
        ("float32", "3x0x1;5"),
        ("int8", "scalar;1030"),
        ("int8", "7x5;7x1"),
        ("float16", "3x4;4"),
        ("int64", "7x5;5"),
    ],
)
def test_every_way_of_broadcasting(dtype, shape, adapter):
    assert_every_variant_right("Sub", adapter, shape=shape, dtype=dtype)


@pytest.mark.parametrize("size", [1, 1021, 2050, 20003])
@pytest.mark.parametrize("variant", ["vec4:quads=2", "vec4:quads=4,workgroup=64"])
def test_a_thread_with_several_vec4s_stops_at_the_end(size, variant, adapter):
    assert wl.check("Where", shape=size, dtype="int8", variant=variant, adapter=adapter).verdict == "exact"


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "want"),
    [
        ("Div", [f32([3 * TINY, 1, 49, -0.0]), f32([2, 2**-127, 49, 5])], {}, f32([2 * TINY, 2**127, 1, -0.0])),
        ("Div", [i32([-11, -(2**31), 5]), i32([3, -1, 0])], {}, i32([-3, -(2**31), 0])),
        ("Mod", [f32([0, 3, 3, INF]), f32([-2, INF, -INF, 2])], {}, f32([-0.0, 3, -INF, NAN])),
        ("Relu", [f32([NAN, TINY, -TINY, -0.0])], {}, f32([NAN, TINY, 0, 0])),
        ("Max", [f32([NAN, 1, -0.0, 0]), f32([1, NAN, 0, TINY])], {}, f32([NAN, NAN, 0, TINY])),
        ("Clip", [f32([-5, 5, NAN]), f32(2), f32(1)], {}, f32([1, 1, NAN])),
        ("Clip", [f32([-INF, 5]), None, f32(1)], {}, f32([-INF, 1])),
        ("Clip", [f32([-INF, 5])], {}, f32([-INF, 5])),
        ("Clip", [f16([-2, 5])], {"max": 1, "opset": 7}, f16([-2, 1])),
        ("Mean", [f32([MAX, 3 * TINY]), f32([MAX, 0]), f32([MAX, 0])], {}, f32([MAX, TINY])),
        ("Sum", [f16([2048]), f16([1]), f16([1])], {}, f16([2050])),
        ("Sum", [f16([2048]), *[f16(1)] * 40], {}, f16([2088])),
        ("Min", [i64([[at], [2**40 + at]]) for at in range(19)] + [i64([-1, 2**41])], {}, i64([[-1, 0], [-1, 2**40]])),
        ("IsInf", [f32([-INF, INF, NAN, MAX])], {"detect_positive": 0}, np.bool_([1, 0, 0, 0])),
        (
            "Shrink",
            [i64([2**60 + 1, -(2**60) - 1, 2, 1])],
            {"lambd": 1.5, "bias": 2.5},
            i64([2**60 - 2, 2 - 2**60, 0, 0]),
        ),
        ("Shrink", [u8([0, 1, 200])], {"lambd": -0.5, "bias": 1.5}, u8([1, 0, 198])),
        ("Cast", [i64([2**60 + 2**36 + 1])], {"to": "float32"}, f32([2**60 + 2**37])),
        ("Cast", [f32([TINY, NAN, -0.0])], {"to": "bool"}, np.bool_([1, 1, 0])),
        ("Cast", [f32([-1.5, 300, NAN])], {"to": "uint8"}, u8([255, 44, 0])),
        ("BitCast", [f32([1, -0.0])], {"to": "int32"}, i32([0x3F800000, -(2**31)])),
        ("QuantizeLinear", [f32([1, 3, INF, -1e30, NAN]), f32(2), i8(1)], {}, i8([1, 3, 127, -128, -128])),
        ("QuantizeLinear", [f32([7 * TINY]), f32(2 * TINY)], {}, u8([4])),
        ("QuantizeLinear", [f32([2049]), f32(1)], {"precision": "float16", "output_dtype": "int16"}, np.int16([2048])),
        ("QuantizeLinear", [i32([2**30 + 2**15 + 1]), i32(2**16)], {"output_dtype": "int16"}, np.int16([16385])),
        ("DequantizeLinear", [u8([[1, 2, 3]]), f16([[2, 10]]), u8([[0, 4]])], {"block_size": 2}, f16([[2, 4, -10]])),
        ("DequantizeLinear", [i32([-(2**31)]), f32(TINY)], {}, f32([-(2.0**-118)])),
    ],
)
def test_known_answers(op, inputs, attrs, want, adapter):
    for got in results_of_every_variant(op, adapter, *inputs, **attrs):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        assert bits.same_bits(got, want).all(), got


@pytest.mark.parametrize(
    ("x", "scale", "codes"), [([0, -0.0], 1, [0, 0]), ([], 1, []), ([510 * TINY, 0], 2 * TINY, [255, 0])]
)
def test_dynamic_quantisation_of_an_empty_or_tiny_range(x, scale, codes, adapter):
    for results in results_of_every_variant("DynamicQuantizeLinear", adapter, f32(x)):
        assert [each.tolist() for each in results] == [codes, scale, 0]


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        (
            "Add",
            [np.ones((2, 3)), np.ones(4)],
            {},
            r"input 0, of shape \(2, 3\), with input 1.*axis -1 they have 3 and 4",
        ),
        ("PRelu", [np.ones(3), np.ones((2, 3))], {}, "slope.*must broadcast to X's shape"),
        ("Clip", [np.ones(3), None, np.ones(3)], {}, "max must be a scalar"),
        ("Mod", [i32(1), i32(1)], {"fmod": 2}, "fmod must be 0 or 1"),
        ("BitShift", [u8(1), u8(1)], {"direction": "up"}, "LEFT, RIGHT"),
        ("BitCast", [f32(1)], {"to": "int8"}, "float32 has 32 bits, and int8 has 8"),
        ("Cast", [f32(1)], {"to": 0}, "needs a dtype"),
        ("Cast", [f32(1)], {"to": "float64", "variant": "naive"}, "no float64"),
        ("Shrink", [i32(1)], {"bias": INF}, "bias must be finite"),
        ("QuantizeLinear", [f32([[1, 2]]), f32([1, 2, 3])], {}, r"scale must have shape \(2,\)"),
        ("QuantizeLinear", [f32([[1, 2]]), f32([1, 2])], {"opset": 10}, "takes one scale"),
        ("QuantizeLinear", [f32([[1, 2]]), f32([1, 2]), u8(0)], {}, "zero point must have the scale's shape"),
        ("QuantizeLinear", [f32(1), f32(1), u8(0)], {"output_dtype": "int8"}, "but the zero point is uint8"),
        ("QuantizeLinear", [f32(1), f32(1)], {"precision": "int8"}, "precision is int8"),
        ("DequantizeLinear", [u8([[1, 2]]), f32([[1]])], {"block_size": -1}, "block_size must be 0 or more"),
    ],
)
def test_bad_arguments_are_named(op, inputs, attrs, message, adapter):
    with pytest.raises(wl.Error, match=message):
        wl.run(op, *inputs, **attrs, adapter=adapter)


@pytest.mark.parametrize(
    "line",
    [
        "IsNaN pattern=nan",
        "Sub dtype=int64 pattern=large",
        "Mean 'shape=8x5;8x5;8x5' pattern=extremes",
        "Cast dtype=int64 pattern=large",
    ],
)
def test_naive_has_real_failures(line, adapter):
    assert wl.check(line, variant="naive", adapter=adapter).verdict == "wrong"


def test_a_report_says_that_onnx_runtime_clips_infinity(adapter):
    assert "largest finite value" in repr(wl.check("Clip", f32([INF]), f32(0), adapter=adapter))


@settings(max_examples=25)
@given(data=st.data(), shape=shapes())
def test_broadcasting_against_onnxruntime(data, shape, adapter):
    op = data.draw(st.sampled_from(["Sub", "Div", "Greater", "Where", "Min", "Sum"]))
    count = {"Where": 3, "Min": 4, "Sum": 3}.get(op, 2)
    owns = [[data.draw(st.sampled_from([size, 1])) for size in shape] for _ in range(count)]
    owns = [own[data.draw(st.integers(0, len(own))) :] for own in owns]
    assert_matches_oracle(op, data.draw, adapter, shape=owns, opset=21)


@settings(max_examples=20)
@given(data=st.data(), shape=shapes(2, 4), block_size=st.sampled_from([0, 2, 3]))
def test_quantisation_against_onnxruntime(data, shape, block_size, adapter):
    attrs = {"axis": data.draw(st.integers(-len(shape), len(shape) - 1)), "block_size": block_size, "opset": 21}
    op, dtype = data.draw(st.sampled_from([("QuantizeLinear", "float32"), ("DequantizeLinear", "int8")]))
    assert_matches_oracle(op, data.draw, adapter, shape=(*shape[:-1], shape[-1] + 1), dtype=dtype, **attrs)
