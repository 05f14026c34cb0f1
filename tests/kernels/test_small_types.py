"""The types of 8 bits or fewer: every value, every tie between two of them, and what lies beyond."""

import ml_dtypes
import numpy as np
import pytest
from checking import assert_all_are, assert_every_variant_right, results_of_every_variant, typed

import wgpulab as wl
from wgpulab.core import dtypes
from wgpulab.numerics import bits

FLOATS = [each for each in dtypes.SMALL if each.is_float]


def every_value(dtype):
    return bits.from_bits(np.arange(dtype.mask + 1), dtype)


def around_every_tie(dtype, wide):
    values = np.unique(np.abs(bits.widen(every_value(dtype))))
    values = values[np.isfinite(values)]
    values = np.r_[values, 2 * values[-1] - values[-2], 2 * values[-1]]
    with np.errstate(over="ignore"):
        points = np.r_[values, (values[1:] + values[:-1]) / 2, 1e-44, 1e38, np.inf, np.nan].astype(wide)
    points = np.r_[points, np.nextafter(points, wide(0)), np.nextafter(points, wide(np.inf))]
    return np.r_[points, -points]


@pytest.mark.parametrize("dtype", dtypes.SMALL, ids=str)
def test_every_value_widens_as_ml_dtypes_has_it_and_comes_back(dtype, adapter):
    wide = wl.run("Cast", x := every_value(dtype), to="float32", adapter=adapter)
    assert_all_are([wide], x.astype(np.float32))
    assert_all_are([wl.run("Cast", wide, to=dtype.name, saturate=0, adapter=adapter)], x)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_float32_rounds_once_to_nearest_even(dtype, adapter):
    x = around_every_tie(dtype, np.float32)
    for saturate in (0, 1):
        assert wl.check("Cast", x, to=dtype.name, saturate=saturate, adapter=adapter).verdict == "exact"
    if dtype != dtypes.FLOAT8_E8M0:
        x = x[~np.isnan(x)]
        assert_all_are([wl.run("Cast", x, to=dtype.name, saturate=0, adapter=adapter)], x.astype(dtype.numpy))


def test_a_float64_or_a_long_integer_is_not_rounded_twice(adapter):
    above_a_tie = np.array([1.0625 + 2.0**-40, 1e300, -np.inf])
    assert_all_are(
        results_of_every_variant("Cast", adapter, above_a_tie, to="float8e4m3fn"),
        typed([1.125, 448, -448], "float8_e4m3fn"),
    )
    assert_all_are(
        [wl.run("Cast", np.array([2**60 + 1]), to="float8e8m0", adapter=adapter)], typed([2.0**61], "float8e8m0")
    )


@pytest.mark.parametrize(("mode", "want"), [("up", [2, 2, 4]), ("down", [1, 1, 4]), ("nearest", [1, 2, 4])])
def test_powers_of_two_round_as_asked(mode, want, adapter):
    got = wl.run("Cast", np.float32([1.25, 1.5, 4]), to="float8e8m0", round_mode=mode, adapter=adapter)
    assert_all_are([got], typed(want, "float8e8m0"))


def test_an_infinity_only_saturates_from_opset_24_where_there_is_no_negative_zero(adapter):
    x = np.float32([np.inf, 1e9])
    for opset, want in ((21, [np.nan, 240]), (24, [240, 240])):
        assert_all_are(
            [wl.run("Cast", x, to="float8e4m3fnuz", opset=opset, adapter=adapter)], typed(want, "float8e4m3fnuz")
        )


def test_int4_saturates_when_quantised_but_not_when_cast(adapter):
    x, zero = np.float32([-20, -2.5, 3.5, 9]), np.array(1, ml_dtypes.int4)
    assert_all_are([wl.run("QuantizeLinear", x, np.float32(1), zero, adapter=adapter)], typed([-8, -1, 5, 7], "int4"))
    assert_all_are([wl.run("Cast", x, to="int4", adapter=adapter)], typed([0, -2, 3, 0], "int4"))
    assert_all_are([wl.run("Cast", x.astype(np.int32), to="int4", adapter=adapter)], typed([-4, -2, 3, -7], "int4"))


def test_a_table_of_int4_is_gathered_along_any_axis(adapter):
    data = np.resize(every_value(dtypes.parse("int4")), (20, 3))
    scales, zeros = np.float32([[1, 2, 3], [4, 5, 6]]), np.ones((2, 3), ml_dtypes.int4)
    table = (data.astype(np.float32) - 1) * scales[np.arange(20) // 16]
    for axis, indices in ((0, np.array([17, -20])), (1, np.array([[2], [0]]))):
        attrs = {"gather_axis": axis, "quantize_axis": 0, "block_size": 16}
        results = results_of_every_variant("GatherBlockQuantized", adapter, data, indices, scales, zeros, **attrs)
        assert_all_are(results, table.take(indices, axis))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", dtypes.SMALL, ids=str)
def test_casts_and_quantisation_to_it_are_exact(dtype, adapter):
    if dtype.is_float:
        assert wl.check("Cast", around_every_tie(dtype, np.float64), to=dtype.name, adapter=adapter).verdict == "exact"
    for source, pattern in (("float16", "specials"), ("int64", "large"), ("int4", "ramp"), ("float8_e5m2", "ramp")):
        report = wl.check("Cast", shape=300, dtype=source, pattern=pattern, to=dtype.name, adapter=adapter)
        assert report.verdict == "exact", report
    for pattern in ("random", "specials") if dtype != dtypes.FLOAT8_E8M0 else ():
        assert_every_variant_right("QuantizeLinear", adapter, pattern=pattern, output_dtype=dtype.name)
