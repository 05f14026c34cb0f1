"""A reference that is computed in slabs is the one that is computed at once."""

import numpy as np
import pytest

import wgpulab as wl
from wgpulab.numerics import bits
from wgpulab.operators import OPS, slabs
from wgpulab.workbench.case import make_case

LINES = [
    *map(str, wl.ops()),
    "Add 'shape=3x1x7;5x1'",
    "Sum 'shape=70;2x1;()'",
    "Softmax shape=3x4x5 axis=0",
    "Softmax shape=3x4x5 axis=1 opset=11",
    "ArgMax shape=3x4x5 axis=0 keepdims=0",
    "ReduceSum shape=3x4x5x6 axes=0,-2 keepdims=0",
    "LayerNormalization shape=3x4x5 axis=1 outputs=3",
    "LayerNormalization 'shape=3x4x5;4x5' axis=2",
    "CumSum shape=6x7 axis=0",
    "BatchNormalization shape=3x4x5 training_mode=1 outputs=3",
    "BatchNormalization shape=40",
    "MaxPool shape=2x3x7x8 outputs=2",
    "QuantizeLinear 'shape=6x7;6' axis=0",
    "QuantizeLinear shape=6x8 axis=1 block_size=4",
    "Conv shape=3x2x6x5",
    "QLinearConv shape=3x2x6x5",
    "ConvTranspose shape=3x2x4x5",
    "Det shape=2x5x3x3 pattern=specials",
    "Resize shape=3x2x4x5 mode=linear sizes=3,2,7,3",
    "Resize shape=3x2x4x5 mode=cubic antialias=1 axes=3,0 sizes=2,3",
    "Resize shape=3x2x4x5 mode=linear axes=0,2 sizes=3,9 keep_aspect_ratio_policy=not_larger",
    "Resize shape=3x2x4x5 mode=linear axes=0,2 sizes=2,4 keep_aspect_ratio_policy=not_smaller",
    "Resize shape=3x4x5 mode=linear scales=1,1,2 roi=0,0.2,0,1,1.3,1 coordinate_transformation_mode=tf_crop_and_resize",
    "DFT shape=3x4x5x2 axis=-2",
    "RotaryEmbedding shape=2x5x8 num_heads=2",
    "Attention 'shape=2x3x4x5;2x3x4x5;2x3x4x5;3x4x4' outputs=4",
    "Attention 'shape=2x4x3x5;2x2x3x5;2x2x3x5;2x1x3x4;2x2x1x5;2x2x1x5' outputs=3",
]


@pytest.mark.parametrize("line", LINES)
def test_slabs_change_neither_the_answer_nor_the_bound(line, monkeypatch):
    case = make_case(line, [], {})
    at_once = OPS[case.op].expect(case.node)
    monkeypatch.setattr(slabs, "SLAB_ELEMENTS", 8)
    for whole, cut in zip(at_once, OPS[case.op].expect(case.node), strict=True):
        assert cut.value.shape == whole.value.shape and bits.same_bits(cut.value, whole.value).all()
        assert (cut.row_axes, cut.has_freedoms) == (whole.row_axes, whole.has_freedoms)
        for steps in (1, 40, 5000) * (whole.value.dtype == np.float32):
            nudged = np.asarray(whole.value.view(np.int32) + steps).view(np.float32)
            assert np.array_equal(cut.agrees_with(nudged), whole.agrees_with(nudged))
            assert not whole.built_in_allows or np.array_equal(
                cut.built_in_allows(nudged), whole.built_in_allows(nudged)
            )


def test_a_bad_index_is_named_by_its_place_in_the_whole_input(monkeypatch):
    monkeypatch.setattr(slabs, "SLAB_ELEMENTS", 8)
    x, cache = np.ones((3, 1, 4, 8), np.float32), np.ones((5, 4), np.float32)
    positions = np.zeros((3, 4), np.int64)
    positions[2, 3] = 9
    case = make_case("RotaryEmbedding", [x, cache, cache, positions], {})
    with pytest.raises(wl.Error, match=r"\[2, 3\]"):
        OPS[case.op].expect(case.node)
