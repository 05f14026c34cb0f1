"""The arithmetic in shaders/lib, which the kernels use in place of WGSL's built-ins."""

import numpy as np
import pytest

from wgpulab.core import dtypes
from wgpulab.numerics import bits
from wgpulab.program import Dispatch, Tensor, read, write

COUNT = 2**16


@pytest.fixture
def apply(template, execute):
    def run(expression, a, b=None):
        y = Tensor(dtypes.FLOAT32, a.shape)
        bindings = {"a": read(Tensor.holding(a)), "b": read(Tensor.holding(a if b is None else b)), "y": write(y)}
        body = f"let p = widen(a_get(i)); let q = widen(b_get(i)); y_set(i, {expression});"
        return execute(Dispatch(template(body), len(a) // 64, bindings, dtype=dtypes.FLOAT32), y)

    return run


def floats(seed):
    """Every exponent, and each special value against each other one."""
    values = np.random.default_rng(seed).integers(2**32, size=COUNT, dtype=np.uint32).view(np.float32)
    specials = np.float32([0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 1e-45, 1e-40, 3.4028235e38, 1.1754944e-38, 3])
    values[:144] = (np.tile if seed else np.repeat)(specials, 12)
    return values


@pytest.mark.parametrize(("name", "operation"), [("add", np.add), ("multiply", np.multiply), ("divide", np.divide)])
def test_wide_arithmetic_is_ieee_for_normal_results_and_within_an_ulp_below(name, operation, apply):
    a, b = floats(0), floats(1)
    with np.errstate(all="ignore"):
        want = operation(a, b)
    got = apply(f"narrow(wide_{name}(p, q))", a, b)
    # A result below the normal range is rounded twice: to 24 bits, and then to a subnormal.
    twice_rounded = (bits.magnitude_bits(want) <= 2**23) & (bits.ulps(got, want) <= 1)
    assert (bits.same_bits(got, want) | twice_rounded).all()


def test_square_root_is_correctly_rounded(apply):
    a = np.abs(floats(0))
    with np.errstate(all="ignore"):
        assert bits.same_bits(apply("narrow(wide_sqrt(p))", a), np.sqrt(a)).all()


@pytest.mark.parametrize(
    ("expression", "function", "inputs", "most_ulps"),
    [
        ("wide_log(p)", np.log, floats(0), 3),
        ("wide_log(p)", np.log, np.linspace(0.5, 2, COUNT, dtype=np.float32), 3),
        ("narrow(wide_log1p(p))", np.log1p, np.abs(floats(0)), 4),
        ("narrow(wide_log1p(p))", np.log1p, np.linspace(0, 2, COUNT, dtype=np.float32), 4),
        (
            "narrow(scaled(exp_parts(a_get(i)).mantissa, exp_parts(a_get(i)).exponent))",
            np.exp,
            np.linspace(-140, 0, COUNT, dtype=np.float32),
            2,
        ),
    ],
    ids=["log", "log near 1", "log1p", "log1p near 0", "exp"],
)
def test_logarithms_and_exponentials_hold_their_bound(expression, function, inputs, most_ulps, apply):
    with np.errstate(all="ignore"):
        want = bits.round_to(function(bits.widen(inputs)), dtypes.FLOAT32)
    got = apply(expression, inputs)
    np.testing.assert_array_equal(bits.is_nan(got), bits.is_nan(want))
    assert bits.ulps(got, want)[~bits.is_nan(want)].max() <= most_ulps
