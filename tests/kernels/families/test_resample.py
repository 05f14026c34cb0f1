"""Resize, Upsample, GridSample, AffineGrid, RoiAlign and MaxRoiPool."""

import numpy as np
import pytest
from checking import FLAG, assert_matches_oracle, assert_right, on_onnxruntime, results_of_every_variant
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from onnx.reference import ReferenceEvaluator

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.ops import OPS
from wgpulab.ops.resample import filters, scaling
from wgpulab.ops.spec.onnx_model import to_model

NAN, INF, HUGE = np.nan, np.inf, 3e38
SIDES = st.integers(2, 9)


def floats(*values):
    return np.array(values, np.float32)


def one_of(draw, options):
    return draw(st.sampled_from(list(options)))


def on_the_evaluator(case):
    model, feeds = to_model(case.node)
    return ReferenceEvaluator(model).run(None, feeds)


@settings(max_examples=15)
@given(data=st.data())
def test_resize_matches_onnxruntime(data, adapter):
    draw = data.draw
    mode, transformation = one_of(draw, filters.modes(19)), one_of(draw, scaling.transformations(19))
    attrs = {"mode": mode, "coordinate_transformation_mode": transformation}
    # Scales that are powers of two keep its float coordinates on the right side of every tie.
    if mode == "nearest" or transformation == scaling.CROP or draw(FLAG):
        attrs |= {"scales": [1, 1, one_of(draw, [0.5, 2, 4]), one_of(draw, [0.5, 2])]}
    else:
        attrs |= {"sizes": [2, 1, draw(SIDES), draw(SIDES)]}
    if transformation == scaling.CROP:
        attrs |= {"roi": [0, 0, -0.2578125, 0.1328125, 1, 1, 0.8828125, 1.2578125], "extrapolation_value": 9}
    if mode == "nearest":
        attrs["nearest_mode"] = one_of(draw, filters.ROUNDINGS)
    if mode == "cubic":
        attrs |= {"exclude_outside": draw(FLAG), "cubic_coeff_a": one_of(draw, [-0.75, -0.5])}
    assert_matches_oracle("Resize", draw, adapter, shape=(2, 1, draw(SIDES), draw(SIDES)), **attrs)


@settings(max_examples=10)
@given(data=st.data())
def test_resize_on_any_axes_and_with_antialias_matches_the_evaluator(data, adapter):
    draw = data.draw
    attrs = {
        "mode": one_of(draw, ["linear", "cubic"]),
        "coordinate_transformation_mode": one_of(draw, ["half_pixel", "asymmetric", "align_corners"]),
        "keep_aspect_ratio_policy": one_of(draw, scaling.POLICIES),
        "axes": one_of(draw, [(0, 2), (-1, 0)]),
        "sizes": [draw(SIDES), draw(SIDES)],
        "antialias": 1,
        "exclude_outside": draw(FLAG),
    }
    shape = (draw(st.integers(5, 13)), 2, draw(st.integers(5, 13)))
    assert_matches_oracle("Resize", draw, adapter, oracle=on_the_evaluator, shape=shape, **attrs)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("line", ["Resize opset=10 scales=1,1,0.6,1.7", "Upsample opset=7 scales=1,1,1.5,2.5"])
@settings(max_examples=1)
@given(data=st.data())
def test_the_oldest_versions_match_onnxruntime(data, line, mode, adapter):
    assert_matches_oracle(line, data.draw, adapter, mode=mode)


@settings(max_examples=10)
@given(data=st.data())
def test_grid_sample_matches_onnxruntime(data, adapter):
    draw = data.draw
    mode, padding = one_of(draw, ["linear", "nearest", "cubic"]), one_of(draw, ["zeros", "border", "reflection"])
    sizes = [draw(SIDES) for _ in range(2 if mode == "cubic" else draw(st.integers(2, 3)))]
    shapes = [(2, 2, *sizes), (2, *[3] * len(sizes), len(sizes))]
    attrs = {"mode": mode, "padding_mode": padding, "align_corners": draw(FLAG)}
    oracle = on_the_evaluator if (mode, padding) == ("cubic", "border") else on_onnxruntime
    assert_matches_oracle("GridSample", draw, adapter, oracle=oracle, shape=shapes, **attrs)


