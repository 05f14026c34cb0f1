"""Attention, LinearAttention and RotaryEmbedding: known answers, errors, and other implementations."""

import numpy as np
import pytest
from checking import FLAG, SIZES, assert_matches_oracle, assert_right, results_of_every_variant
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx.reference import ReferenceEvaluator

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.ops.attention.recurrence import RULES
from wgpulab.ops.spec.onnx_model import to_model
from wgpulab.program import Capabilities

FEW = st.integers(1, 3)


def one_head(*values):
    return np.float32(values).reshape(1, 1, -1, 1)


def assert_gives(want, op, adapter, *inputs, **keywords):
    for got in results_of_every_variant(op, adapter, *inputs, **keywords):
        np.testing.assert_allclose(np.ravel(got[0] if isinstance(got, tuple) else got), want, rtol=1e-6, atol=0)


def on_onnx_evaluator(case):
    model, feeds = to_model(case.node)
    return ReferenceEvaluator(model).run(None, feeds)


def test_scores_that_overflow_still_pick_the_highest(adapter):
    keys = one_head(1e30, 2e30, -3e38, 2e30)
    assert_gives([5, 4], "Attention", adapter, one_head(1e30, -1e30), keys, one_head(1, 2, 4, 8))


@pytest.mark.parametrize(
    ("others", "keywords", "want"),
    [
        ([], {"is_causal": 1}, [1, 1.5, 7 / 3]),
        ([], {"left_window_size": 0, "right_window_size": 1}, [1.5, 3, 6]),
        ([], {"left_window_size": 2**62, "right_window_size": 2**62}, [3.75] * 3),
        # With two keys for three queries, the first query comes before every key.
        ([None, None, None, np.int64([2])], {"is_causal": 1}, [0, 1, 1.5]),
        ([None, None, None, np.int64([2**32])], {}, [3.75] * 3),
        ([None, one_head(0), one_head(3)], {"is_causal": 1}, [2, 2, 2.5]),
        ([np.array([[True, True], [False, False], [False, True]])], {}, [1.5, 0, 2]),
        ([np.float32([-3e38, -3e38, -np.inf, -3e38])], {}, [11 / 3] * 3),
        ([np.int8([-128, 127, 127, 0])], {}, [3] * 3),
    ],
)
def test_equal_scores_average_the_values_that_the_masks_allow(others, keywords, want, adapter):
    inputs = [one_head(0, 0, 0), one_head(0, 0, 0, 0), one_head(1, 2, 4, 8), *others]
    assert_gives(want, "Attention", adapter, *inputs, **keywords)


def test_a_fully_masked_row_is_zeros_even_with_a_nan_query(adapter):
    mask = np.array([[False, False], [True, False]])
    assert_gives([0, np.nan], "Attention", adapter, one_head(np.nan, np.nan), one_head(1, 1), one_head(1, 2), mask)


def test_rotary_products_that_overflow_may_cancel(adapter):
    x, cache = np.float32([[[[2.0**127, 2.0**127]]]]), np.float32([[[4]]])
    assert_gives([0, np.inf], "RotaryEmbedding", adapter, x, cache, cache)


@pytest.mark.parametrize("call", [wl.run, wl.check])
def test_a_position_out_of_range_is_named(call, adapter):
    x, cache = np.zeros((1, 1, 2, 2), np.float32), np.zeros((3, 1), np.float32)
    with pytest.raises(wl.Error, match=r"position_ids\[0, 1\] is 3, out of range for the 3 rows"):
        call("RotaryEmbedding", x, cache, cache, np.int64([[0, 3]]), adapter=adapter)


def test_the_linear_state_may_pass_the_largest_float(adapter):
    q, k, v = (np.float32(each).reshape(1, 2, 1) for each in ([2.0**-100] * 2, [2.0**100] * 2, [2.0**100, 2.0**101]))
    keywords = {"q_num_heads": 1, "kv_num_heads": 1, "update_rule": "linear"}
    assert_gives([2.0**100, 3 * 2.0**100], "LinearAttention", adapter, q, k, v, **keywords)


def test_the_state_of_each_token_takes_no_room_unless_it_is_asked_for():
    case = make_case("LinearAttention shape=1x4096x512", [], {})  # those states would take 4 GiB
    plan = case.declaration.plan(case.node, Capabilities())[1]
    assert plan.job().largest_buffer == case.inputs[0].nbytes


def test_the_delta_rules_bound_stays_tight_over_many_tokens(adapter):
    case = make_case("LinearAttention shape=1x300x16 update_rule=delta", [], {})
    assert_right(case, adapter)
    output = case.declaration.expect(case.node)[0]
    assert not output.agrees_with(output.value + np.float32(0.02)).any()


