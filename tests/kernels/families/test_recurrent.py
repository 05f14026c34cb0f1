"""RNN, GRU and LSTM."""

import numpy as np
import pytest
from checking import FLAG, assert_matches_oracle, assert_right, on_onnxruntime, results_of_every_variant
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.check.library import plans
from wgpulab.ops.recurrent import kernels
from wgpulab.ops.recurrent.problem import DIRECTIONS
from wgpulab.runtime.native import execution

SIZES = st.integers(1, 6)


def floats(values, shape):
    return np.array(values, np.float32).reshape(shape)


@settings(max_examples=15)
@given(data=st.data())
def test_layers_match_onnxruntime(data, adapter):
    draw = data.draw
    op, own = draw(
        st.sampled_from(
            [
                ("RNN", {"clip": 0.5}),
                ("GRU", {"linear_before_reset": draw(FLAG)}),
                ("LSTM", {"input_forget": draw(FLAG), "clip": 0.25}),
            ]
        )
    )
    attrs = {"hidden_size": draw(SIZES), "direction": draw(st.sampled_from(DIRECTIONS)), **own}
    assert_matches_oracle(op, draw, adapter, shape=[draw(SIZES) for _ in range(3)], **attrs)


@pytest.mark.parametrize(
    "line",
    [
        "LSTM activations=HardSigmoid,Elu,Softsign,Softplus,ScaledTanh,LeakyRelu "
        "activation_alpha=0.3,0.9,1.5,0.1 activation_beta=0.4,0.7",
        "GRU activations=Sigmoid,Affine,Relu,ThresholdedRelu activation_alpha=0.5,0.2 activation_beta=0.1 clip=0.9",
    ],
)
def test_every_activation_matches_onnxruntime_and_survives_special_values(line, adapter):
    case = make_case(line, [], {"direction": "bidirectional"})
    for got, want in zip(wl.check(case, adapter=adapter).gpu, on_onnxruntime(case), strict=True):
        assert_allclose(got, want, rtol=1e-4, atol=1e-5)
    for pattern in ("random", "specials", "extremes"):
        assert_right(make_case(case, [], {"pattern": pattern}), adapter)


def test_a_reversed_sequence_starts_at_its_own_end(adapter):
    x, one = floats([1, 1, 1, 2, 2, 2, 4, 4, 4], (3, 3, 1)), floats(1, (1, 1, 1))
    lengths, start = np.array([3, 2, 0], np.int32), floats([10, 10, 10], (1, 3, 1))
    line = "RNN direction=reverse activations=Relu"
    for y, last in results_of_every_variant(line, adapter, x, one, one, None, lengths, start):
        assert_array_equal(y.reshape(3, 3).T, [[17, 16, 14], [13, 12, 0], [0, 0, 0]])
        assert_array_equal(last.ravel(), [17, 13, 0])


@pytest.mark.parametrize(
    ("x", "w", "h", "r", "want"),
    [
        (2.0**100, 2.0**100, 2.0**100, -(2.0**100), 0),  # each projection alone overflows
        (2.0**-140, 2.0**100, 0, 1, 2.0**-40),
        (2.0**-70, 2.0**-70, 0, 1, 2.0**-140),
        (np.nan, 1, 0, 1, np.nan),
    ],
)
def test_sums_neither_overflow_nor_flush(x, w, h, r, want, adapter):
    x, w, h, r = (floats(each, (1, 1, 1)) for each in (x, w, h, r))
    for y, _ in results_of_every_variant("RNN direction=reverse activations=Relu", adapter, x, w, r, None, None, h):
        assert_array_equal(y, floats(want, y.shape))


def test_a_subnormal_weight_counts_beside_ordinary_ones(adapter):
    x, w = floats([2.0**127, 1], (1, 1, 2)), floats([2.0**-128, 1], (1, 1, 2))
    for y, _ in results_of_every_variant("RNN direction=reverse activations=Relu", adapter, x, w, floats(0, (1, 1, 1))):
        assert y.item() == 1.5


def test_a_gate_that_underflows_is_zero_in_the_reference_too(adapter):
    x, w, memory = floats(-200, (1, 1, 1)), floats([1] * 4, (1, 4, 1)), floats(np.inf, (1, 1, 1))
    for *_, last in results_of_every_variant("LSTM", adapter, x, w, w, None, None, None, memory):
        assert np.isnan(last).all()


