"""What ONNX Runtime shows of its run, and where it runs."""

import ml_dtypes
import numpy as np
import pytest

import wgpulab as wl
from wgpulab.core.errors import NoKernelError

pytest.importorskip("onnxruntime_ep_webgpu")


@pytest.mark.slow
def test_the_report_has_each_shader_and_says_when_there_were_several():
    for _ in range(2):  # the second session compiles them again
        single = wl.check("Relu", engine="ort-webgpu", adapter="swiftshader")
        assert single.wgsl.count("@compute") == 1 and not any("shaders" in note for note in single.notes)
    several = wl.check("Conv", engine="ort-webgpu", adapter="swiftshader")
    count = several.wgsl.count("@compute")
    assert count > 1 and f"Pass {count} of {count}" in several.wgsl
    assert any(f"this one Conv as {count} shaders" in note for note in several.notes)


def test_an_adapter_without_f16_has_no_kernel():
    with pytest.raises(NoKernelError, match="no GPU kernel .* without f16"):
        wl.check("Add", dtype="float16", engine="ort-webgpu", adapter="swiftshader")


def test_it_refuses_an_adapter_that_it_would_not_really_use():
    with pytest.raises(wl.Error, match="does not run on .*can use: .*'swiftshader'"):
        wl.check("Relu", engine="ort-webgpu", adapter="simulator")


def test_inputs_of_four_bits_reach_it():
    x = np.array([-8, 0, 7], ml_dtypes.int4)
    assert wl.run("DequantizeLinear", x, np.float32(2), engine="ort-cpu").tolist() == [-16, 0, 14]
