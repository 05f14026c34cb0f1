# wgpulab case, format 1: Neg input=float32:2:1.0,-2.5
import numpy as np

import wgpulab as wl

SOURCE = (
    '@group(0) @binding(0) var<storage, read> x: array<f32>;\n'
    '@group(0) @binding(1) var<storage, read_write> y: array<f32>;\n'
    '@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {\n'
    '    if id.x < arrayLength(&y) { y[id.x] = -x[id.x]; }\n'
    '}\n'
)


def array(dtype, shape, bits):
    return np.frombuffer(bytes.fromhex(bits), dtype).reshape(shape)


def test_negate():
    # When saved, it was exact on llvmpipe (software adapter, Mesa 22.3.6, Vulkan).
    inputs = [array('float32', (2,), '0000803f000020c0')]
    launch = {
        'workgroups': 1,
    }
    expected = [array('float32', (2,), '000080bf00002040')]
    # The lowest and highest value inside the error bound, for each element of each output.
    bounds = [[array('float32', (2,), '000080bf00002040'), array('float32', (2,), '000080bf00002040')]]

    kernel = wl.Kernel(SOURCE, entry_point=None)
    report = wl.check(kernel.against(lambda *_: tuple(expected), lambda *_: launch, ulps=0), *inputs)
    assert not any("unwritten" in cause or cause == "write past the end" for cause in report.causes), report
    outputs = report.gpu if len(expected) > 1 else [report.gpu]
    for got, (low, high) in zip(outputs, bounds, strict=True):
        assert (((low <= got) & (got <= high)) | ((got != got) & (low != low))).all(), report
