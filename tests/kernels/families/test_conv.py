"""The convolutions."""

import numpy as np
import pytest
from checking import FLAG, assert_every_variant_right, assert_matches_oracle, assert_right, results_of_every_variant
from hypothesis import given, settings
from hypothesis import strategies as st

import wgpulab as wl
from wgpulab.check.arguments import make_case

TINY, INF, NAN = 2.0**-140, np.inf, np.nan


def row(*values, dtype=np.float32):
    """One image with one channel and one spatial axis."""
    return np.array([[values]], dtype)


KNOWN_ANSWERS = {
    "the kernel is not flipped": ("Conv", [row(1, 2, 3), row(1, 10)], {"auto_pad": "SAME_LOWER"}, [10, 21, 32]),
    "padding is a zero": ("Conv", [row(1, 2), row(INF, 1)], {"pads": [1, 0]}, [NAN, INF]),
    "a skipped NaN stays out": ("Conv", [row(1, NAN, 2), row(3)], {"strides": [2]}, [3, 6]),
    "subnormal pixels count": ("Conv", [row(TINY, TINY), row(2.0**100, 1)], {"pads": [1, 0]}, [TINY, 2.0**-40]),
    "vast padding is not stored": ("Conv", [row(7), row(2)], {"pads": [10**9] * 2, "strides": [10**9]}, [0, 14, 0]),
    "padding is the zero point": (
        "ConvInteger",
        [row(0, 255, dtype="u1"), row(1, -128, dtype="i1"), np.uint8(200), np.int8(127)],
        {"pads": [1, 0]},
        [51000, 11175],
    ),
    "gaps meet no weight": ("ConvTranspose", [row(1, 2), row(INF, 3)], {"strides": [3]}, [INF, 3, 0, INF, 6]),
    "a longer output grows at its end": (
        "ConvTranspose",
        [row(1, 2), row(3)],
        {"strides": [2], "output_shape": [4]},
        [3, 0, 6, 0],
    ),
    "shares may overflow": (
        "ConvTranspose",
        [row(2.0**100, -(2.0**100)), row(2.0**100, 2.0**100)],
        {"pads": [1, 1]},
        [0],
    ),
    "offsets interpolate": ("DeformConv", [row(4, 8, 16), row(1), row(-0.25, 0.5, -1.75)], {}, [3, 12, 5]),
    "offsets that are no place": ("DeformConv", [row(4, 8, 16), row(1), row(NAN, -INF, 2.0**32)], {}, [NAN, 0, 0]),
    "a tiny offset is not lost": (
        "DeformConv",
        [row(2.0**100, 0, 0), row(1), row(0, -TINY, 0)],
        {},
        [2.0**100, 2.0**-40, 0],
    ),
}


@pytest.mark.parametrize(("op", "inputs", "attrs", "want"), KNOWN_ANSWERS.values(), ids=KNOWN_ANSWERS)
def test_known_answers(op, inputs, attrs, want, adapter):
    for got in results_of_every_variant(op, adapter, *inputs, **attrs):
        assert wl.diff(got, row(*want, dtype=got.dtype)).verdict == "exact"


def test_the_state_carries_a_convolution_across_chunks(adapter):
    x, weight, state, pieces = row(1, 2, 3, 4, 5), row(100, 10, 1), None, []
    for chunk in np.split(x, [1, 1, 3], axis=2):
        y, state = wl.run("CausalConvWithState", chunk, weight, None, state, dilation=2, adapter=adapter)
        pieces += y.ravel().tolist()
    assert pieces == [1, 2, 13, 24, 135]
    assert state.ravel().tolist() == [2, 3, 4, 5]


