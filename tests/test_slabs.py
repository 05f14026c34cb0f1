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
