"""The losses: known answers, errors, and ONNX Runtime."""

import numpy as np
import pytest
from checking import FLAG, assert_matches_oracle, assert_right, results_of_every_variant, shapes
from hypothesis import given, settings
from hypothesis import strategies as st

import wgpulab as wl
from wgpulab.check.arguments import make_case

NLL, CROSS_ENTROPY = "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"
HUGE = 2.0**127


@pytest.mark.parametrize(
    ("op", "x", "targets", "weights", "keywords", "want"),
    [
        # The mean divides by the weights of the targets that count.
        (NLL, [[-1, -2], [-3, -4], [np.nan, 0]], [0, 1, -100], [1, 3], {"ignore_index": -100}, 13 / 4),
        (NLL, [[-1, -2]], [1], None, {"ignore_index": 1}, np.nan),
        (NLL, [[-1, np.nan]], [0], None, {}, 1),
        (NLL, [[-HUGE], [-HUGE], [-HUGE]], [0, 0, 0], [HUGE], {}, HUGE),
        (NLL, [[-(2.0**-149)], [-(2.0**-148)]], [0, 0], None, {"reduction": "sum"}, 3 * 2.0**-149),
        (CROSS_ENTROPY, [[1000, 1000]], [0], None, {}, np.log(2)),
        (CROSS_ENTROPY, [[0, -50]], [0], None, {}, np.exp(-50)),
        # The first log-probability is below the lowest float, but the mean is not.
        (CROSS_ENTROPY, [[HUGE, -HUGE], [0, -np.inf]], [1, 0], None, {}, HUGE),
    ],
)
def test_known_answers(op, x, targets, weights, keywords, want, adapter):
    inputs = [np.float32(x), np.int32(targets), weights and np.float32(weights)]
    for got in results_of_every_variant(op, adapter, *inputs, **keywords):
        np.testing.assert_allclose(got, want, rtol=1e-6, atol=0)


@pytest.mark.parametrize("target", [3, -1, 2**32 + 1])
@pytest.mark.parametrize("call", [wl.run, wl.check])
def test_a_target_out_of_range_is_named(call, target, adapter):
    with pytest.raises(wl.Error, match=rf"target\[1\] is {target}, out of range for 3 classes"):
        call(NLL, np.zeros((2, 3), np.float32), np.int64([0, target]), ignore_index=1, adapter=adapter)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{NLL} shape=4", "rank 2 or more"),
        (f"{NLL} 'shape=4x3;5'", r"target must have shape \(4,\)"),
        (f"{CROSS_ENTROPY} 'shape=4x3;4;2'", r"weights must have shape \(3,\)"),
        (f"{NLL} reduction=max", "reduction is 'max'"),
    ],
)
def test_errors_name_the_cause(line, message, adapter):
    with pytest.raises(wl.Error, match=message):
        wl.check(line, adapter=adapter)


@pytest.mark.parametrize("shape", ["0x3", "2x3x0", "70001x2", "2x70001"])
def test_empty_and_long_inputs(shape, adapter):
    assert_right(make_case(CROSS_ENTROPY, [], {"shape": shape}), adapter)


@settings(max_examples=15)
@given(data=st.data())
def test_against_onnxruntime(data, adapter):
    op, reduction = (
        data.draw(st.sampled_from([NLL, CROSS_ENTROPY])),
        data.draw(st.sampled_from(["mean", "sum", "none"])),
    )
    keywords = {"reduction": reduction, "ignore_index": 9 if data.draw(FLAG) else None, "opset": 13}
    inputs = make_case(op, [], {"shape": data.draw(shapes(2, 4)), **keywords}).inputs
    assert_matches_oracle(op, data.draw, adapter, *inputs[: 2 + data.draw(FLAG)], **keywords)
