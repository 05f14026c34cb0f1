"""TopK."""

import numpy as np
import pytest
from checking import FLAG, assert_every_variant_right, assert_matches_oracle, results_of_every_variant, shapes
from hypothesis import given, settings
from hypothesis import strategies as st

import wgpulab as wl

INF, NAN = np.inf, np.nan


@pytest.mark.parametrize(
    ("dtype", "x", "largest", "want"),
    [
        ("float32", [-INF, -INF, -3e38, -INF], 1, [2, 0, 1]),
        ("float32", [INF, INF, 3e38, INF], 0, [2, 0, 1]),
        ("float32", [-0.0, 1e-45, 0.0, -0.0], 1, [1, 0, 2]),
        ("float32", [INF, -NAN, 1, NAN], 1, [1, 3, 0]),
        ("float32", [NAN, -NAN, INF, NAN], 0, [2, 0, 1]),
        ("int64", [2**32, 2**32 - 1, -(2**63), 2**32 + 1], 1, [3, 0, 1]),
        ("int64", [2**63 - 1] * 4, 0, [0, 1, 2]),
    ],
)
def test_known_orders(dtype, x, largest, want, adapter):
    x = np.array(x, dtype)
    for values, indices in results_of_every_variant("TopK", adapter, x, k=3, largest=largest):
        assert indices.tolist() == want
        assert values.tobytes() == x[want].tobytes()


@pytest.mark.parametrize(
    "line",
    [
        "TopK shape=2x5003 k=5003 pattern=ties",
        "TopK shape=1x17500 k=17500 dtype=int8",
        "TopK shape=2x2100 k=1500 dtype=int64 pattern=extremes",
        "TopK shape=3x7001 k=300 pattern=nan",
        "TopK shape=2x40001 k=50 pattern=ramp",
        "TopK shape=3000x3 axis=0 k=7 pattern=constant",
        "TopK shape=3x5 k=0",
        "TopK shape=0x5 k=2",
    ],
)
def test_any_k_of_any_row(line, adapter):
    assert_every_variant_right(line, adapter)


def test_select_has_room_when_few_threads_hold_all_the_best(adapter):
    x = -(np.arange(4096, dtype=np.float32) % 256)
    assert "select" in assert_every_variant_right("TopK", adapter, x, k=64)


def test_naive_loses_its_way_at_a_nan(adapter):
    assert wl.check("TopK pattern=nan_middle variant=naive", adapter=adapter).verdict == "wrong"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("TopK shape=3x5 k=6", "k is 6, but must be from 0 to 5"),
        ("TopK k=-1", "k is -1"),
        ("TopK shape=9000 variant=select", "cannot hold"),
        ("TopK variant=blocks", "too short"),
    ],
)
def test_errors(line, message, adapter):
    with pytest.raises(wl.Error, match=message):
        wl.check(line, adapter=adapter)


@settings(max_examples=15)
@given(data=st.data(), shape=shapes(1, 5), largest=FLAG, pattern=st.sampled_from(["random", "ties"]))
def test_against_onnxruntime(data, shape, largest, pattern, adapter):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    k = data.draw(st.integers(1, shape[axis]))
    assert_matches_oracle("TopK", data.draw, adapter, shape=shape, axis=axis, k=k, largest=largest, pattern=pattern)