@settings(max_examples=10)
@given(data=st.data())
def test_regions_and_affine_grids_match_onnxruntime(data, adapter):
    draw = data.draw
    sizes, bins = (draw(SIDES), draw(SIDES)), [draw(st.integers(1, 4)) for _ in range(2)]
    region = {
        "opset": 16,
        "shape": (2, 2, *sizes),
        "spatial_scale": one_of(draw, [1, 0.3]),
        "seed": draw(st.integers(0, 9)),
    }
    aligning = {
        "mode": one_of(draw, ["avg", "max"]),
        "coordinate_transformation_mode": one_of(draw, ["half_pixel", "output_half_pixel"]),
        "sampling_ratio": draw(st.integers(0, 3)),
    }
    assert_matches_oracle("RoiAlign", draw, adapter, output_height=bins[0], output_width=bins[1], **region, **aligning)
    assert_matches_oracle("MaxRoiPool", draw, adapter, pooled_shape=bins, **region)
    size = (2, 1, *[3] * draw(FLAG), *sizes)
    theta = (2, len(size) - 2, len(size) - 1)
    assert_matches_oracle("AffineGrid", draw, adapter, shape=theta, size=size, align_corners=draw(FLAG))


@pytest.mark.parametrize(
    ("line", "x", "want"),
    [
        # New index 5 lies at 5.5 * 26 / 11 - 0.5, which is exactly 12.5.
        ("sizes=11 nearest_mode=round_prefer_floor", np.arange(26), [1, 3, 5, 8, 10, 12, 15, 17, 20, 22, 24]),
        ("sizes=11 nearest_mode=round_prefer_ceil", np.arange(26), [1, 3, 5, 8, 10, 13, 15, 17, 20, 22, 24]),
        ("scales=2 mode=linear coordinate_transformation_mode=asymmetric", floats(1, INF), [1, INF, INF, INF]),
        ("scales=2 mode=linear", floats(0, 2**-140), [0, 2**-142, 3 * 2**-142, 2**-140]),
        ("scales=2 mode=cubic", floats(2**127, 2**127) * 1.875, [1.875 * 2**127] * 4),
        ("sizes=1 mode=linear", np.array([2**62 + 1, 2**62 + 5]), [2**62 + 3]),
        ("sizes=3 mode=linear", np.array([2**63 - 1] * 7), [2**63 - 1] * 3),
        ("scales=2 mode=linear", np.array([-3, -1]), [-3, -2, -2, -1]),
        ("scales=2 mode=cubic", np.array([0, 255], np.uint8), [0, 58, 197, 255]),
        (
            f"sizes=3 roi=0,2 extrapolation_value=7 coordinate_transformation_mode={scaling.CROP}",
            floats(1, 2),
            [1, 2, 7],
        ),
    ],
)
def test_resize_on_ties_infinities_range_ends_and_integers(line, x, want, adapter):
    for y in results_of_every_variant(f"Resize {line}", adapter, x):
        assert_array_equal(y, np.array(want, x.dtype))


@pytest.mark.parametrize(
    ("padding", "want"),
    [
        ("zeros", [NAN, 0, 0, 0, 0, 15]),
        ("border", [NAN, 30, 10, 30, 10, 15]),
        ("reflection", [NAN, NAN, NAN, 10, 30, 15]),
    ],
)
def test_grid_sample_far_outside_and_on_nan(padding, want, adapter):
    x, grid = floats(10, 20, 30).reshape(1, 1, 3), floats(NAN, INF, -INF, 1e30, -3, -0.5).reshape(1, 6, 1)
    for y in results_of_every_variant("GridSample", adapter, x, grid, padding_mode=padding, align_corners=1):
        assert_array_equal(y.ravel(), want)


def test_grid_sample_keeps_a_constant_integer_image(adapter):
    x, grid = np.full((1, 1, 4, 4), 2**31 - 7, np.int32), np.linspace(-0.7, 0.7, 18, dtype=np.float32)
    assert (wl.run("GridSample", x, grid.reshape(1, 3, 3, 2), adapter=adapter) == 2**31 - 7).all()


def test_max_roi_pool_rounds_corners_and_gives_zero_outside(adapter):
    x, rois = -np.arange(1, 8, dtype=np.float32).reshape(1, 1, 1, 7), floats(0, 2.5, 0, 9, 0).reshape(1, 5)
    for y in results_of_every_variant("MaxRoiPool", adapter, x, rois, pooled_shape=[1, 3]):
        assert_array_equal(y.ravel(), [-4, -6, 0])


