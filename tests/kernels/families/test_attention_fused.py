"""Attention's fused variants: tiles' edges, chunks of keys, and when the careful pass steps in."""

import numpy as np
import pytest
from checking import assert_right, needed_fallback, patterns_for

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.program import Capabilities

VARIANTS = ["fused", "fused:chunks=3", "split_keys"]
LINES = [
    "Attention 'shape=2x4x37x20;2x2x150x20;2x2x150x36' is_causal=1",
    "Attention 'shape=1x70x16;1x133x8;1x133x8' q_num_heads=2 kv_num_heads=1 left_window_size=40 right_window_size=3",
    "Attention 'shape=2x2x5x8;2x1x5x8;2x1x5x8;5x131;2x1x130x8;2x1x130x8' is_causal=1 softcap=2 outputs=3 dtype=float16",
    "Attention 'shape=1x3x1x128;1x1x300x128' dtype=bfloat16",
]


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("line", LINES)
def test_they_are_right_on_every_pattern(line, variant, adapter, plan_as):
    plan_as(software=line != LINES[0])
    case = make_case(line, [], {})
    assert not needed_fallback(case, variant, adapter)
    for pattern in patterns_for(case.op, case.dtype):
        assert_right(make_case(line, [], {"pattern": pattern}), adapter, variant=variant)


@pytest.mark.parametrize("variant", ["fused", pytest.param(VARIANTS[1], marks=pytest.mark.slow), "split_keys"])
def test_masks_and_wide_gaps_need_no_fallback_and_a_hidden_nan_does(variant, adapter):
    q, k, v = normal(2, 2, 9, 4), normal(2, 1, 140, 4), normal(2, 1, 140, 4)
    mask = np.where(normal(9, 140) > 0, np.finfo(np.float32).min, 0).astype(np.float32)
    mask[0], mask[1], mask[2, :100] = -np.inf, np.finfo(np.float32).min, -np.inf
    # One early key is all that these rows' first column has, and its weight is subnormal.
    mask[3:5], v[..., 0], v[:, :, 0, 0] = 0, 0, 2.0**29
    mask[3, 0], mask[4, -1] = -88, 95
    case = make_case("Attention", [q, k, v, mask], {})
    assert_right(case, adapter, variant=variant)
    assert not needed_fallback(case, variant, adapter)
    for position, place in ((1, (1, 0, 139, 3)), (2, (0, 0, 139, 1)), (3, (8, 139))):
        inputs = [each.copy() for each in case.inputs]
        inputs[position][place] = np.nan
        report = wl.check("Attention", *inputs, is_causal=1, variant=variant, adapter=adapter)
        assert report.ok and np.isnan(report.gpu).any() and not np.isnan(report.gpu).all()


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
def test_padding_is_skipped_but_a_nan_in_it_counts(variant, adapter):
    q, k, v, mask = normal(3, 2, 40, 4), normal(3, 1, 140, 4), normal(3, 1, 140, 4), normal(3, 1, 1, 135) > -1
    for hidden in (1, np.nan):
        v[0, 0, 139, 0] = hidden
        case = make_case("Attention", [q, k, v, mask, None, None, np.int64([70, 0, 140])], {"is_causal": 1})
        assert_right(case, adapter, variant=variant)
        assert needed_fallback(case, variant, adapter) == np.isnan(hidden)


@pytest.mark.parametrize(("queries", "variant"), [(1, "split_keys"), (2048, "fused")])
def test_a_gpu_stores_no_scores(queries, variant):
    case = make_case(f"Attention 'shape=1x4x{queries}x8;1x1x2048x8' is_causal=1", [], {})
    name, plan = case.declaration.plan(case.node, Capabilities())
    assert name == variant and len(plan.dispatches) == 2
    assert plan.job().largest_buffer < max(4 * 4 * queries * 2048 / 8, case.inputs[1].nbytes + 1)
