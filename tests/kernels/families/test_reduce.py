"""The reduce family's kernels for real GPUs, which a software adapter does not choose."""

import numpy as np
import pytest
from checking import assert_right

import wgpulab as wl
from wgpulab.check.arguments import make_case


@pytest.mark.parametrize("pattern", ["specials", "infinities", "large", "extremes"])
@pytest.mark.parametrize("shape", ["6x61", "6x9000"])
def test_softmax_in_registers_on_ragged_rows_and_in_chunks(shape, pattern, adapter):
    assert_right(make_case(f"Softmax shape={shape} pattern={pattern} variant=registers", [], {}), adapter)


def test_softmax_in_registers_keeps_subnormal_shares_and_small_terms(adapter):
    x = np.full((2, 9000), -np.inf, np.float32)
    x[0, 5000:5060] = np.linspace(-80, -115, 60)
    x[1] = -17  # each term is under half a unit in the last place of the top's
    x[:, 0] = 0
    report = wl.check("Softmax", x, variant="registers", adapter=adapter)
    assert report.ok
    np.testing.assert_allclose(report.gpu, report.cpu, rtol=5e-7, atol=2.0**-149)


@pytest.mark.parametrize(
    "line",
    [
        "ArgMax shape=3x1172 axis=1 pattern=ties variant=vec4:batch=4,lanes=32",
        "ReduceSum shape=70001 variant=split:batch=8,workgroups=256",
        "ReduceMax shape=70x36 axes=0 variant=axis_tree:across=8,batch=2",
        "Softmax shape=3x100 variant=registers:quads=1",
        "LayerNormalization shape=3x200 variant=fused:lanes=128,quads=1",
    ],
)
def test_knobs_change_the_shader_and_not_the_answer(line, adapter):
    tuned, plain = (wl.check(each, adapter=adapter) for each in (line, line.partition(":")[0]))
    assert tuned.ok
    assert tuned.wgsl != plain.wgsl
