"""The pools, MaxUnpool and Col2Im."""

import math

import numpy as np
import pytest
from checking import FLAG, assert_matches_oracle, assert_right, results_of_every_variant
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.ops.common import boxes

NAN, INF, HUGE = np.nan, np.inf, 3e38


def row(*values, dtype=np.float32):
    return np.array(values, dtype).reshape(1, 1, -1)


def draw_windows(draw, rank):
    """An image's sizes, a kernel, and the other settings of a window that fits it."""

    def each(least, most):
        return [draw(st.integers(least, most)) for _ in range(rank)]

    kernel, dilations = each(1, 3), each(1, 2)
    sizes = [(taps - 1) * gap + more for taps, gap, more in zip(kernel, dilations, each(1, 5), strict=True)]
    pads = [draw(st.integers(0, taps - 1)) for taps in kernel * 2]
    return sizes, kernel, {"dilations": dilations, "strides": each(1, 3), "pads": pads}


@settings(max_examples=15)
@given(data=st.data())
def test_pools_match_onnxruntime(data, adapter):
    draw = data.draw
    sizes, kernel, attrs = draw_windows(draw, draw(st.integers(1, 3)))
    op, own = draw(
        st.sampled_from(
            [
                ("MaxPool", {"outputs": 2, "storage_order": draw(FLAG), "pattern": "ties"}),
                ("AveragePool", {"count_include_pad": draw(FLAG) if any(attrs["pads"]) else 0}),
                ("LpPool", {"p": draw(st.integers(2, 4))}),
            ]
        )
    )
    if draw(FLAG) and all(taps >= stride for taps, stride in zip(kernel, attrs["strides"], strict=True)):
        attrs = {"strides": attrs["strides"], "auto_pad": draw(st.sampled_from(["SAME_UPPER", "SAME_LOWER", "VALID"]))}
    else:
        attrs["ceil_mode"] = draw(FLAG)
    assert_matches_oracle(op, draw, adapter, shape=(2, 2, *sizes), kernel_shape=kernel, **attrs, **own)


@settings(max_examples=15)
@given(data=st.data())
def test_col2im_matches_onnxruntime(data, adapter):
    image, block, attrs = draw_windows(data.draw, 2)
    padded = np.add(image, np.reshape(attrs["pads"], (2, -1)).sum(0))
    counts = (padded - np.subtract(block, 1) * attrs["dilations"] - 1) // attrs["strides"] + 1
    shape = (2, 2 * math.prod(block), math.prod(counts))
    assert_matches_oracle("Col2Im", data.draw, adapter, shape=shape, image_shape=image, block_shape=block, **attrs)


def test_col2im_on_three_axes_counts_how_often_each_pixel_is_covered(adapter):
    line = "Col2Im image_shape=1,5,2 block_shape=1,3,1 dilations=1,2,1 strides=1,2,1 pads=0,2,0,0,2,0"
    for y in results_of_every_variant(line, adapter, np.ones((1, 3, 6), np.float32)):
        assert_array_equal(y[0, 0, 0].T, [[2, 0, 3, 0, 2]] * 2)


@pytest.mark.parametrize(
    ("line", "x", "values", "positions"),
    [
        ("kernel_shape=3 strides=3", row(1, NAN, NAN, 2, 7, 7), [NAN, 7], [1, 4]),
        ("kernel_shape=2 strides=2", row(0, 1e-40, -INF, -INF), [1e-40, -INF], [1, 2]),
        ("kernel_shape=2 pads=3,0", row(-5), [-INF, -INF, -5], [-1, -1, 0]),
        ("kernel_shape=2 pads=1,1", row(-128, -128, dtype=np.int8), [-128] * 3, [0, 0, 1]),
    ],
)
def test_max_pool_on_nan_ties_subnormals_and_padding(line, x, values, positions, adapter):
    for y, indices in results_of_every_variant(f"MaxPool outputs=2 {line}", adapter, x):
        assert_array_equal(y, row(*values, dtype=x.dtype))
        assert_array_equal(indices, row(*positions, dtype=np.int64))


@pytest.mark.parametrize(
    ("line", "x", "want"),
    [
        ("AveragePool kernel_shape=3 strides=2 pads=1,1 ceil_mode=1 count_include_pad=1", [3] * 4, [2, 3, 1.5]),
        ("AveragePool kernel_shape=2 strides=2 ceil_mode=1 count_include_pad=1", [1, 3, 8], [2, 8]),
        ("AveragePool kernel_shape=2 strides=2 dilations=2 ceil_mode=1 count_include_pad=1", [1, 0, 3, 0], [2, 1.5]),
        ("AveragePool kernel_shape=2 strides=2", [HUGE, HUGE, 2**-140, 3 * 2**-140], [HUGE, 2**-139]),
        ("AveragePool kernel_shape=2 pads=2,0", [4, NAN], [NAN, 4, NAN]),
        ("LpPool kernel_shape=2 strides=2", [3e30, -4e30, 3e-30, 4e-30], [5e30, 5e-30]),
        ("LpPool kernel_shape=3 p=3", [3e20, -4e20, 5e20], [6e20]),
        ("LpPool kernel_shape=2 p=1000", [0.25, 0.25, 0, 0], [0.25 * 2**0.001, 0.25, 0]),
        ("GlobalLpPool p=3", [3e-20, -4e-20, 5e-20], [6e-20]),
        ("GlobalLpPool p=1", [1, -2], [3]),
    ],
)
def test_averages_and_norms_on_padding_and_at_the_ends_of_the_range(line, x, want, adapter):
    for y in results_of_every_variant(line, adapter, row(*x)):
        assert_allclose(y, row(*want), rtol=1e-6)


