# wgpulab case, format 1: Neg input=float16:3:1.0,-2.5,0.1 variant=kernel:mixed
# wgpulab shader: {"sources": ["enable f16;\n@group(0) @binding(0) var\u003cstorage, read> x: array\u003cf16>;\n@group(0) @binding(1) var\u003cstorage, read_write> y: array\u003cf32>;\n@compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) { let v = x[id.x]; y[id.x] = -f32(v); }\n"], "entry_points": [null], "subgroup_size": null, "timeout": 10.0, "inputs": null, "outputs": null, "launch": {}}
import numpy as np

import wgpulab as wl

SHADERS = [
    (
        'enable f16;\n'
        '@group(0) @binding(0) var<storage, read> x: array<f16>;\n'
        '@group(0) @binding(1) var<storage, read_write> y: array<f32>;\n'
        '@compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) { let v = x[id.x]; y[id.x] = -f32(v); }\n'
    ),
]


def array(dtype, shape, bits):
    return np.frombuffer(bytes.fromhex(bits), dtype).reshape(shape)


def launch(*inputs):
    return {
    }


def test_mixed():
    # When saved, it was exact on llvmpipe (software adapter, Mesa 22.3.6, Vulkan).
    kernel = wl.Kernel(SHADERS, name='mixed', timeout=10.0)
    kernel = kernel.as_op('Neg', launch)
    report = wl.check('Neg input=float16:3:1.0,-2.5,0.1', variant=kernel)
    assert report.ok, report
