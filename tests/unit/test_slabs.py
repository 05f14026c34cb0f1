"""A reference that is computed in slabs is the one that is computed at once."""

import tracemalloc

import numpy as np
import pytest

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.numerics import bits
from wgpulab.numerics.tracing import Arithmetic
from wgpulab.ops import OPS
from wgpulab.ops.spec import slabs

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
    "Pack shape=11x3x4 axis=0 radix=3 group_size=5",
    "Unpack shape=3x11x4 axis=-2 count=11",
    "RotaryEmbedding shape=2x5x8 num_heads=2",
    "Attention 'shape=2x3x4x5;2x3x4x5;2x3x4x5;3x4x4' outputs=4",
    "Attention 'shape=2x4x3x5;2x2x3x5;2x2x3x5;2x1x3x4;2x2x1x5;2x2x1x5' outputs=3",
    "Attention 'shape=2x5x8;2x4x4;2x4x6;4x5x3' q_num_heads=4 kv_num_heads=2 is_causal=1 outputs=4",
    "Conv shape=1x4x7x6 group=2 kernel_shape=3,2 strides=2,1 dilations=1,2 pads=5,0,6,1",
    "ConvTranspose shape=1x2x4x3 kernel_shape=2,3 strides=3,2 dilations=1,2 pads=2,0,0,3",
    "ConvTranspose shape=1x2x4 strides=2 output_shape=14",
    "DeformConv shape=2x2x5x6 strides=2,1 pads=1,0,2,1 offset_group=2",
    "MaxPool shape=1x2x5x6 kernel_shape=2,2 pads=3,0,3,1 outputs=2 storage_order=1",
    "AveragePool shape=1x1x8x7 pads=1,0,1,1 strides=2,3 ceil_mode=1 count_include_pad=1",
    "Resize shape=9x7 mode=cubic antialias=1 exclude_outside=1 sizes=4,11",
    "Resize shape=9x7 sizes=6,14 nearest_mode=round_prefer_ceil",
    "Resize shape=5x6 mode=linear sizes=7,4 roi=1.2,0.1,-0.1,0.8 coordinate_transformation_mode=tf_crop_and_resize",
    "GridSample shape=1x2x3x4 mode=cubic padding_mode=reflection",
    "GroupNormalization shape=2x6x5 num_groups=2 opset=18",
    "Gemm 'shape=4x7;4x3;7x1' transA=1",
    "LSTM shape=3x5x4 layout=1 direction=bidirectional outputs=3",
    "LinearAttention shape=2x5x8 q_num_heads=4 kv_num_heads=2 outputs=3",
]
# Cases that cannot be cut into enough smaller nodes of the same op.
ONE_PIECE = [
    "Attention shape=1x1x512x64",
    "Attention shape=1x128x1024 q_num_heads=16 kv_num_heads=4",
    "BatchNormalization shape=1x1x256x512",
    "Conv shape=1x2x256x256",
    "ConvTranspose shape=1x2x128x256",
    "GridSample shape=1x1x256x256",
    "GroupNormalization shape=1x4x128x256",
    "InstanceNormalization shape=1x1x256x512",
    "LSTM shape=32x512x4",
    "LinearAttention shape=2x128x32",
    "Resize shape=256x512 mode=linear scales=0.5,0.5",
    "STFT shape=1x131072x1",
]


@pytest.mark.parametrize("line", LINES)
def test_slabs_change_neither_the_answer_nor_the_bound(line, monkeypatch):
    case = make_case(line, [], {})
    at_once = OPS[case.op].expect(case.node)
    monkeypatch.setattr(slabs, "SLAB_ELEMENTS", 8)
    monkeypatch.setattr(slabs, "_MOST_SHARED_SLABS", 10**6)
    for whole, cut in zip(at_once, OPS[case.op].expect(case.node), strict=True):
        assert cut.value.shape == whole.value.shape and bits.same_bits(cut.value, whole.value).all()
        assert (cut.row_axes, cut.has_freedoms) == (whole.row_axes, whole.has_freedoms)
        for steps in (1, 40, 5000) * (whole.value.dtype == np.float32):
            nudged = np.asarray(whole.value.view(np.int32) + steps).view(np.float32)
            assert np.array_equal(cut.agrees_with(nudged), whole.agrees_with(nudged))
        assert (cut.formula is None) == (whole.formula is None)
        if whole.formula:
            with np.errstate(all="ignore"):
                np.testing.assert_allclose(cut.formula.run(Arithmetic()), whole.value, rtol=1e-5, atol=1e-6)


def test_a_tile_of_queries_keeps_its_place_under_the_masks(monkeypatch):
    rng = np.random.default_rng(0)
    q, k, v = (rng.standard_normal((2, 2, tokens, 3), np.float32) for tokens in (4, 7, 7))
    inputs = [q, k, v, rng.random((2, 1, 4, 7)) < 0.8, None, None, np.array([7, 5])]
    node = make_case("Attention", inputs, {"is_causal": 1}).node
    (at_once,) = OPS["Attention"].expect(node)
    monkeypatch.setattr(slabs, "SLAB_ELEMENTS", 8)
    assert np.array_equal(OPS["Attention"].expect(node)[0].value, at_once.value)


@pytest.mark.slow
@pytest.mark.parametrize("line", ONE_PIECE)
def test_a_reference_and_its_bound_take_little_more_memory_than_the_tensors(line, monkeypatch):
    monkeypatch.setattr(slabs, "SLAB_ELEMENTS", 2**11)
    node = make_case(line, [], {}).node
    tracemalloc.start()
    try:
        outputs = OPS[node.op].expect(node)
        assert outputs[0].accepts(outputs[0].value).all()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * sum(each.nbytes for each in (*node.inputs, *(output.value for output in outputs)))


def test_a_bad_index_is_named_by_its_place_in_the_whole_input(monkeypatch):
    monkeypatch.setattr(slabs, "SLAB_ELEMENTS", 8)
    x, cache = np.ones((3, 1, 4, 8), np.float32), np.ones((5, 4), np.float32)
    positions = np.zeros((3, 4), np.int64)
    positions[2, 3] = 9
    case = make_case("RotaryEmbedding", [x, cache, cache, positions], {})
    with pytest.raises(wl.Error, match=r"\[2, 3\]"):
        OPS[case.op].expect(case.node)