def test_the_bound_of_a_long_sequence_stays_tight(adapter):
    case = make_case("GRU shape=60x2x16 hidden_size=32 direction=reverse", [], {})
    assert_right(case, adapter)
    expected = case.declaration.expect(case.node)[1]
    assert not expected.agrees_with(expected.value + np.float32(1e-4)).any()


@pytest.mark.parametrize(
    "line",
    [
        "RNN shape=1x1x40000 hidden_size=2 direction=bidirectional",
        "LSTM shape=0x2x3",
        "LSTM shape=2x0x3",
        "LSTM shape=2x2x0",
        "LSTM hidden_size=0",
        "LSTM outputs=1",
    ],
)
def test_long_sums_and_empty_inputs(line, adapter):
    assert_right(make_case(line, [], {}), adapter)


@pytest.mark.parametrize("variant", ["stepped", "naive"])
@pytest.mark.parametrize("line", ["RNN layout=1", "GRU", "GRU linear_before_reset=1 dtype=float16", "LSTM layout=1"])
def test_spans_of_time_and_batches_of_commands_change_no_bit(line, variant, adapter, monkeypatch):
    case = make_case(line, [], {"shape": (7, 7, 3), "direction": "bidirectional", "hidden_size": 3, "variant": variant})
    whole = wl.check(case, adapter=adapter)
    monkeypatch.setattr(execution, "BATCH_COMMANDS", 5)
    for sums in (1, 3 * 2 * 7 * case.inputs[1].shape[1]):
        monkeypatch.setattr(kernels, "_SPAN_SUMS", sums)
        plans.forget()
        split = wl.check(case, adapter=adapter)
        assert split.ok and len(split.launch.job.passes) > len(whole.launch.job.passes)
        assert [each.tobytes() for each in split.gpu] == [each.tobytes() for each in whole.gpu]


def test_a_long_sequence_takes_no_more_passes_than_a_short_one(adapter):
    short, long = (make_case(f"GRU shape={steps}x2x3", [], {}).launch(adapter) for steps in (1, 20_000))
    assert len(short.job.passes) == len(long.job.passes)


def test_each_of_thousands_of_steps_runs_once(adapter):
    x, one = np.ones((5000, 1, 1), np.float32), floats(1, (1, 1, 1))
    y, _ = wl.run("RNN", x, one, one, activations=["Relu"], adapter=adapter)
    assert_array_equal(y.ravel(), np.arange(1, 5001))


def test_a_job_that_is_timed_starts_its_steps_afresh_in_each_run(adapter, device):
    job = make_case("LSTM direction=reverse", [], {}).launch(adapter).job
    with execution.loaded(device, job) as loaded:
        first, second = (loaded.run(job.outputs)[0].array for _ in range(2))
    assert first.any() and first.tobytes() == second.tobytes()


def test_the_plan_made_for_real_gpus_is_right(adapter, plan_as):
    plan_as(software=False)
    assert_right(make_case("LSTM shape=2x7x67 hidden_size=19 pattern=extremes", [], {}), adapter)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("RNN shape=3x4", "X must have time, batch and feature axes"),
        ("GRU direction=up", "direction is 'up'"),
        ("GRU activations=Tanh", "this GRU needs 2"),
        ("RNN activations=Gelu", "activation 'Gelu'"),
        ("LSTM clip=-1", "clip must be above 0"),
    ],
)
def test_bad_arguments_are_named_before_any_plan_is_made(line, message):
    case = make_case(line, [], {})
    with pytest.raises(wl.Error, match=message):
        case.declaration.lower(case.node)


@pytest.mark.parametrize("call", [wl.run, wl.check])
def test_bad_weights_and_lengths_are_named(call, adapter):
    one = floats(1, (1, 1, 1))
    with pytest.raises(wl.Error, match=r"W has shape \(1, 1, 1\), but a forward GRU .* needs \(1, 3, 1\)"):
        call("GRU", one, one, one, adapter=adapter)
    for length in (2, -1):
        with pytest.raises(wl.Error, match=rf"sequence_lens\[0\] is {length}, out of range"):
            call("RNN", one, one, one, None, np.array([length], np.int32), adapter=adapter)