def test_col2im_adds_integers_in_full(adapter):
    x = np.array([[[1, 2**62 + 1], [2**32 - 1, 7]]], np.int64)
    for y in results_of_every_variant("Col2Im image_shape=1,3 block_shape=1,2", adapter, x):
        assert y.ravel().tolist() == [1, 2**62 + 2**32, 7]


def test_max_unpool_undoes_max_pool_and_the_last_duplicate_wins(adapter):
    window = {"kernel_shape": [2], "strides": [2], "adapter": adapter}
    pooled = wl.run("MaxPool", row(1, 5, 4, 3, 9), outputs=2, **window)
    assert_array_equal(wl.run("MaxUnpool", *pooled, output_shape=[1, 1, 5], **window), row(0, 5, 4, 0, 0))
    assert_array_equal(wl.run("MaxUnpool", row(1, 2), row(3, 3, dtype=np.int64), **window), row(0, 0, 0, 2))


@pytest.mark.parametrize(
    "line",
    [
        "MaxPool shape=1x2x40x30 kernel_shape=39,30 pads=0,0,0,1 outputs=2 pattern=ties",
        "AveragePool shape=1x1x270000 kernel_shape=269999 pattern=constant",
        "GlobalLpPool shape=1x3x700 p=5 pattern=extremes",
        "MaxPool shape=1x2x3x2x3x2x3x2",
        "MaxPool shape=0x2x5x5",
        "AveragePool shape=2x2x0x5",
        "GlobalMaxPool shape=2x3x0",
        "GlobalLpPool shape=2x3x0 p=3",
        "GlobalAveragePool shape=2x3",
        "Col2Im shape=0x8x12",
        "MaxUnpool shape=2x0x3",
    ],
)
def test_long_windows_high_ranks_and_empty_inputs(line, adapter):
    assert_right(make_case(line, [], {}), adapter)


def test_a_long_window_takes_several_passes_and_naive_takes_one(adapter):
    line = f"MaxPool shape=1x1x{boxes.MOST_TAPS + 1} kernel_shape={boxes.MOST_TAPS + 1} pattern=infinities"
    assert "partials" in wl.check(line, adapter=adapter).wgsl
    assert "partials" not in wl.check(line, variant="naive", adapter=adapter).wgsl


@pytest.mark.parametrize("line", ["MaxPool pattern=infinities", "AveragePool pattern=extremes", "LpPool pattern=large"])
def test_naive_has_real_failures(line, adapter):
    assert wl.check(line, variant="naive", adapter=adapter).verdict == "wrong"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("MaxPool shape=4x4", "X needs batch, channel and spatial axes"),
        ("MaxPool kernel_shape=2", "kernel_shape has 1 entries"),
        ("MaxPool kernel_shape=9,9", "spans 9 elements on axis 2"),
        ("AveragePool strides=0,1", "strides is"),
        ("AveragePool auto_pad=VALID pads=1,1,1,1", "pads cannot be given"),
        ("LpPool p=0", "p must be from 1"),
        ("GlobalMaxPool shape=4", "X needs batch and channel axes"),
        ("MaxUnpool output_shape=4,4", "needs 4 sizes"),
        ("Col2Im image_shape=9,9", "64 blocks fit"),
        ("Col2Im block_shape=3,1", "no multiple of a block's 3"),
    ],
)
def test_bad_arguments_are_named(line, message, adapter):
    with pytest.raises(wl.Error, match=message):
        wl.check(line, adapter=adapter)


@pytest.mark.parametrize("index", [4, -1, 2**32])
@pytest.mark.parametrize("call", [wl.run, wl.check])
def test_max_unpool_names_a_bad_index(call, index, adapter):
    with pytest.raises(wl.Error, match=rf"I\[0, 0, 1\] is {index}, out of range for the output, which has 4"):
        call("MaxUnpool", row(1, 2), row(0, index, dtype=np.int64), kernel_shape=[2], strides=[2], adapter=adapter)


@pytest.mark.parametrize(
    ("line", "index", "offsets"),
    [
        ("MaxPool shape=1x2x4x4 kernel_shape=2,2 pads=1,0,0,0", (0, 1, 0, 1), [18, 19]),
        ("Col2Im shape=1x4x4", (0, 0, 1, 1), [3, 6, 9, 12]),
        ("GlobalLpPool shape=2x2x2", (1, 0, 0), [4, 5]),
    ],
)
def test_the_inputs_that_feed_an_output(line, index, offsets):
    case = make_case(line, [], {})
    assert case.declaration.feeds(case.node, index)[0].tolist() == offsets
