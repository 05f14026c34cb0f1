"""CumSum, CumProd and LogCumSumExp."""

import numpy as np
import pytest
from checking import FLAG, assert_matches_oracle, assert_right, results_of_every_variant, shapes
from hypothesis import given, settings
from hypothesis import strategies as st

import wgpulab as wl
from wgpulab.check.arguments import make_case

INF, NAN, TINY, HUGE = np.inf, np.nan, 2.0**-149, 2.0**127


@pytest.mark.parametrize(
    ("op", "dtype", "x", "attrs", "want"),
    [
        ("CumSum", "float32", [1, 2, 3], {"exclusive": 1}, [0, 1, 3]),
        ("CumSum", "float32", [1, 2, 3], {"reverse": 1}, [6, 5, 3]),
        ("CumSum", "float32", [1, INF, 3], {"reverse": 1, "exclusive": 1}, [INF, 3, 0]),
        ("CumSum", "float32", [TINY, TINY, -3 * TINY], {}, [TINY, 2 * TINY, -TINY]),
        ("CumSum", "float32", [HUGE, HUGE, -HUGE], {}, [HUGE, INF, HUGE]),
        ("CumSum", "float32", [1, INF, -INF, 1], {}, [1, INF, NAN, NAN]),
        ("CumSum", "float16", [2048, 1, 1, 1, 1], {}, [2048, 2048, 2050, 2052, 2052]),
        ("CumSum", "int64", [2**32 - 1, 1, 2**63 - 2**32], {}, [2**32 - 1, 2**32, -(2**63)]),
        ("CumProd", "float32", [2, 0, 5], {"exclusive": 1}, [1, 2, 0]),
        ("CumProd", "float32", [TINY, TINY, HUGE, HUGE], {}, [TINY, 0, 0, 2.0**-44]),
        ("LogCumSumExp", "float32", [-INF, -INF, 1000, -1000], {}, [-INF, -INF, 1000, 1000]),
        ("LogCumSumExp", "float32", [TINY, INF, INF, NAN, 0], {}, [TINY, INF, INF, NAN, NAN]),
    ],
)
def test_known_answers(op, dtype, x, attrs, want, adapter):
    for got in results_of_every_variant(op, adapter, np.array(x, dtype), axis=0, **attrs):
        np.testing.assert_array_equal(got, np.array(want, dtype))


def test_a_tiny_term_beside_zero_keeps_its_digits(adapter):
    y = wl.run("LogCumSumExp", np.float32([0, -60]), adapter=adapter)
    np.testing.assert_allclose(y, [0, np.exp(-60.0)], rtol=1e-6)


@pytest.mark.parametrize(
    "line",
    [
        "CumSum shape=140001 pattern=constant",
        "CumSum shape=2x9001 dtype=int32 reverse=1 exclusive=1",
        "CumSum shape=2500x20 axis=0 dtype=int32",
        "CumSum shape=3x0x2 axis=1",
        "CumProd shape=0x4",
    ],
)
def test_long_ragged_and_empty_rows_as_planned_for_a_real_gpu(line, adapter, plan_as):
    plan_as(software=False)
    assert_right(make_case(line, [], {}), adapter)


def test_naive_overflows_for_good(adapter):
    assert (
        wl.check("CumSum", np.float32([HUGE, HUGE, -HUGE]), axis=0, variant="naive", adapter=adapter).verdict == "wrong"
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("CumSum axis=2", "Axis 2 is out of range"),
        ("CumSum shape=scalar", "a scalar has no axes"),
        ("CumProd reverse=2", "reverse must be 0 or 1"),
        ("CumSum shape=200000 variant=one_pass", "use 'split'"),
    ],
)
def test_errors(line, message, adapter):
    with pytest.raises(wl.Error, match=message):
        wl.check(line, adapter=adapter)


@settings(max_examples=15)
@given(data=st.data(), shape=shapes(1, 5), reverse=FLAG, exclusive=FLAG)
def test_against_onnxruntime(data, shape, reverse, exclusive, adapter):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    assert_matches_oracle("CumSum", data.draw, adapter, shape=shape, axis=axis, reverse=reverse, exclusive=exclusive)
