"""Det."""

import numpy as np
import pytest
from checking import assert_every_variant_right, assert_matches_oracle, results_of_every_variant, shapes
from hypothesis import given, settings
from hypothesis import strategies as st

import wgpulab as wl
from wgpulab.ops import OPS

TINY, HUGE = 2.0**-140, 2.0**120


@pytest.mark.parametrize(
    ("x", "want"),
    [
        ([[0, 2], [3, 0]], -6),
        ([[1, 2], [2, 4]], 0),
        ([[0, 1], [0, 2]], 0),
        (np.diag([HUGE, HUGE, TINY, TINY]), 2.0**-40),
        ([[HUGE, TINY], [HUGE, 2 * TINY]], 2.0**-20),
        ([[1, HUGE, 0], [0, 1, HUGE], [0, 0, 1]], 1),
        ([[TINY]], TINY),
        ([[0, np.nan], [0, 1]], np.nan),
        (np.zeros((0, 0)), 1),
    ],
)
def test_known_answers(x, want, adapter):
    for got in results_of_every_variant("Det", adapter, np.float32(x)):
        np.testing.assert_array_equal(got, np.float32(want))


@pytest.mark.parametrize("shape", ["2x70x70", "0x3x3"])
def test_large_matrices_and_none(shape, adapter):
    assert_every_variant_right("Det", adapter, shape=shape, dtype="float32")


def test_the_bound_is_narrow_for_a_well_conditioned_matrix_however_it_is_scaled():
    x = np.float32([[3, 1], [1, 2]]) * np.float32([[2.0**40], [2.0**-40]]) * np.float32([2.0**-30, 2.0**30])
    (expected,) = OPS["Det"].expect(OPS["Det"].bind([x], {}))
    assert expected.value == 5
    assert not expected.agrees_with(np.array(5.0001, np.float32))


def test_naive_overflows_on_the_way(adapter):
    x = np.diag(np.float32([HUGE, HUGE, 1 / HUGE]))
    assert wl.check("Det", x, variant="naive", adapter=adapter).verdict == "wrong"


@pytest.mark.parametrize("shape", ["4", "2x3"])
def test_a_matrix_must_be_square(shape, adapter):
    with pytest.raises(wl.Error, match="two axes of one size"):
        wl.check("Det", shape=shape, adapter=adapter)


@settings(max_examples=15)
@given(data=st.data(), batch=shapes(0, 2), size=st.integers(1, 10))
def test_against_onnxruntime(data, batch, size, adapter):
    assert_matches_oracle("Det", data.draw, adapter, shape=(*batch, size, size))
