"""The time that a verdict on a user's kernel takes, beside Compute Sanitizer's racecheck on the same algorithm.

Run it on an idle machine: `python benchmarks/hazards.py [SIZE...]`, with the sizes of the matrix product.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.check.checking import examined, judged

_RACECHECK_SECONDS, _TIMED_OUT = 70, 124
_BINDINGS = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> n: u32;
"""
MAP = """
@compute @workgroup_size(256) fn main(@builtin(global_invocation_id) g: vec3u) {
    if g.x < n { y[g.x] = -x[g.x]; }
}"""
SOFTMAX = """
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
    var largest = x[base];
    for (var k = t; k < n; k += 64u) { largest = max(largest, x[base + k]); }
    largest = combined(largest, t, true);
    var sum = 0.0;
    for (var k = t; k < n; k += 64u) { sum += exp(x[base + k] - largest); }
    sum = combined(sum, t, false);
    for (var k = t; k < n; k += 64u) { y[base + k] = exp(x[base + k] - largest) / sum; }
}"""
COMPACTION = """
@group(0) @binding(3) var<storage, read_write> count: atomic<u32>;
@compute @workgroup_size(256) fn main(@builtin(global_invocation_id) g: vec3u) {
    if g.x < n && x[g.x] > 0.0 { y[atomicAdd(&count, 1u)] = x[g.x]; }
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
IN_CUDA = """#include <cstdlib>
__global__ void product(const float* x, const float* w, float* y, unsigned n) {
    __shared__ float a[16][16], b[16][16];
    unsigned tx = threadIdx.x, ty = threadIdx.y, gx = blockIdx.x * 16 + tx, gy = blockIdx.y * 16 + ty;
    float sum = 0;
    for (unsigned start = 0; start < n; start += 16) {
        a[ty][tx] = x[gy * n + start + tx];
        b[ty][tx] = w[(start + ty) * n + gx];
        __syncthreads();
        for (unsigned k = 0; k < 16; k++) sum += a[ty][k] * b[k][tx];
        __syncthreads();
    }
    y[gy * n + gx] = sum;
}
int main(int, char** arguments) {
    unsigned n = atoi(arguments[1]);
    float* memory;
    cudaMalloc(&memory, 12ul * n * n);
    cudaMemset(memory, 0, 12ul * n * n);
    product<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(memory, memory + n * n, memory + 2 * n * n, n);
    return cudaDeviceSynchronize();
}"""


def _kernel(body: str) -> wl.Kernel:
    return wl.Kernel(_BINDINGS + body, timeout=120)


def _product(size: int, x: Any, w: Any) -> dict[str, Any]:
    return {"workgroups": (size // 16, size // 16), "n": size}


def _cases(sizes: list[int]) -> Iterator[tuple[str, wl.Kernel, Any]]:
    softmax = _kernel(SOFTMAX).as_op("Softmax", lambda x: {"workgroups": len(x), "n": x.shape[1]})
    yield "warm-up", softmax, (2, 9)
    yield from ((f"Softmax {rows}x1025", softmax, (rows, 1025)) for rows in (4, 2048))
    negate = _kernel(MAP).as_op("Neg", lambda x: {"n": x.size})
    yield from ((f"map of {size:,}", negate, size) for size in (2**20, 2**22))
    compact = _kernel(COMPACTION).against(
        lambda x: x[x > 0],
        lambda x: {"workgroups": x.size // 256, "n": x.size, "count": np.zeros(1, np.uint32)},
        outputs=["y"],
        accept=lambda y, x: np.array_equal(np.sort(y), np.sort(x[x > 0])),
    )
    yield f"compaction of {2**20:,}", compact, 2**20
    for size in sizes:
        yield f"MatMul {size}", _kernel(TILED_MATMUL).as_op("MatMul", partial(_product, size)), [(size, size)] * 2


def _racecheck(sizes: list[int]) -> Iterator[tuple[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "product.cu").write_text(IN_CUDA)
        subprocess.run(["nvcc", "-O2", "-arch=native", "-o", "product", "product.cu"], cwd=folder, check=True)
        for size in sizes:
            tool = ["timeout", str(_RACECHECK_SECONDS), "compute-sanitizer", "--tool", "racecheck"]
            start = time.perf_counter()
            status = subprocess.run([*tool, "./product", str(size)], cwd=folder, capture_output=True).returncode
            seconds = f"{time.perf_counter() - start:.1f}"
            yield f"MatMul {size}", {0: seconds, _TIMED_OUT: f"over {seconds}"}.get(status, "failed")


def main() -> None:
    sizes, rows = [int(each) for each in sys.argv[1:]] or [128, 256, 512], []
    for name, kernel, shape in _cases(sizes):
        start = time.perf_counter()
        report = judged(make_case(kernel, [], {"shape": shape}), None)
        middle = time.perf_counter()
        report = examined(report)
        assert report.ok, report
        rows.append((name, (middle - start, time.perf_counter() - middle), report.examined))
    peer = dict(_racecheck(sizes)) if shutil.which("compute-sanitizer") and shutil.which("nvcc") else {}
    headers = ["seconds", "values", "hazards", "racecheck", ""]
    table = [[name, *times, peer.get(name), how] for name, times, how in rows[1:]]
    print(report.ran_on, tabulate(table, headers, floatfmt=".2f"), sep="\n")


if __name__ == "__main__":
    main()
