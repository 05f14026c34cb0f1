"""Small apps to record, and ways to alter what was recorded."""

import hashlib
import json

import numpy as np
import wgpu

import wgpulab as wl
from wgpulab.capture import file_format
from wgpulab.capture.captures import Capture
from wgpulab.runtime.native import drivers

SCALE = """
@id(7) override factor: f32 = 1;
@group(0) @binding(0) var<storage, read_write> y: array<f32>;
@group(0) @binding(1) var<uniform> add: f32;
@compute @workgroup_size(16) fn scale(@builtin(global_invocation_id) id: vec3u) { y[id.x] = y[id.x] * factor + add; }
@compute @workgroup_size(1) fn unused() { y[0] = 0; }
"""
# It uses a dynamic offset, an indirect dispatch, an override by its number, and an asynchronous pipeline.
JAVASCRIPT = """
async function run(gpu, more = async () => {}) {
  const device = await (await gpu.requestAdapter()).requestDevice();
  function holding(values, usage) {
    const buffer = device.createBuffer({ size: values.byteLength, usage, mappedAtCreation: true });
    new values.constructor(buffer.getMappedRange()).set(values);
    buffer.unmap();
    return buffer;
  }
  const y = holding(Float32Array.from({ length: 128 }, (_, i) => i), 128 | 4);
  const add = holding(Float32Array.of(0.5), 64), counts = holding(Uint32Array.of(2, 1, 1), 256);
  const layout = device.createBindGroupLayout({ entries: [
    { binding: 1, visibility: 4, buffer: {} },
    { binding: 0, visibility: 4, buffer: { type: "storage", hasDynamicOffset: true } },
  ] });
  const pipeline = await device.createComputePipelineAsync({
    label: "scale <b>", layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
    compute: { module: device.createShaderModule({ code: SCALE }), entryPoint: "scale", constants: { 7: 3 } },
  });
  const group = device.createBindGroup({ layout, entries: [
    { binding: 0, resource: { buffer: y, size: 256 } }, { binding: 1, resource: { buffer: add } },
  ] });
  const read = device.createBuffer({ size: 512, usage: 1 | 8 });
  const encoder = device.createCommandEncoder(), pass = encoder.beginComputePass();
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, group, [0]);
  pass.dispatchWorkgroups(4);
  pass.pushDebugGroup("second half");
  pass.setBindGroup(0, group, Uint32Array.of(9, 256), 1, 1);
  pass.dispatchWorkgroupsIndirect(counts, 0);
  pass.popDebugGroup();
  pass.setBindGroup(0, group, [0]);
  pass.dispatchWorkgroups(1);
  pass.end();
  encoder.copyBufferToBuffer(y, 0, read, 0, 512);
  device.queue.submit([encoder.finish()]);
  device.pushErrorScope("validation");
  const forbidden = device.createCommandEncoder();
  forbidden.copyBufferToBuffer(add, 0, read, 0, 4);
  forbidden.finish();
  const refused = Boolean(await device.popErrorScope());
  await more(device, pipeline, group);
  await read.mapAsync(1);
  const values = [...new Float32Array(read.getMappedRange())];
  device.destroy();
  return { values, usage: add.usage, refused };
}
""".replace("SCALE", json.dumps(SCALE))


def javascript_result():
    y = np.arange(128, dtype=np.float32)
    for part in (slice(64), slice(64, 96), slice(16)):
        y[part] = y[part] * 3 + 0.5
    return {"values": y.tolist(), "usage": 64, "refused": True}


def assert_is_the_javascript_app(capture):
    assert [each.workgroups for each in capture] == [(4, 1, 1), (2, 1, 1), (1, 1, 1)]
    assert [each.bindings[0].offset for each in capture] == [0, 256, 0]
    assert (capture[0].label, capture[0].constants, capture.errors) == ("scale <b>", {"7": 3}, [])
    assert capture.check().counts == {"exact": 3}
    assert [capture.writers(at) for at in range(3)] == [{"y": None}, {"y": None}, {"y": 0}]


def new_device():
    return drivers.handles()[wl.adapters()[0].name].request_device_sync()


def launch(device, code, buffers, workgroups=1, label="", **stage):
    stage = {"module": device.create_shader_module(code=code), **stage}
    pipeline = device.create_compute_pipeline(label=label, layout="auto", compute=stage)
    entries = [{"binding": at, "resource": each} for at, each in enumerate(buffers)]
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries))
    compute.dispatch_workgroups(workgroups)
    compute.end()
    device.queue.submit([encoder.finish()])


def chain(steps=3):
    """Scale one buffer again and again."""
    device = new_device()
    y = device.create_buffer_with_data(data=np.arange(64, dtype=np.float32), usage="STORAGE|COPY_SRC")
    add = device.create_buffer_with_data(data=np.float32([0.1]), usage=wgpu.BufferUsage.UNIFORM)
    for step in range(steps):
        launch(device, SCALE, [y, add], 4, f"step {step}", entry_point="scale", constants={"7": 0.99})
    return np.frombuffer(device.queue.read_buffer(y), np.float32).tolist(), add.usage


def rewritten(capture, change):
    """Give the file in which `change` has turned each record into a list of others."""
    records = [(x.members, bytes(data)) for _, x, data in file_format.records(capture.contents, "")][1:]
    changed = (file_format.framed(*new) for each in records for new in change(*each))
    return b"".join([file_format.START, *changed, file_format.END])


def with_fault(capture, index):
    """Make the device seem to have got one element of one dispatch wrong."""
    after = np.frombuffer(capture[index].bindings[0].after, np.float32).copy()
    after[5] *= 1.001
    key, results = hashlib.sha256(after).hexdigest(), iter(range(len(capture)))

    def change(header, data):
        if header["type"] == "result" and next(results) == index:
            return [
                ({"type": "data", "id": key}, after.tobytes()),
                (header | {"after": [key, *header["after"][1:]]}, b""),
            ]
        return [(header, data)]

    return Capture(rewritten(capture, change))
