"""Pow: exact results, special values, and every type of exponent."""

import itertools
import math

import numpy as np
import pytest
from checking import assert_right

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.core import dtypes
from wgpulab.numerics import bits

INF, NAN = np.inf, np.nan
LOWEST = -(2**63)


def assert_gives(base, exponent, want, adapter):
    report = wl.check("Pow", base, exponent, adapter=adapter)
    for got in (report.gpu, report.cpu):
        assert bits.same_bits(got, np.asarray(want, base.dtype)).all(), got


def test_a_power_that_a_float_holds_is_exact(adapter):
    triples = [(x, n, x**n) for n in range(1, 24) for x in range(-4096, 4096) if abs(x**n) <= 2**24]
    base, exponent, want = np.float32(triples).T
    scale = np.round(100 / exponent) - np.round(12 / exponent)
    assert_gives(base, exponent, want, adapter)
    assert_gives(np.ldexp(base, -scale.astype(int)), exponent, np.ldexp(want, -(scale * exponent).astype(int)), adapter)
    roots = np.arange(4096, dtype=np.float32)
    assert_gives(roots * roots, np.float32(0.5), roots, adapter)


@pytest.mark.parametrize("exponent", [2, 3])
def test_squares_and_cubes_hold_the_bound(exponent, adapter):
    x = np.random.default_rng(0).integers(2**32, size=8000, dtype=np.uint32).view(np.float32)
    x[:5] = [0, -0.0, INF, -INF, NAN]
    assert_right(make_case("Pow", [x, np.float32(exponent)], {}), adapter)


def test_the_first_power_changes_nothing(adapter):
    x = np.random.default_rng(0).integers(2**32, size=16000, dtype=np.uint32).view(np.float32)
    assert_gives(x, np.float32(1), x, adapter)


@pytest.mark.parametrize(
    "cases",
    [
        [(NAN, 0, 1), (1, NAN, 1), (-1, INF, 1), (-1, NAN, NAN), (NAN, 2, NAN)],
        [(-0.0, 3, -0.0), (-0.0, -3, -INF), (-0.0, -2, INF), (-0.0, 0.5, 0), (0, 1e-45, 0), (0, -1e-45, INF)],
        [(-INF, 3, -INF), (-INF, -3, -0.0), (-INF, 0.5, INF), (0.5, INF, 0), (-0.5, -INF, INF)],
        [(-2, 3, -8), (-2, 0.5, NAN), (-2, 1e-45, NAN), (-2, 2.0000002, NAN), (-1, 2**24 - 1, -1), (-1, 1e30, 1)],
        [(2, -149, 2.0**-149), (2.0**-148, 0.5, 2.0**-74), (2, 128, INF), (-2, -151, -0.0)],
    ],
    ids=["ones", "zeros", "infinities", "negative", "range"],
)
def test_special_values_follow_ieee(cases, adapter):
    assert_gives(*np.float32(cases).T, adapter)


@pytest.mark.parametrize("dtype", [dtypes.FLOAT32, dtypes.FLOAT64], ids=str)
def test_the_bound_holds_where_the_result_spans_the_range(dtype, adapter):
    rng, info = np.random.default_rng(0), np.finfo(dtype.numpy)
    base = np.exp2(rng.choice([-1, 1], 8000) * 2 ** rng.uniform(2 - info.nmant, 6, 8000)).astype(dtype.numpy)
    exponent = (rng.uniform(-1.2, 1.02, 8000) * info.maxexp / np.log2(base)).astype(dtype.numpy)
    assert_right(make_case("Pow", [base, exponent], {}), adapter)


def test_a_long_exponent_keeps_its_last_bit(adapter):
    assert_gives(np.float32([-1, -1, -2]), np.int64([2**62 + 1, LOWEST, 2**60 + 1]), [-1, 1, -INF], adapter)
    assert_gives(np.float32([-1, -2]), np.float64([2**53 - 1, 1 + 2.0**-52]), [-1, NAN], adapter)


def test_integer_powers_are_exact_and_wrap(adapter):
    cases = [(7, 22, 7**22), (-3, 39, -(3**39)), (2, 64, 0), (0, 0, 1), (2, -1, 0), (-1, -3, -1), (0, -1, LOWEST)]
    assert_gives(*np.int64(cases).T, adapter)


def test_an_integer_to_a_float_power_is_truncated_exactly(adapter):
    cases = [
        (7, 22, 7**22),
        (3**38, 0.5, 3**19),
        (3**38 - 1, 0.5, 3**19 - 1),
        (2**63 - 1, 1, 2**63 - 1),
        (10**12 + 1, 1.5, math.isqrt((10**12 + 1) ** 3)),
        (-2, 3, -8),
        (5, -1e-30, 0),
        (5, 1e-30, 1),
        (2, 63, LOWEST),
        (-2, 0.5, LOWEST),
    ]
    base, exponent, want = zip(*cases, strict=True)
    assert_gives(np.int64(base), np.float32(exponent), want, adapter)


EXPONENT_TYPES = [f"{kind}{width}" for kind in ("int", "uint") for width in (8, 16, 32, 64)]
EXPONENT_TYPES += ["float16", "bfloat16", "float32", "float64"]
PAIRS = [
    *itertools.product(["float32", "int64"], EXPONENT_TYPES),
    *itertools.product(["float16", "float64", "int32"], ["int8", "uint64", "float32", "float64"]),
]


@pytest.mark.parametrize(("base_type", "exponent_type"), PAIRS)
def test_mixed_types(base_type, exponent_type, adapter):
    rng = np.random.default_rng(0)

    def values(dtype):
        any_bits = bits.from_bits(rng.integers(dtype.mask, size=20, dtype=dtype.unsigned), dtype)
        ordinary = np.concatenate([np.arange(-4, 9), rng.uniform(0, 12, 12)])
        if dtype.is_float:
            return np.concatenate([any_bits, np.append(ordinary, [INF, -INF, NAN, -0.0, 0.5]).astype(dtype.numpy)])
        return np.concatenate([any_bits, ordinary.astype(int).astype(dtype.numpy), np.array(dtype.limits, dtype.numpy)])

    base, exponent = values(dtypes.parse(base_type)), values(dtypes.parse(exponent_type))
    assert_right(make_case("Pow", [base[:, None], exponent], {}), adapter)