@pytest.mark.parametrize(
    "line",
    [
        "Attention 'shape=1x2x3x4;1x2x0x4' outputs=4",
        "Attention shape=0x2x3x4",
        "Attention shape=1x2x3x0",
        "Attention 'shape=1x6x4;1x2100x4' pattern=large",
        "RotaryEmbedding shape=1x2x0x4",
        "LinearAttention 'shape=1x0x4;1x0x4;1x0x3;1x1x4x3' outputs=3",
        "LinearAttention 'shape=1x3x300;1x3x300;1x3x3' pattern=large",
        "LinearAttention 'shape=1x700x20;1x700x20;1x700x1'",
    ],
)
def test_unusual_shapes(line, adapter):
    assert_right(make_case(line, [], {}), adapter)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Attention shape=2x3", "Q must have rank 3 or 4"),
        ("Attention shape=1x2x5 q_num_heads=2", "does not divide Q's last size, 5"),
        ("Attention 'shape=1x3x2x4;1x2x2x4'", "3 heads are not a multiple of K's 2"),
        ("Attention 'shape=1x1x2x4;1x1x2x5'", r"K must have shape \(1, 1, 2, 4\)"),
        ("Attention 'shape=1x1x2x4;1x1x2x4;1x1x2x4;3x2'", "attn_mask of shape"),
        ("Attention 'shape=1x1x2x4;1x1x2x4;1x1x2x4;2x2;1x1x1x4'", "must be given together"),
        ("Attention q_num_heads=2", "only for inputs of rank 3"),
        ("Attention left_window_size=-2", "left_window_size must be"),
        ("Attention qk_matmul_output_mode=4", "from 0 to 3"),
        ("RotaryEmbedding rotary_embedding_dim=3", "an even number"),
        ("LinearAttention q_num_heads=2 v_num_heads=2", "v_num_heads is 2"),
        ("LinearAttention update_rule=fast", "update_rule is 'fast'"),
    ],
)
def test_errors_name_the_cause(line, message, adapter):
    with pytest.raises(wl.Error, match=message):
        wl.check(line, adapter=adapter)


@settings(max_examples=12)
@given(data=st.data())
def test_attention_against_onnxruntime(data, adapter):
    batch, heads, group, past = (data.draw(FEW) for _ in range(4))
    queries, keys, size, value_size = (data.draw(SIZES) for _ in range(4))
    sizes = [(heads * group, queries, size), (heads, keys, size), (heads, keys, value_size)]
    keywords = {"softcap": 2.0 * data.draw(FLAG), "scale": data.draw(st.sampled_from([None, 0.3])), "opset": 23}
    if data.draw(FLAG):
        given_shapes = [(batch, length, count * width) for count, length, width in sizes]
        keywords |= {"q_num_heads": heads * group, "kv_num_heads": heads}
    else:
        given_shapes = [(batch, *each) for each in sizes]
    if data.draw(FLAG):
        given_shapes += [(queries, past + keys), (batch, heads, past, size), (batch, heads, past, value_size)]
        keywords["outputs"] = 3
    assert_matches_oracle("Attention", data.draw, adapter, shape=given_shapes, is_causal=data.draw(FLAG), **keywords)


@settings(max_examples=15)
@given(data=st.data())
def test_rotary_embedding_against_onnxruntime(data, adapter):
    batch, heads, length, pairs = (data.draw(FEW) for _ in range(4))
    size = 2 * (pairs + data.draw(FLAG))
    shape = (batch, length, heads * size) if data.draw(FLAG) else (batch, heads, length, size)
    keywords = {"num_heads": heads, "rotary_embedding_dim": 2 * pairs, "interleaved": data.draw(FLAG)}
    assert_matches_oracle("RotaryEmbedding", data.draw, adapter, shape=shape, **keywords)


@settings(max_examples=15)
@given(data=st.data())
def test_linear_attention_against_onnxs_evaluator(data, adapter):
    batch, heads, group, length, size = (data.draw(FEW) for _ in range(5))
    keywords = {"kv_num_heads": heads, "update_rule": data.draw(st.sampled_from(RULES)), "outputs": 2 + data.draw(FLAG)}
    keywords |= (
        {"q_num_heads": heads, "v_num_heads": heads * group} if data.draw(FLAG) else {"q_num_heads": heads * group}
    )
    shape = (batch, length, keywords["q_num_heads"] * size)
    assert_matches_oracle("LinearAttention", data.draw, adapter, oracle=on_onnx_evaluator, shape=shape, **keywords)


def test_heads_too_long_for_a_software_adapters_loops_run_unless_a_score_overflows(adapter):
    line = "Attention 'shape=1x1x2x40000;1x1x3x40000;1x1x3x2'"
    assert wl.check(line, adapter=adapter).ok
    q, k, v = (np.full(shape, 1e30, np.float32) for shape in wl.check(line, adapter=adapter).case.shapes)
    if adapter.capabilities.software:
        with pytest.raises(wl.Error, match="once a score is infinite"):
            wl.run("Attention", q, k, v, adapter=adapter)
    else:
        assert wl.check("Attention", q, k, v, adapter=adapter).ok
