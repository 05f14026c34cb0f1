"""Mixtures of experts, on answers that can be worked out by hand."""

import numpy as np
import pytest
from checking import assert_right, results_of_every_variant

import wgpulab as wl
from wgpulab.check.arguments import make_case

WIDTH, EXPERTS = 16, 4
X = np.ones((3, WIDTH), np.float32)
LOGITS = np.float32([[1, 1, 1, 0], [150, 120, 150, 0], [-200, -150, -300, -150]])
# Each expert answers with a 1 in its own column, so a row of the result lists the experts' shares.
MARKS = np.eye(EXPERTS, WIDTH, dtype=np.float32)


def test_ties_go_to_the_later_expert_and_large_logits_do_not_overflow(adapter):
    zeros, codes = np.zeros((EXPERTS, WIDTH, WIDTH), np.float32), np.full((EXPERTS, WIDTH, WIDTH // 2), 0x88, np.uint8)
    scales = np.ones((EXPERTS, WIDTH), np.float32)
    for got in (
        *results_of_every_variant(
            "MoE", adapter, X, LOGITS, zeros, None, zeros, MARKS, k=2, normalize_routing_weights=1
        ),
        *results_of_every_variant("QMoE", adapter, X, LOGITS, codes, scales, None, codes, scales, MARKS, k=2),
    ):
        assert got[:, :EXPERTS].tolist() == [[0, 0.5, 0.5, 0], [0.5, 0, 0.5, 0], [0, 0.5, 0, 0.5]]


def test_an_expert_that_a_token_does_not_choose_cannot_spoil_it(adapter):
    weights = np.tile(np.eye(WIDTH, dtype=np.float32), (EXPERTS, 1, 1))
    weights[1] = np.nan
    logits = np.tile(np.float32([1, 0, 0, 0]), (12, 1))
    x = np.ones((12, WIDTH), np.float32)
    for got in results_of_every_variant("MoE", adapter, x, logits, weights, None, weights, normalize_routing_weights=1):
        assert (got == 1).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "MoE shape=2x20x24;3x40 dtype=float16 activation_type=swiglu swiglu_fusion=2 swiglu_limit=0.5",
        "MoE shape=0x8",
        "QMoE shape=5x22;70x10 k=3 dtype=float16",
        "QMoE shape=2x96;3x160 block_size=64 expert_weight_bits=8 fc2_expert_weight_bits=2",
        "MatMulBnb4 shape=70x37 N=9 quant_type=0 dtype=float16",
    ],
)
def test_ragged_sizes_are_right_as_planned_for_a_gpu(line, adapter, plan_as):
    plan_as(software=False)
    assert_right(make_case(line, [], {}), adapter)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("MoE shape=2x8;3x8 k=4", "k is 4"),
        ("MoE activation_type=swiglu swiglu_fusion=0", "needs swiglu_fusion"),
        ("QMoE swiglu_fusion=1", "must be 0 where the activation is relu"),
        ("QMoE quant_type=fp4", "does not support quant_type"),
        ("QMoE block_size=24", "power of two"),
        ("com.microsoft.CausalConvWithState state_window=2", "does not support state_window"),
        ("MRotaryEmbedding mrope_section=1,1,1", "add up to 4"),
    ],
)
def test_what_is_refused_is_named(line, cause):
    with pytest.raises(wl.Error, match=cause):
        wl.check(line)
