"""Elementwise ops over the whole range of each dtype, bit for bit against NumPy's or Python's own arithmetic."""

import itertools
import operator
from fractions import Fraction

import numpy as np
import pytest

import wgpulab as wl
from wgpulab.core import dtypes
from wgpulab.numerics import bits

COUNT = 4099
FLOATS = ("float32", "float16", "bfloat16", "float64")
IEEE = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Sqrt": np.sqrt}


def hard_floats(name, count=1):
    """Each pair of landmarks, then numbers of every size. Short fractions make ties, and near exponents cancel."""
    dtype, rng = dtypes.parse(name), np.random.default_rng(0)
    unit, top = 1 << dtype.fraction_bits, dtype.infinity_bits >> dtype.fraction_bits
    one = top // 2 * unit
    sizes = [0, 1, 3, unit - 1, unit, one - unit, one - 1, one, one + unit // 2, one + dtype.fraction_bits * unit - 1]
    sizes += [dtype.infinity_bits + step for step in (-1, 0, 1)]
    landmarks = np.array(
        list(itertools.product(sizes + [size | dtype.sign_bit for size in sizes], repeat=2)), np.uint64
    )

    def draw(low, high):
        return rng.integers(low, high, (COUNT, 2)).astype(np.uint64)

    centres = np.array([0, dtype.fraction_bits + 4, top // 4, top // 2, top // 2 + 12, top], np.int64)
    near = np.clip(rng.choice(centres, (COUNT, 2)) + rng.integers(-12, 12, (COUNT, 2)), 0, top - 1).astype(np.uint64)
    fields = np.where(draw(0, 4) == 0, draw(0, top), near)
    dropped = draw(0, dtype.fraction_bits) * draw(0, 2)
    drawn = (draw(0, 2) << (dtype.bits - 1)) | (fields << dtype.fraction_bits) | (draw(0, unit) >> dropped << dropped)
    return list(bits.from_bits(np.concatenate([landmarks, drawn]).T[:count].copy(), dtype))


def hard_integers(name):
    """Each pair of landmarks, then numbers of every length."""
    dtype, rng = dtypes.parse(name), np.random.default_rng(0)
    low, high = dtype.limits
    marks = [value for value in (low, low + 1, -7, -1, 0, 1, 3, 2**31, 2**32, high - 1, high) if low <= value <= high]
    drawn = rng.integers(low, high, (500, 2), name, endpoint=True) >> rng.integers(0, dtype.bits, (500, 2), name)
    return list(np.concatenate([np.array(list(itertools.product(marks, repeat=2)), name), drawn]).T.copy())


def assert_same_bits(got, want, *inputs):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    wrong = np.flatnonzero(~bits.same_bits(got, want))[:3]
    assert not wrong.size, [each[wrong] for each in (*inputs, got, want)]


@pytest.mark.parametrize("op", IEEE)
@pytest.mark.parametrize(
    ("dtype", "variant"),
    [*((name, "strided") for name in FLOATS), ("float32", "vec4"), ("float32", "strict"), ("float64", "strict")],
)
def test_arithmetic_is_ieee(op, dtype, variant, adapter):
    inputs = hard_floats(dtype, IEEE[op].nin)
    with np.errstate(all="ignore"):
        assert_same_bits(wl.run(op, *inputs, variant=variant, adapter=adapter), IEEE[op](*inputs), *inputs)


@pytest.mark.parametrize("op", IEEE)
def test_strict_has_no_float_in_it(op, adapter):
    assert "f32" not in wl.check(op, variant="strict", adapter=adapter).wgsl


@pytest.mark.parametrize("dtype", ["float32", "float16", "float64"])
@pytest.mark.parametrize(
    ("op", "attrs", "operation"),
    [
        ("Mod", {"fmod": 0}, np.mod),
        ("Mod", {"fmod": 1}, np.fmod),
        ("Reciprocal", {}, np.reciprocal),
        ("Floor", {}, np.floor),
        ("Ceil", {}, np.ceil),
        ("Round", {}, np.rint),
        ("LessOrEqual", {}, np.less_equal),
    ],
)
def test_the_rest_of_ieee(op, attrs, operation, dtype, adapter):
    inputs = hard_floats(dtype, operation.nin)
    with np.errstate(all="ignore"):
        assert_same_bits(wl.run(op, *inputs, **attrs, adapter=adapter), operation(*inputs), *inputs)


@pytest.mark.parametrize("op", ["LeakyRelu", "HardSigmoid", "HardSwish", "Softsign", "Shrink", "Sum", "Mean"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_bounds_hold_over_the_whole_range(op, dtype, adapter):
    x, y = hard_floats(dtype, 2)
    inputs = [x, y, -x[::-1]] if op in ("Sum", "Mean") else [x]
    report = wl.check(op, *inputs, adapter=adapter)
    assert report.ok, report


def test_quantisation_is_exact_at_and_beside_ties(adapter):
    x, scale = hard_floats("float32", 2)
    with np.errstate(all="ignore"):
        ties = (np.arange(len(x), dtype=np.float32) % 300 - 149.5) * scale
    rows = np.stack([x, ties, bits.from_bits(bits.bits_of(ties) + 1, dtypes.FLOAT32)])
    assert wl.check("QuantizeLinear", rows, scale, output_dtype="int16", adapter=adapter).verdict == "exact"


def truncated_quotient(a, b):
    return int(Fraction(a, b)) if b else 0


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint64"])
@pytest.mark.parametrize(
    ("op", "attrs", "operation"),
    [
        ("Mul", {}, operator.mul),
        ("Div", {}, truncated_quotient),
        ("Mod", {"fmod": 0}, lambda a, b: a % b if b else 0),
        ("Mod", {"fmod": 1}, lambda a, b: a - b * truncated_quotient(a, b) if b else 0),
        ("BitShift", {"direction": "LEFT"}, lambda a, b: a << (b if 0 <= b < 64 else 64)),
        ("BitShift", {"direction": "RIGHT"}, lambda a, b: a >> (b if 0 <= b < 64 else 64)),
    ],
)
def test_integers_are_exact_and_wrap(op, attrs, operation, dtype, adapter):
    a, b = hard_integers(dtype)
    want = np.array([operation(x, y) % 2**64 for x, y in zip(a.tolist(), b.tolist(), strict=True)], np.uint64)
    report = wl.check(op, a, b, **attrs, adapter=adapter)
    assert_same_bits(report.gpu, want.astype(dtype), a, b)
    assert report.verdict == "exact"


# Each way that Cast converts, and each width on both sides of it.
@pytest.mark.parametrize(
    ("source", "target"),
    [
        *itertools.permutations(FLOATS, 2),
        *zip(["int64", "int64", "uint64", "uint64", "uint32", "int16"], [*FLOATS, "float32", "float16"], strict=True),
        *zip([*FLOATS, "float32", "float64"], ["int8", "uint16", "int64", "uint64", "uint32", "int32"], strict=True),
        ("int8", "uint64"),
        ("int64", "int16"),
        ("uint32", "int64"),
        ("int64", "bool"),
        ("float64", "bool"),
    ],
)
def test_cast_is_exact(source, target, adapter):
    x = hard_floats(source)[0] if source in FLOATS else hard_integers(source)[0]
    report = wl.check("Cast", x, to=target, adapter=adapter)
    assert report.verdict == "exact", report
    if "bfloat16" not in (source, target):
        low, high = dtypes.parse(target).limits
        with np.errstate(all="ignore"):
            defined = x[(x > np.float64(low)) & (x < np.float64(high))] if source in FLOATS and "int" in target else x
            assert_same_bits(wl.run("Cast", defined, to=target, adapter=adapter), defined.astype(target), defined)
