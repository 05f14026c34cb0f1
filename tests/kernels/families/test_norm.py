"""The normalisations: known answers, hard rows, errors, and ONNX Runtime."""

import numpy as np
import pytest
from checking import FLAG, assert_matches_oracle, assert_right, results_of_every_variant, shapes
from hypothesis import given, settings
from hypothesis import strategies as st

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.numerics import verdicts
from wgpulab.ops import OPS

ONES = np.ones(4, np.float32)
STEPS = np.float32([-3, -1, 1, 3])  # mean 0, variance 5
TINY = np.float32(2.0**-149)


def assert_gives(want, op, adapter, *inputs, **keywords):
    for got in results_of_every_variant(op, adapter, *inputs, **keywords):
        np.testing.assert_allclose(got, want, rtol=1e-6, atol=0)


def test_layer_normalization_depends_on_neither_a_rows_mean_nor_its_scale(adapter):
    # The third row's mean lies between two floats.
    x = np.stack([STEPS, STEPS + 1e4, (STEPS + 1) / 2 + 1e7, STEPS * np.float32(2.0**126), STEPS * TINY])
    assert_gives([STEPS / np.sqrt(5)] * 5, "LayerNormalization", adapter, x, ONES, epsilon=0)


def test_a_constant_row_gives_exactly_the_bias(adapter):
    x = np.float32([[0.1], [3e38], [-1e-40], [0]]).repeat(7, 1)
    bias = np.float32([0, 1, -2, 1e-42, 0, 5, 6])
    assert_gives([bias] * 4, "LayerNormalization", adapter, x, np.ones(7, np.float32), bias)


@pytest.mark.parametrize("variant", ["fused", "two_pass"])
def test_an_outlier_in_front_costs_the_other_elements_no_digits(variant, adapter):
    x = np.random.default_rng(0).standard_normal((2, 1024), np.float32)
    x[:, 0] = 1e4
    report = wl.check("LayerNormalization", x, np.ones(1024, np.float32), variant=variant, adapter=adapter)
    np.testing.assert_allclose(report.gpu, report.cpu, rtol=2e-6)


def test_the_textbook_variance_fails_on_a_large_mean(adapter):
    x = np.float32([STEPS / 3 + 3000])
    assert wl.check("LayerNormalization", x, ONES, variant="naive", adapter=adapter).verdict == "wrong"


def test_the_mean_of_a_row_with_an_infinity_is_that_infinity(adapter):
    x = np.float32([[np.inf, 1, 2, 3], [1, 2, -np.inf, 3], [np.inf, 1, -np.inf, 3]])
    for y, mean, inverse in results_of_every_variant("LayerNormalization", adapter, x, ONES, outputs=3):
        np.testing.assert_array_equal(mean.ravel(), [np.inf, -np.inf, np.nan])
        assert np.isnan(y).all() and np.isnan(inverse).all()


def test_an_infinite_scale_leaves_the_sign_open_only_next_to_the_mean():
    case = make_case("LayerNormalization", [np.float32([[-1e30, 1, 1e30, 0]]), ONES * np.inf], {})
    (expected,) = case.declaration.expect(case.node)
    assert expected.agrees_with(-expected.value).tolist() == [[False, True, False, True]]


def test_subnormal_scales_and_results_survive(adapter):
    x, scale = np.float32([[2, 8 * TINY, 0, 0]]), np.float32([3 * TINY, 2.0**100, 1, 1])
    assert_gives([[6 * TINY, 2.0**-46, 0, 0]], "RMSNormalization", adapter, x, scale, epsilon=0)


@pytest.mark.parametrize(("p", "norm"), [(1, 7), (2, 5)])
def test_lp_normalization_over_the_whole_range(p, norm, adapter):
    x = np.float32([3, -4, 0, 0]) * np.float32([[1], [2.0**125], [TINY], [0]])
    assert_gives([[3 / norm, -4 / norm, 0, 0]] * 3 + [[0] * 4], "LpNormalization", adapter, x, p=p)


def test_batch_normalization_where_x_minus_the_mean_overflows(adapter):
    x, *parameters = (np.float32(each) for each in ([[2.0**127]], [1], [0], [-(2.0**127)], [16]))
    assert_gives([[2.0**126]], "BatchNormalization", adapter, x, *parameters, epsilon=0)


@pytest.mark.parametrize("keywords", [{"training_mode": 1, "outputs": 3}, {"opset": 9, "outputs": 5}])
def test_training_blends_the_population_statistics_into_the_running_ones(keywords, adapter):
    inputs = [(STEPS + 10).reshape(2, 1, 2), *np.float32([[2], [1], [2], [1]])]
    for y, *statistics in results_of_every_variant(
        "BatchNormalization", adapter, *inputs, momentum=0.75, epsilon=4, **keywords
    ):
        np.testing.assert_allclose(y.ravel(), STEPS * 2 / 3 + 1, rtol=1e-6)
        np.testing.assert_allclose(np.ravel(statistics), [4, 2, 10, 5][: len(statistics)], rtol=1e-6)


def test_opset_18_scales_groups_and_not_channels(adapter):
    x, scale, bias = np.float32([[0, 2, 7, 3]]), np.float32([2, 3]), np.float32([0, 10])
    assert_gives([[-2, 2, 13, 7]], "GroupNormalization", adapter, x, scale, bias, num_groups=2, epsilon=0, opset=18)


def test_an_even_lrn_window_reaches_further_up_and_its_squares_do_not_overflow(adapter):
    x = np.float32([[3, 4, 3]]) * np.float32([[1], [2.0**100], [TINY]])
    assert_gives([[0.6, 0.8, 1]] * 3, "LRN", adapter, x, size=2, alpha=2, beta=0.5, bias=0)