@pytest.mark.parametrize("software", [True, False])
@pytest.mark.parametrize("mode", ["avg", "max"])
def test_roi_align_on_huge_reversed_and_empty_regions(mode, software, adapter, plan_as):
    plan_as(software=software)
    x = np.random.default_rng(0).standard_normal((1, 2, 20, 30), np.float32)
    rois = floats([-4e4, -3, 4e4, 25], [0, 0, 30, 20], [9, 9, 2, 2], [5, 5, 5, 5], [50, 50, 60, 60])
    for ratio in (0, 3):
        case = make_case("RoiAlign", [x, rois, np.zeros(5, np.int64)], {"mode": mode, "sampling_ratio": ratio})
        assert_right(case, adapter)


@pytest.mark.parametrize(
    "line",
    [
        "Resize shape=70x60 sizes=1,2 mode=cubic antialias=1 pattern=constant",
        "Resize shape=2x1x2x2x1x2x2x2 scales=2,2,1,1.5,1,0.5,2,1 mode=linear",
        "Resize shape=scalar",
        "Resize shape=0x3x4 mode=linear",
        "Resize shape=3x4 sizes=0,5 mode=cubic antialias=1",
        "Resize dtype=float64 pattern=subnormal",
        "GridSample shape=0x2x3x3",
        "GridSample shape=2x2x1x1 mode=cubic padding_mode=reflection align_corners=1",
        "AffineGrid size=3,1,0,4",
        "RoiAlign 'shape=2x2x6x7;0x4'",
        "MaxRoiPool shape=1x2x40x30 pooled_shape=1,1 pattern=ties",
    ],
)
def test_long_filters_high_ranks_and_empty_inputs(line, adapter):
    assert_right(make_case(line, [], {}), adapter)


def test_naive_resize_misses_a_tie(adapter):
    lines = [f"Resize shape={2 * size + 6} sizes={size} pattern=ramp" for size in range(11, 41, 2)]
    assert not all(wl.check(line, variant="naive", adapter=adapter) for line in lines)
    assert all(wl.check(line, adapter=adapter) for line in lines)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Resize scales=1,1,2,2 sizes=1,1,2,2", "scales or sizes, and not both"),
        ("Resize scales=2,2", "scales has 2 entries, but the resized axes need 4"),
        ("Resize scales=1,1,0,2", "above 0"),
        ("Resize scales=1,1,nan,2", "must be finite"),
        ("Resize scales=1,1,1e9,1e9", "too large"),
        ("Resize scales=2,2 axes=1,-3", "names one axis twice"),
        ("Resize shape=0x3 sizes=2,3", "an empty axis must stay empty"),
        (f"Resize coordinate_transformation_mode={scaling.CROP}", "roi has 0 entries"),
        ("Resize antialias=1", "antialias needs mode"),
        ("Resize opset=10 mode=cubic", "allows: nearest, linear"),
        ("Upsample scales=1,1,0.5,1", "1 or more"),
        ("GridSample 'shape=1x1x3x3;1x2x2x3'", r"grid must have shape \(1, any, any, 2\)"),
        ("GridSample opset=16 mode=linear", "allows: bilinear"),
        ("AffineGrid size=2,1,4,4", r"theta must have shape \(2, 2, 3\)"),
        ("RoiAlign sampling_ratio=-1", "sampling_ratio must be from 0"),
        ("MaxRoiPool pooled_shape=0,2", "pooled_shape is"),
    ],
)
def test_bad_arguments_are_named(line, message, adapter):
    with pytest.raises(wl.Error, match=message):
        wl.check(line, adapter=adapter)


@pytest.mark.parametrize("call", [wl.run, wl.check])
@pytest.mark.parametrize(
    ("op", "operands", "message"),
    [
        ("RoiAlign", [floats([0, 0, 1, 1]), np.array([2])], r"batch_indices\[0\] is 2, out of range for a batch of 2"),
        ("RoiAlign", [floats([0, 0, NAN, 1]), np.array([0])], r"rois\[0, 2\] is nan"),
        ("MaxRoiPool pooled_shape=1,1", [floats([-1, 0, 0, 1, 1])], r"rois\[0, 0\] is -1.0, out of range for a batch"),
        ("MaxRoiPool pooled_shape=1,1", [floats([0, 0, 0, 1, INF])], r"rois\[0, 4\] is inf"),
    ],
)
def test_bad_regions_are_named(call, op, operands, message, adapter):
    with pytest.raises(wl.Error, match=message):
        call(op, np.ones((2, 1, 3, 3), np.float32), *operands, adapter=adapter)


def test_the_pixels_that_feed_a_resized_one():
    node = make_case("Resize shape=3x4 scales=1,2 mode=linear", [], {}).node
    assert [OPS["Resize"].feeds(node, (1, column))[0].tolist() for column in (0, 3)] == [[4], [5, 6]]
