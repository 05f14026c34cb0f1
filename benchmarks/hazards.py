"""What examining a user's kernel for hazards adds to a check. Run it on an idle machine."""

import time
from typing import Any

import wgpulab as wl
from wgpulab.check.results.report import Report

_BINDINGS = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> n: u32;
"""
SERIAL_SOFTMAX = """
@compute @workgroup_size(1) fn main(@builtin(workgroup_id) row: vec3u) {
    let base = row.x * n;
    var top = x[base];
    for (var k = 0u; k < n; k++) { top = max(top, x[base + k]); }
    var sum = 0.0;
    for (var k = 0u; k < n; k++) { y[base + k] = exp(x[base + k] - top); sum += y[base + k]; }
    for (var k = 0u; k < n; k++) { y[base + k] /= sum; }
}"""
TEAM_SOFTMAX = """
var<workgroup> parts: array<f32, 64>;
fn combined(own: f32, t: u32, is_max: bool) -> f32 {
    workgroupBarrier();
    parts[t] = own;
    for (var gap = 32u; gap > 0u; gap /= 2u) {
        workgroupBarrier();
        if t < gap { parts[t] = select(parts[t] + parts[t + gap], max(parts[t], parts[t + gap]), is_max); }
    }
    return workgroupUniformLoad(&parts[0]);
}
@compute @workgroup_size(64) fn main(@builtin(workgroup_id) row: vec3u, @builtin(local_invocation_index) t: u32) {
    let base = row.x * n;
    var top = x[base];
    for (var k = t; k < n; k += 64u) { top = max(top, x[base + k]); }
    top = combined(top, t, true);
    var sum = 0.0;
    for (var k = t; k < n; k += 64u) { sum += exp(x[base + k] - top); }
    sum = combined(sum, t, false);
    for (var k = t; k < n; k += 64u) { y[base + k] = exp(x[base + k] - top) / sum; }
}"""
TILED_MATMUL = """
@group(0) @binding(3) var<storage, read> w: array<f32>;
var<workgroup> a: array<array<f32, 16>, 16>;
var<workgroup> b: array<array<f32, 16>, 16>;
@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) g: vec3u, @builtin(local_invocation_id) t: vec3u) {
    var sum = 0.0;
    for (var start = 0u; start < n; start += 16u) {
        a[t.y][t.x] = x[g.y * n + start + t.x];
        b[t.y][t.x] = w[(start + t.y) * n + g.x];
        workgroupBarrier();
        for (var k = 0u; k < 16u; k++) { sum += a[t.y][k] * b[k][t.x]; }
        workgroupBarrier();
    }
    y[g.y * n + g.x] = sum;
}"""


def _softmax(body: str, shape: tuple[int, int]) -> Report:
    kernel = wl.Kernel(_BINDINGS + body).as_op("Softmax", lambda x: {"workgroups": len(x), "n": x.shape[1]})
    return wl.check(kernel, shape=shape)


def _matmul(size: int) -> Report:
    launch: dict[str, Any] = {"workgroups": (size // 16, size // 16), "n": size}
    return wl.check(wl.Kernel(_BINDINGS + TILED_MATMUL).as_op("MatMul", lambda a, b: launch), shape=[(size, size)] * 2)


def main() -> None:
    reports = {
        "Softmax 4x1025, 64 threads to a row": _softmax(TEAM_SOFTMAX, (4, 1025)),
        "Softmax 4x1025, one thread to a row": _softmax(SERIAL_SOFTMAX, (4, 1025)),
        "Softmax 512x1025, 64 threads to a row": _softmax(TEAM_SOFTMAX, (512, 1025)),
        **{f"MatMul {size}x{size}, tiled": _matmul(size) for size in (64, 128, 256)},
    }
    for name, report in reports.items():
        start = time.process_time()
        assert report.ok, report
        print(f"{name:<40}{time.process_time() - start:6.2f} s  {report.examined}")


if __name__ == "__main__":
    main()
