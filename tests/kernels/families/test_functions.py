"""The transcendental ops hold their bounds over the whole range."""

import numpy as np
import pytest
from checking import assert_matches_oracle, assert_right, shapes
from hypothesis import given, settings
from hypothesis import strategies as st
from mutants import judged_result

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.core import dtypes
from wgpulab.numerics import bits
from wgpulab.ops import OPS, functions

NAMES = [op.name for op in functions.OPS if not op.schemas]  # ONNX's own
BINARY = ("Pow", "SwiGLU", "GeGLU")
SETTINGS = [
    *((name, {}) for name in NAMES),
    *((name, {"approximate": "tanh"}) for name in ("Gelu", "GeGLU")),
    *((name, {"alpha": alpha}) for name in ("Swish", "Celu", "Elu") for alpha in (1.702, -0.3, 1e-40, 3e38)),
    *((name, {"alpha": 0.0}) for name in ("Swish", "Elu", "Selu")),
    ("SwiGLU", {"alpha": 1e-30}),
    ("Selu", {"alpha": 1e30, "gamma": -1e30}),
]
INF, NAN = np.inf, np.nan


def sweep(dtype, seed=0):
    """Bit patterns at even steps, then more where the functions change formula, cancel, overflow or underflow."""
    rng, info, count = np.random.default_rng(seed), np.finfo(dtype.numpy), 3000
    steps = np.arange(count, dtype=dtype.unsigned) * (dtype.mask // count)
    patterns = bits.from_bits(steps + rng.integers(dtype.mask // count, size=count, dtype=dtype.unsigned), dtype)
    edges = [0, INF, NAN, info.max, info.tiny, info.smallest_subnormal, 0.5, 0.5625, 0.625, 1, 2, 4096]
    sizes = [
        rng.uniform(0, 1.3, count // 2),
        2 ** rng.uniform(-30, 12, count // 2),
        rng.uniform(0, 40, count // 4),
        np.log(float(info.max)) * rng.uniform(0.97, 1.2, 200),
        1 + rng.choice([-1, 1], 200) * 2 ** rng.uniform(-info.nmant - 1, 0, 200),
        np.round(2 ** rng.uniform(0, 24, 200)) * np.pi / 2,
        np.array(edges, np.float64),
    ]
    size = np.concatenate(sizes).astype(dtype.numpy)
    return np.concatenate([patterns, size, -size])


@pytest.mark.parametrize("dtype", [dtypes.FLOAT32, dtypes.FLOAT64], ids=str)
@pytest.mark.parametrize(("op", "attrs"), SETTINGS, ids=str)
def test_the_bound_holds_on_a_sweep_of_bit_patterns(op, attrs, dtype, adapter):
    inputs = [sweep(dtype)]
    if op in BINARY:
        inputs.append(np.random.default_rng(0).permutation(sweep(dtype, seed=1)))
    assert_right(make_case(op, inputs, attrs), adapter)


@pytest.mark.parametrize("dtype", [dtypes.FLOAT16, dtypes.BFLOAT16], ids=str)
@pytest.mark.parametrize("op", ["Exp", "Log", "Sin", "Tanh", "Gelu", "Erf", "Sigmoid"])
def test_every_16_bit_value_is_right(op, dtype, adapter):
    assert_right(make_case(op, [bits.from_bits(np.arange(2**16), dtype)], {}), adapter)


# The values that are not special come from mpmath.
@pytest.mark.parametrize(
    ("op", "x", "want"),
    [
        ("Exp", [-INF, INF, NAN, -0.0, 89, -100], [0, INF, NAN, 1, INF, 3.7200760e-44]),
        ("Expm1", [-0.0, -INF, 1e-8, 1e-45], [-0.0, -1, 1e-8, 1e-45]),
        ("Log", [0, -0.0, -1e-45, 1, 2.0**-149], [-INF, -INF, NAN, 0, -103.27893]),
        ("Log1p", [-0.0, -1, -1.5, -INF, INF, 1e-8], [-0.0, -INF, NAN, NAN, INF, 1e-8]),
        ("Sin", [-0.0, INF, 1e6, 2.0**127], [-0.0, NAN, -0.34999350, 0.62338551]),
        ("Tan", [np.pi / 2, -1e-40], [-22877332.4, -1e-40]),
        ("Asin", [1, -1, 1.0000001], [np.pi / 2, -np.pi / 2, NAN]),
        ("Acos", [1, -1, 0], [0, np.pi, np.pi / 2]),
        ("Atan", [INF, -0.0], [np.pi / 2, -0.0]),
        ("Cosh", [-89, 90], [2.2448064e38, INF]),
        ("Tanh", [100, -INF, 1e-6], [1, -1, 1e-6]),
        ("Asinh", [-(2.0**127)], [-88.722839]),
        ("Acosh", [1, 0.99999994, -INF], [0, NAN, NAN]),
        ("Atanh", [1, -1, 2], [INF, -INF, NAN]),
        ("Erf", [-INF, -0.0, 0.5], [-1, -0.0, 0.52049988]),
        ("Sigmoid", [-100, 100, 0], [3.7200760e-44, 1, 0.5]),
        ("Softplus", [1000, -50, -INF], [1000, 1.9287498e-22, 0]),
        ("Elu", [-INF, NAN, -1e-10], [-1, NAN, -1e-10]),
        ("Gelu", [-10, -INF, INF, 3e38, -3e38], [-7.6198530e-23, NAN, INF, 3e38, -0.0]),
        ("Mish", [1000, -50], [1000, -9.6437492e-21]),
    ],
)
def test_known_answers(op, x, want, adapter):
    report = wl.check(op, np.float32(x), adapter=adapter)
    want = np.float32(want)
    for got in (report.gpu, report.cpu):
        np.testing.assert_allclose(got, want, rtol=5e-7)
        np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]))


def test_the_doubles_nearest_to_a_multiple_of_half_pi_keep_their_digits(adapter):
    x = np.array([6381956970095103 * 2.0**797, 45.553093477052, 1e22])
    assert_right(make_case("Cos", [x], {}), adapter)


def test_a_gated_product_survives_an_activation_that_underflows(adapter):
    got = wl.run("SwiGLU", np.float32([-128]), np.float32([2.0**120]), adapter=adapter)
    np.testing.assert_allclose(got, [-128 * np.exp(-128.0) * 2.0**120], rtol=1e-6)


def test_erf_of_integers_is_truncated(adapter):
    x = np.int32([0, 3, 4, -3, -4, -(2**31)])
    assert wl.run("Erf", x, opset=9, adapter=adapter).tolist() == [0, 0, 1, 0, -1, -1]


@pytest.mark.parametrize("lost", [0.0, -1e-40, 1.0001e-40])
def test_the_bound_does_not_let_a_subnormal_be_flushed_or_turned(lost):
    (expected,) = OPS["Tanh"].expect(make_case("Tanh", [np.float32([1e-40])], {}).node)
    assert expected.agrees_with(np.float32([1e-40])).all()
    assert not expected.agrees_with(np.float32([lost])).any()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Gelu approximate=fast", "allows: none, tanh"),
        ("Celu alpha=0", "alpha must not be 0"),
        ("Selu gamma=inf", "gamma must be finite"),
        ("GeGLU 'shape=2x3;3'", "does not broadcast"),
        ("Pow 'shape=2x3;2'", "cannot broadcast"),
    ],
)
def test_bad_arguments_are_named(line, message, adapter):
    with pytest.raises(wl.Error, match=message):
        wl.check(line, adapter=adapter)


@pytest.mark.parametrize("op", NAMES)
def test_naive_is_near_on_ordinary_input(op, adapter):
    """WGSL lets its built-ins be far less accurate than these ops' bounds: sin may be off by 2^-11."""
    x = np.linspace(0.1, 0.9, 40, dtype=np.float32) + (op == "Acosh")
    report = wl.check(op, *[x] * (1 + (op in BINARY)), variant="naive", adapter=adapter)
    np.testing.assert_allclose(report.gpu, report.cpu, rtol=5e-3, atol=1e-3)


@pytest.mark.parametrize(("op", "x"), [("Softplus", 100), ("Expm1", 1e-10), ("Log1p", 1e-10), ("Gelu", -7)])
def test_naive_misses_the_librarys_bound_where_the_formula_overflows_or_cancels(op, x, adapter):
    assert not wl.check(op, np.float32([x]), variant="naive", bound="library", adapter=adapter).ok
    assert wl.check(op, np.float32([x]), variant="naive", adapter=adapter).ok == (op == "Gelu")


@pytest.mark.parametrize(
    ("op", "x", "got", "verdict", "cause"),
    [
        ("Sin", 1, np.sin(1) + 4e-4, "permitted", "inexact built-in"),
        ("Sin", 1, np.sin(1) + 6e-4, "wrong", "unexplained"),
        ("Sin", 1e6, np.sin(1e6) + 0.4, "permitted", "sin or cos outside ±π"),
        ("Exp", 50, np.exp(50) * (1 + 8e-6), "permitted", "inexact built-in"),
        ("Exp", 1, np.exp(1) * (1 + 5e-6), "wrong", "unexplained"),
        ("Tanh", 1e-6, 9e-6, "permitted", "inexact built-in"),
        ("Tanh", 100, NAN, "wrong", "intermediate overflow"),
        ("Softplus", 100, INF, "wrong", "intermediate overflow"),
    ],
)
def test_a_result_that_is_off_gets_its_verdict_and_cause(op, x, got, verdict, cause):
    case = make_case(op, [np.float32([x])], {"variant": "naive"})
    assert judged_result(case, [got]) == (verdict, [cause])


# ONNX Runtime has no kernel for the ops that came in after opset 24.
@pytest.mark.parametrize("op", sorted(set(NAMES) - {"Expm1", "Log1p", "SwiGLU", "GeGLU"}))
@settings(max_examples=4)
@given(data=st.data())
def test_against_onnxruntime(op, adapter, data):
    keywords = {"shape": data.draw(shapes(most_rank=4)), "seed": data.draw(st.integers(0, 99)), "opset": 24}
    if op in ("Elu", "Selu", "Celu", "Swish"):
        keywords["alpha"] = data.draw(st.sampled_from([0.25, 1.0, 3.0]))
    if op == "Gelu":
        keywords["approximate"] = data.draw(st.sampled_from(["none", "tanh"]))
    assert_matches_oracle(op, data.draw, adapter, **keywords)
