# wgpulab export, format 1
import numpy as np

import wgpulab as wl

SHADERS = [
    (
        '\n'
        '@group(0) @binding(0) var<storage, read> x: array<f32>;\n'
        '@group(0) @binding(1) var<storage, read_write> y: array<f32>;\n'
        '@compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) { let v = x[id.x]; y[id.x] = v * v * 1.01 * v; }\n'
    ),
]


def array(dtype, shape, bits):
    return np.frombuffer(bytes.fromhex(bits), dtype).reshape(shape)


def launch(*inputs):
    return {
    }


def test_bad_cube():
    # When saved, it was wrong on llvmpipe (software adapter, Mesa 22.3.6, Vulkan).
    kernel = wl.Kernel(SHADERS, name='bad_cube', timeout=10.0)
    inputs = [array('float32', (3,), '0000803f000020c0cdcccc3d')]
    expected = [array('float32', (3,), '0000803f00007ac16f12833a')]
    # The lowest and highest value inside the error bound, for each element of each output.
    bounds = [[array('float32', (3,), 'c8ff7f3f2d007ac18211833a'), array('float32', (3,), '1c00803fd3ff79c15c13833a')]]

    report = wl.check(kernel.against(lambda *_: tuple(expected), launch, ulps=0), *inputs)
    assert not any(hazard.fails for hazard in report.hazards), report
    assert not any(fault in cause for fault in ('unwritten', 'write past the end', 'input overwritten') for cause in report.causes), report
    outputs = report.gpu if len(expected) > 1 else [report.gpu]
    for got, (low, high) in zip(outputs, bounds, strict=True):
        got = got.astype(low.dtype)
        assert (((low <= got) & (got <= high)) | ((got != got) & (low != low))).all(), report