@pytest.mark.parametrize(
    "line",
    [
        "Conv shape=0x2x5",
        "Conv shape=1x0x5",
        "Conv shape=1x2x0;3x2x1 pads=1,1",
        "Conv shape=1x1x2x3x2x3x2x3 auto_pad=SAME_UPPER",
        "Conv shape=1x1x70001;1x1x70000 pattern=constant",
        "Conv shape=2x3x8x8;9x3x3x3 pads=1,1,1,1 pattern=specials",
        "QLinearConv shape=1x2x5;0x2x3",
        "ConvTranspose shape=1x0x5",
        "ConvTranspose shape=1x2x0",
        "DeformConv shape=1x0x5",
        "DeformConv shape=1x2x3x4x3 dtype=float16",
        "CausalConvWithState shape=2x3x4;3x1x1",
    ],
)
def test_empty_long_and_high_rank_shapes(line, adapter):
    assert_right(make_case(line, [], {}), adapter)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Conv shape=4x4", "needs batch, channel and spatial axes"),
        ("Conv shape=1x4x5;2x3x3", "X has 4 channels, but W .* needs 3"),
        ("Conv shape=1x4x5;3x2x3 group=2", "divisor of W's first axis"),
        ("Conv shape=1x1x5;1x1x3 kernel_shape=2", r"W's kernel is \[3\]"),
        ("Conv shape=1x1x2;1x1x3", "The kernel spans 3 elements"),
        ("ConvTranspose strides=2,2 output_padding=2,0", "less than its stride"),
        ("ConvTranspose shape=1x1x3 pads=3,3", "pads take 6 elements"),
        ("DeformConv offset_group=3", "divisor of X's 2 channels"),
        ("CausalConvWithState dilation=0", "dilation must be 1 or more"),
        ("CausalConvWithState activation=relu", "allows: none, silu, swish"),
    ],
)
def test_bad_settings_are_named(line, message, adapter):
    with pytest.raises(wl.Error, match=message):
        wl.check(line, adapter=adapter)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("Conv", [row(1), row(1), np.ones(2, "f4")], "there are 1 output channels"),
        ("ConvInteger", [row(1, dtype="u1")] * 2 + [np.ones(2, "u1")], "x_zero_point .* must hold one value"),
        ("DeformConv", [row(1, 2), row(1), row(0)], r"offset has shape .* needs \(1, 1, 2\)"),
        ("CausalConvWithState", [row(1), row(1, 2), None, row(1, 2)], r"past_state .* must be \(1, 1, 1\)"),
    ],
)
def test_misshapen_inputs_are_named(op, inputs, message, adapter):
    with pytest.raises(wl.Error, match=message):
        wl.run(op, *inputs, adapter=adapter)


def drawn_convolution(draw, rank, transposed=False):
    def each_axis(least, most, repeats=1):
        return [draw(st.integers(least, most)) for _ in range(rank * repeats)]

    groups, inputs, outputs = (draw(st.integers(1, most)) for most in (2, 3, 3))
    channels = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    return {
        "shape": [(draw(st.integers(1, 2)), groups * inputs, *each_axis(5, 8)), (*channels, *each_axis(1, 3))],
        "group": groups,
        "strides": each_axis(1, 3),
        "dilations": each_axis(1, 2),
        "pads": each_axis(0, 2, 2),
    }


@settings(max_examples=20)
@given(data=st.data())
def test_convolutions_against_onnxruntime(data, adapter):
    op = data.draw(st.sampled_from(["Conv", "Conv", "QLinearConv"]))
    keywords = drawn_convolution(data.draw, data.draw(st.integers(1, 3)))
    if data.draw(FLAG):
        # ONNX Runtime has no dilations with these.
        keywords |= {"auto_pad": data.draw(st.sampled_from(["SAME_UPPER", "SAME_LOWER"])), "strides": None}
        keywords |= {"pads": None, "dilations": None}
    if op == "QLinearConv":
        keywords |= {"dtype": "uint8", "pattern": "ties"}
    assert_matches_oracle(op, data.draw, adapter, **keywords)


@settings(max_examples=15)
@given(data=st.data())
def test_transposed_convolutions_against_onnxruntime(data, adapter):
    keywords = drawn_convolution(data.draw, data.draw(st.integers(1, 2)), transposed=True)
    keywords["output_padding"] = [data.draw(st.integers(0, stride - 1)) for stride in keywords["strides"]]
    if data.draw(FLAG):
        keywords |= {
            "pads": None,
            "output_shape": [
                (size - 1) * stride + 1
                for size, stride in zip(keywords["shape"][0][2:], keywords["strides"], strict=True)
            ],
        }
    assert_matches_oracle("ConvTranspose", data.draw, adapter, **keywords)


@settings(max_examples=4)
@given(data=st.data())
def test_deformed_convolutions_against_onnxruntime(data, adapter):
    keywords = drawn_convolution(data.draw, 2)
    assert_matches_oracle("DeformConv", data.draw, adapter, offset_group=keywords["group"], **keywords)


@pytest.mark.parametrize(
    "line",
    [
        "ConvTranspose 'shape=1x2x3x4;2x3x17x7' strides=8,3 pads=9,0,1,2 output_padding=5,1",
        "ConvTranspose 'shape=1x2x2x3;2x3x40x4' strides=1,2 dilations=1,3 output_shape=45,11",
        "ConvTranspose 'shape=1x2x3x3;2x3x1x5' strides=4,2 pattern=infinities",
    ],
)
def test_a_transposed_convolution_finds_the_taps_that_reach_each_output(line, adapter):
    assert_every_variant_right(line, adapter)
