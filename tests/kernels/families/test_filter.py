"""NonZero, Compress, Unique and NonMaxSuppression."""

import numpy as np
import pytest
from checking import FLAG, assert_every_variant_right, assert_matches_oracle, results_of_every_variant, shapes
from hypothesis import given, settings
from hypothesis import strategies as st

import wgpulab as wl

NAN = np.nan


@pytest.mark.parametrize(
    ("x", "want"),
    [
        (np.float32([[-0.0, 1e-45], [NAN, 0]]), [[0, 1], [1, 0]]),
        (np.int64([0, 2**32, -(2**63)]), [[1, 2]]),
        (np.zeros((2, 3), np.float32), np.zeros((2, 0), int)),
        (np.array(7, np.float32), np.zeros((0, 1), int)),
    ],
)
def test_nonzero(x, want, adapter):
    for got in results_of_every_variant("NonZero", adapter, x):
        np.testing.assert_array_equal(got, np.int64(want), strict=True)


@pytest.mark.parametrize(("condition", "want"), [([0, 1], [2]), ([1, 0, 1, 1, 1], [1, 3]), ([], [])])
def test_compress_stops_at_the_shorter_of_axis_and_condition(condition, want, adapter):
    for got in results_of_every_variant("Compress", adapter, np.float32([1, 2, 3]), np.array(condition, bool), axis=0):
        assert got.tolist() == want


def test_unique_joins_zeros_and_nans_but_not_subnormals(adapter):
    x = np.float32([NAN, -0.0, 1e-45, 0, -NAN])
    for y, *rest in results_of_every_variant("Unique", adapter, x, outputs=4):
        assert y.tobytes() == x[[1, 2, 0]].tobytes()
        assert [each.tolist() for each in rest] == [[1, 2, 0], [2, 0, 1, 0, 2], [2, 1, 2]]


def test_unique_orders_slices_by_their_first_difference(adapter):
    x = np.float32([[1, 0, 9], [1, 0, -1], [0, 5, 5], [1, 0, 9], [1, -1, 9]])
    for _, firsts in results_of_every_variant("Unique", adapter, x, axis=0, outputs=2):
        assert firsts.tolist() == [2, 4, 1, 0]


def kept_boxes(adapter, boxes, scores, **settings):
    inputs = np.float32([boxes]), np.float32([[scores]])
    cpu, gpu = results_of_every_variant(
        "NonMaxSuppression", adapter, *inputs, max_output_boxes_per_class=999, **settings
    )
    assert cpu.tolist() == gpu.tolist()
    return gpu[:, 2].tolist()


@pytest.mark.parametrize("scale", [1, 2.0**-70, 2.0**50])
def test_an_overlap_of_exactly_the_threshold_is_kept_at_any_scale(scale, adapter):
    boxes, third = np.float32([[0, 0, 1, 2], [1, 3, 0, 1]]) * scale, np.float32(1 / 3)
    assert kept_boxes(adapter, boxes, [2, 1], iou_threshold=third) == [0, 1]
    assert kept_boxes(adapter, boxes, [2, 1], iou_threshold=np.nextafter(third, np.float32(0))) == [0]


def test_a_suppressed_box_suppresses_nothing_even_across_tiles(adapter):
    chain = [[0, i, 1, i + 1.5] for i in range(600)]
    assert kept_boxes(adapter, chain, -np.arange(600), iou_threshold=0.1) == list(range(0, 600, 2))


def test_a_score_must_exceed_the_threshold(adapter):
    apart, scores = [[0, i, 1, i + 1] for i in range(4)], [0, 1e-45, NAN, -1]
    assert kept_boxes(adapter, apart, scores, score_threshold=0) == [1]
    assert kept_boxes(adapter, apart, scores) == [2, 1, 0, 3]


@pytest.mark.parametrize(
    "line",
    [
        "NonZero shape=0x3",
        "NonZero shape=3x25001",
        "Compress shape=4x0 axis=0",
        "Unique shape=0",
        "Unique shape=3x0 axis=0",
        "Unique shape=3x0 axis=1 sorted=0",
        "Unique shape=2500 pattern=ties sorted=0",
        "NonMaxSuppression shape=2x0x4",
        "NonMaxSuppression shape=2x300x4 max_output_boxes_per_class=0",
        "NonMaxSuppression shape=2x300x4 center_point_box=1 pattern=specials score_threshold=0",
    ],
)
def test_empty_and_long_inputs(line, adapter):
    assert_every_variant_right(line, adapter)


@pytest.mark.parametrize("line", ["Unique shape=9x3 axis=0 pattern=ties", "Unique pattern=nan_leading shape=9"])
def test_naive_unique_keeps_its_slices_and_indices_whole(line, adapter):
    report = wl.check(line, variant="naive", adapter=adapter)
    values, firsts, inverse, counts = report.gpu
    assert counts.sum() == len(inverse) and inverse[firsts].tolist() == list(range(len(values)))
    assert report.ok or "nan" in line


def test_naive_finds_only_the_low_word_of_an_integer(adapter):
    assert wl.check("NonZero", np.int64([2**32, 1]), variant="naive", adapter=adapter).verdict == "wrong"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Compress 'shape=4x2;4x1'", "condition must have one axis"),
        ("Unique axis=2", "Axis 2 is out of range"),
        ("NonMaxSuppression shape=1x5x3", "boxes must be batches x boxes x 4"),
        ("NonMaxSuppression 'shape=1x5x4;1x2x6'", "scores must be 1 x classes x 5"),
        ("NonMaxSuppression iou_threshold=1.5", "iou_threshold must be from 0 to 1"),
    ],
)
def test_errors(line, message, adapter):
    with pytest.raises(wl.Error, match=message):
        wl.check(line, adapter=adapter)


@settings(max_examples=20)
@given(data=st.data(), op=st.sampled_from(["NonZero", "Compress", "Unique"]), shape=shapes(1, 3))
def test_against_onnxruntime(data, op, shape, adapter):
    attrs = {} if op == "NonZero" else {"axis": data.draw(st.none() | st.integers(-len(shape), len(shape) - 1))}
    attrs |= {"sorted": data.draw(FLAG)} if op == "Unique" else {}
    assert_matches_oracle(op, data.draw, adapter, shape=shape, opset=13, **attrs)


@settings(max_examples=10)
@given(data=st.data(), count=st.integers(1, 300), centred=FLAG, most=st.integers(1, 300), percent=st.integers(0, 100))
def test_suppression_against_onnxruntime(data, count, centred, most, percent, adapter):
    attrs = {"center_point_box": centred, "max_output_boxes_per_class": most, "iou_threshold": percent / 100}
    floor = data.draw(st.sampled_from([None, 0.0]))
    assert_matches_oracle("NonMaxSuppression", data.draw, adapter, shape=(2, count, 4), score_threshold=floor, **attrs)
