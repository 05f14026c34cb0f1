import hashlib

import numpy as np
import pytest

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.core import dtypes
from wgpulab.core.dtypes import Special
from wgpulab.numerics import bits
from wgpulab.numerics.patterns import PATTERNS, find

USUAL = [dtype for dtype in dtypes.ALL if not dtype.is_small]
FLOATS = [dtype for dtype in USUAL if dtype.is_float]


def make(name, dtype, shape=(6, 2100), axes=(1,), seed=0):
    return find(name).make(np.random.default_rng(seed), dtype, shape, axes)


@pytest.mark.parametrize("name", PATTERNS)
def test_a_pattern_fills_any_shape_the_same_way_each_time(name):
    for dtype in filter(PATTERNS[name].fits, dtypes.ALL):
        for shape, axes in [((), ()), ((0, 3), (1,)), ((1,), (0,)), ((7, 2), (1,)), ((2, 3, 1, 4, 5), (0, 3))]:
            x = make(name, dtype, shape, axes)
            assert (x.shape, x.dtype, x.flags.c_contiguous) == (shape, dtype.numpy, True)
            assert x.tobytes() == make(name, dtype, shape, axes).tobytes()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    ("name", "specials"),
    [
        ("nan", {Special.NAN}),
        ("infinities", {Special.POSITIVE_INFINITY, Special.NEGATIVE_INFINITY}),
        ("subnormal", {Special.SUBNORMAL}),
        ("signed zeros", {Special.NEGATIVE_ZERO}),
        ("extremes", set()),
        ("specials", set(Special) - {Special.NONE}),
    ],
)
def test_a_float_pattern_holds_what_its_name_says(name, specials, dtype):
    assert set(bits.classify(make(name, dtype, (6, 9))).flat) - {Special.NONE} == specials


def test_patterns_follow_the_ops_axis():
    (x,) = make_case("Softmax", [], {"shape": (3, 5, 2), "axis": 1, "pattern": "nan_leading"}).inputs
    assert np.isnan(x[:, 0]).all() and not np.isnan(x[:, 1:]).any()
    assert np.isnan(make("nan_middle", dtypes.FLOAT32, (2, 5))).tolist() == [[False, False, True, False, False]] * 2
    assert np.isnan(make("nan_row", dtypes.FLOAT32, (2, 5))).all(1).tolist() == [True, False]


@pytest.mark.parametrize("dtype", USUAL, ids=str)
def test_ties_span_lanes_and_workgroups(dtype):
    for row in make("ties", dtype).astype(np.float32):
        positions = np.flatnonzero(row == row.max())
        assert {1, 32, 256, 1024} <= set(positions - positions[0])


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_extremes_reach_both_ends(dtype):
    x = make("extremes", dtype)
    x = bits.widen(x) if dtype.is_float else x
    assert (x.min(), x.max()) == dtype.limits


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_cancellation_and_large_stay_finite(dtype):
    x = bits.widen(make("cancellation", dtype))
    assert (np.abs(x.sum(1)) < np.abs(x).sum(1) / 100).all()
    assert np.isfinite(bits.widen(make("large", dtype))).all()


def test_only_duplicate_indices_repeats_an_index_without_a_reduction():
    for pattern, repeats in (("random", False), ("ties", False), ("duplicate_indices", True)):
        indices = make_case("ScatterElements", [], {"shape": 40, "pattern": pattern}).inputs[1] % 40
        assert (len(set(indices)) < len(indices)) == repeats


def test_a_pattern_that_does_not_fit_names_those_that_do():
    with pytest.raises(wl.Error, match="'nan' does not fit int8. These do: random, ties"):
        wl.check("ArgMax", dtype="int8", pattern="nan")


@pytest.mark.parametrize(("is_later", "known"), [(False, "f580a77ff527b8f6"), (True, "d3257a2a14995dda")])
def test_saved_case_lines_keep_their_inputs(is_later, known):
    """A line names its input only by pattern and seed. Changing what they give needs a new format version."""
    digest = hashlib.sha256()
    for op in ("ArgMax", "ReduceSum", "MatMul", "Einsum", "ScatterND", "ScatterElements"):
        for dtype in (dtypes.FLOAT16, dtypes.INT32):
            for name, pattern in PATTERNS.items():
                is_valid = pattern.fits(dtype) and (op.startswith("Scatter") or not pattern.needs_indices)
                if is_valid and (name == "bits") == is_later:
                    for x in make_case(f"{op} shape=7x9 dtype={dtype} pattern={name} seed=3", [], {}).inputs:
                        digest.update(x.tobytes())
    assert digest.hexdigest()[:16] == known