@pytest.mark.parametrize(
    ("x", "scale"), [("float16", "float32"), ("float32", "bfloat16"), ("float32", "float64"), ("float64", "float16")]
)
def test_x_and_the_scale_may_differ_in_type(x, scale, adapter):
    (values, _) = make_case(f"RMSNormalization shape=6x7 dtype={x} pattern=specials", [], {}).inputs
    assert_right(make_case("RMSNormalization", [values, np.arange(7).astype(scale)], {}), adapter)


@pytest.mark.parametrize(
    "line",
    [
        "LayerNormalization shape=3x0 outputs=3",
        "LayerNormalization shape=0x4 outputs=3 stash_type=16",
        "LayerNormalization 'shape=2x3x4;2x1x4;3x1' axis=1",
        "LayerNormalization shape=6x301 pattern=large",
        "LayerNormalization shape=4x70001 pattern=large",
        "BatchNormalization shape=5",
        "BatchNormalization shape=0x3x2 training_mode=1 outputs=3",
        "BatchNormalization shape=5x3x2 opset=7 spatial=0 outputs=5",
        "InstanceNormalization shape=2x3",
        "MeanVarianceNormalization shape=scalar",
        "MeanVarianceNormalization shape=2x3x2x2x3x1x2x4 axes=0,2,6 pattern=extremes",
        "LpNormalization shape=300x8 axis=0 pattern=specials",
        "LRN shape=2x3 size=100",
        "LRN shape=2x0x3",
    ],
)
def test_unusual_shapes(line, adapter):
    assert_right(make_case(line, [], {}), adapter)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("LayerNormalization 'shape=2x4;3'", r"Scale of shape \(3,\) does not broadcast"),
        ("LayerNormalization outputs=2 stash_type=11", "stash_type is 11"),
        ("LayerNormalization shape=2x70000 variant=fused", "does not fit the registers"),
        ("InstanceNormalization shape=4", "rank 2 or more"),
        ("InstanceNormalization 'shape=2x4x3;4;3'", r"B must have shape \(4,\)"),
        ("GroupNormalization num_groups=3", "does not divide X's 4 channels"),
        ("BatchNormalization outputs=3", "only with training_mode=1"),
        ("MeanVarianceNormalization axes=1,-3", "one axis twice"),
        ("LpNormalization p=3", "p must be 1 or 2"),
        ("LRN size=0", "size must be 1 or more"),
    ],
)
def test_errors_name_the_cause(line, message, adapter):
    with pytest.raises(wl.Error, match=message):
        wl.check(line, adapter=adapter)


@settings(max_examples=25)
@given(data=st.data())
def test_against_onnxruntime(data, adapter):
    shape = data.draw(shapes(4, 4))
    axis, epsilon = data.draw(st.integers(-4, 3)), data.draw(st.sampled_from([0.01, 1.0]))
    choices = {
        "LayerNormalization": {"axis": axis, "epsilon": epsilon, "outputs": 3},
        "RMSNormalization": {"axis": axis, "epsilon": epsilon},
        "InstanceNormalization": {"epsilon": epsilon},
        "GroupNormalization": {"num_groups": data.draw(st.sampled_from([1, shape[1]])), "epsilon": epsilon},
        "BatchNormalization": {"epsilon": epsilon} | ({"training_mode": 1, "outputs": 3} if data.draw(FLAG) else {}),
        "MeanVarianceNormalization": {"axes": [0, 2, 3], "opset": 13, "shape": (3, *shape[1:])},
        "LpNormalization": {"axis": axis, "p": 1 + data.draw(FLAG)},
        "LRN": {"size": 3 + 2 * data.draw(FLAG), "alpha": epsilon, "bias": 2},
    }
    op = data.draw(st.sampled_from(list(choices)))
    assert_matches_oracle(op, data.draw, adapter, **{"shape": shape} | choices[op])


def test_a_plain_two_pass_kernel_is_close_on_a_constant_row_of_ordinary_size():
    def two_pass(x, scale):
        centred = x - np.cumsum(x, -1)[..., -1:] / np.float32(x.shape[-1])
        return centred / np.sqrt((centred * centred).mean(-1, keepdims=True) + np.float32(1e-5)) * scale

    x, scale = np.full((1, 25), 0.1, np.float32), np.ones(25, np.float32)
    assert wl.check("LayerNormalization", x, scale, engine=two_pass).verdict == "close"
    assert wl.check("LayerNormalization", x * 1e5 + 0.1, scale, engine=lambda x, s: x * 0 + 0.1).verdict == "wrong"


def test_inference_folded_into_one_multiply_add_passes_until_it_shifts_the_row():
    def verdict(mean):
        x = np.float32(mean + np.random.default_rng(0).standard_normal((500, 1)))
        scale, bias, mean, variance = np.float32([[1.7], [0.01], [mean], [1.1]])
        factor = scale / np.sqrt(variance + np.float32(1e-5))
        (expected,) = OPS["BatchNormalization"].expect(
            OPS["BatchNormalization"].bind((x, scale, bias, mean, variance), {}, None)
        )
        return wl.Report([verdicts.compare(factor * x + (bias - factor * mean), expected)]).verdict

    assert (verdict(2), verdict(4e6)) == ("close", "wrong")


def test_empty_axes_reach_another_runtime_as_such():
    report = wl.check("MeanVarianceNormalization", axes=[], opset=13, engine="onnx-reference")
    assert wl.diff(report.gpu, report.cpu, atol=1e-5)
