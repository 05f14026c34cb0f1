"""A small wgpu program with a race in it, for trying `wl.capture`."""

import numpy as np

from ...core.dtypes import Array
from .. import adapters
from . import drivers

_DOUBLE = """@group(0) @binding(0) var<storage, read_write> x: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    x[id.x] *= 2;
}
"""
_RUNNING_SUM = """@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    y[id.x] = x[id.x];
    if id.x > 0 {
        y[id.x] += y[id.x - 1];
    }
}
"""


def example_app() -> Array:
    """Double the numbers from 0 to 255, and then take their running sum in a way that races."""
    device = drivers.handles()[adapters.adapters()[0].name].request_device_sync()
    x = device.create_buffer_with_data(data=np.arange(256, dtype=np.float32), usage="STORAGE")
    y = device.create_buffer(size=x.size, usage="STORAGE|COPY_SRC")
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    for label, code, buffers in (("double", _DOUBLE, [x]), ("running sum", _RUNNING_SUM, [x, y])):
        stage = {"module": device.create_shader_module(code=code), "entry_point": "main"}
        pipeline = device.create_compute_pipeline(label=label, layout="auto", compute=stage)
        entries = [{"binding": number, "resource": each} for number, each in enumerate(buffers)]
        compute.set_pipeline(pipeline)
        compute.set_bind_group(0, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries))
        compute.dispatch_workgroups(4)
    compute.end()
    device.queue.submit([encoder.finish()])
    return np.frombuffer(device.queue.read_buffer(y), np.float32)
