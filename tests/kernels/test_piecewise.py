"""Ops that run a piece at a time when their scratch buffers would be large."""

import numpy as np
import pytest
from checking import IN_PIECES, assert_right, patterns_for

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.ops import OPS
from wgpulab.ops.common import piecewise
from wgpulab.ops.common.piecewise import Pieces
from wgpulab.program import Capabilities

# Each case, and bytes of scratch that split it unevenly.
SPLIT = [
    ("Attention shape=2x2x7x3 is_causal=1", 90),
    ("Attention shape=1x5x3x4 left_window_size=1 softcap=2 variant=steps", 80),
    ("Attention 'shape=2x4x5x3;2x2x4x3;2x2x4x2;2x4x5x6;2x2x2x3;2x2x2x2' is_causal=1 outputs=3", 72),
    ("Attention 'shape=3x5x8;3x4x4;3x4x6;4x5x3' q_num_heads=4 kv_num_heads=2 dtype=float16", 1),
    ("Attention shape=1x2x5x3 dtype=float64", 90),
    ("DFT shape=7x12x2 inverse=1 variant=stockham", 300),
    ("DFT shape=3x17x5x1 axis=1 onesided=1 dtype=float16", 2100),
    ("DFT shape=5x8x1 dtype=float64", 1),
    ("STFT 'shape=2x41x1;17' frame_step=4", 1600),
]


@pytest.fixture
def scratch(monkeypatch):
    def limit(size):
        monkeypatch.setattr(piecewise, "_SOFTWARE_SCRATCH_BYTES", size)
        monkeypatch.setattr(piecewise, "_GPU_SCRATCH_BYTES", size)

    return limit


def has_a_loop(case, capabilities):
    return any(each.repeat for each in OPS[case.op].plan(case.node, capabilities, case.subject.text)[1].dispatches)


@pytest.mark.parametrize(
    ("whole", "room", "shape"),
    [((4, 6), 24, (4, 6)), ((4, 6), 23, (2, 6)), ((4, 7), 5, (1, 4)), ((4, 6), 0, (1, 1)), ((0, 9), 1, (0, 9))],
)
def test_pieces_are_contiguous_and_as_even_as_fits(whole, room, shape):
    assert Pieces.fitting(whole, 1, Capabilities(largest_binding=room)).shape == shape


@pytest.mark.slow
@pytest.mark.parametrize("software", [True, False])
@pytest.mark.parametrize(("line", "size"), SPLIT)
def test_pieces_are_right_on_every_pattern(line, size, software, scratch, adapter, plan_as):
    scratch(size)
    plan_as(software=software)
    case = make_case(line, [], {})
    assert has_a_loop(case, Capabilities(software=software, float64=True))
    for pattern in patterns_for(case.op, case.dtype):
        assert_right(make_case(line, [], {"pattern": pattern}), adapter)


@pytest.mark.parametrize("variant", [None, "naive"])
def test_a_piece_knows_its_batchs_padding(variant, scratch, adapter):
    scratch(40)
    q, k, v = make_case("Attention shape=3x2x5x3", [], {}).inputs
    lengths = np.int64([5, 6, 5]) if variant else np.int64([5, 2, 4])  # naive gives NaN for a query with no keys
    assert wl.check("Attention", q, k, v, None, None, None, lengths, is_causal=1, variant=variant, adapter=adapter).ok


@pytest.mark.parametrize("line", IN_PIECES)
def test_scratch_beyond_one_binding_fits_the_baseline(line):
    case, baseline = make_case(line, [], {}), Capabilities()
    assert OPS[case.op].plan(case.node, baseline)[1].job().largest_buffer <= baseline.largest_binding
