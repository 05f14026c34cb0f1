# wgpulab case, format 1: Sigmoid input=float32:3:1.0,-2.5,0.1 variant=kernel:sigmoid rtol=1e-05
# wgpulab shader: {"sources": ["\n@group(0) @binding(0) var\u003cstorage, read> x: array\u003cf32>;\n@group(0) @binding(1) var\u003cstorage, read_write> y: array\u003cf32>;\n@compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) { let v = x[id.x]; y[id.x] = 1.001 / (1.0 + exp(-v)); }\n"], "entry_points": [null], "subgroup_size": null, "timeout": 10.0, "inputs": null, "outputs": null, "launch": {"workgroups": 3}}
import numpy as np

import wgpulab as wl

SHADERS = [
    (
        '\n'
        '@group(0) @binding(0) var<storage, read> x: array<f32>;\n'
        '@group(0) @binding(1) var<storage, read_write> y: array<f32>;\n'
        '@compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) { let v = x[id.x]; y[id.x] = 1.001 / (1.0 + exp(-v)); }\n'
    ),
]


def array(dtype, shape, bits):
    return np.frombuffer(bytes.fromhex(bits), dtype).reshape(shape)


def launch(*inputs):
    return {
        'workgroups': 3,
    }


def test_sigmoid():
    # When saved, it was wrong on llvmpipe (software adapter, Mesa 22.3.6, Vulkan).
    kernel = wl.Kernel(SHADERS, name='sigmoid', timeout=10.0)
    kernel = kernel.as_op('Sigmoid', launch)
    report = wl.check('Sigmoid input=float32:3:1.0,-2.5,0.1 rtol=1e-05', variant=kernel)
    assert report.ok, report
