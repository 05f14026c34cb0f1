"""The simulator runs what only some browsers have, and modules that hold other stages."""

import numpy as np
import pytest
from test_shadow import on_gpu  # noqa: F401 (a fixture)

import wgpulab as wl
from wgpulab.runtime.simulated import simulator

BUFFERS = """@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
"""
PRODUCT = """enable subgroups; enable chromium_experimental_subgroup_matrix; %s
var<workgroup> tile: array<f32, 64>;
@compute @workgroup_size(32) fn main(@builtin(local_invocation_index) t: u32) {
    var sums: array<subgroup_matrix_result<f32, 8, 8>, 2>;
    let left = subgroupMatrixLoad<subgroup_matrix_left<f32, 8, 8>>(&x, %d, false, 8);
    let right = subgroupMatrixLoad<subgroup_matrix_right<f32, 8, 8>, col_major>(&x, 0, 8);
    sums[1] = subgroupMatrixMultiplyAccumulate(left, right, subgroup_matrix_result<f32, 8, 8>(3));
    subgroupMatrixStore(&tile, 0, subgroupMatrixScalarMultiply(sums[1], 2), false, 8);
    %s
    y[2u * t] = tile[2u * t]; y[2u * t + 1u] = tile[2u * t + 1u];
}"""


def check(source, function, shape):
    return wl.check(wl.Kernel(source).against(function, lambda x: {"workgroups": 1}), shape=shape, adapter=simulator())


@pytest.mark.parametrize("watches_itself", [False, True])
def test_subgroup_matrices_are_computed_and_examined(watches_itself, request):
    if watches_itself:
        request.getfixturevalue("on_gpu")
    honest, racy, stray = (
        check(PRODUCT % (BUFFERS, offset, barrier), lambda x: 2 * (x @ x.T + 3), (8, 8))
        for offset, barrier in ((0, "workgroupBarrier();"), (0, ""), (8, "workgroupBarrier();"))
    )
    assert honest.ok and not honest.hazards and "named" not in honest.examined
    assert [("on the GPU" in each.examined) for each in (honest, racy, stray)] == [watches_itself] * 3
    assert (racy.verdict_of_values, racy.causes) == ("close", ["race"])
    assert stray.hazards[0].kind == "read out of bounds" and "reaches the output" in stray.hazards[0].message


@pytest.mark.parametrize(
    "line",
    [
        "MatMul 'shape=2x35x19;2x19x33'",
        "Gemm 'shape=44x68;36x44;36' transA=1 transB=1",
        "MatMulNBits shape=20x128 N=44",
        "Attention shape=1x2x70x16 is_causal=1",
    ],
)
def test_the_librarys_tensor_core_kernels_have_no_hazard(line):
    report = wl.check(line, dtype="float16", variant="tensor_cores", adapter=simulator())
    assert report.ok and "subgroupMatrixMultiplyAccumulate" in report.wgsl
    assert [each for each in wl.trace(report).hazards if each.fails] == []


def test_a_matrix_of_bytes_is_stored_into_words():
    source = """enable subgroups; enable chromium_experimental_subgroup_matrix;
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(32) fn main() {
            subgroupMatrixStore<row_major>(&y, 0, subgroup_matrix_left<u8, 8, 8>(7), 2); }"""
    report = wl.check(wl.Kernel(source).dispatch(y=np.zeros(16, np.uint32), workgroups=1), adapter=simulator())
    assert report.ok and report.gpu.tolist() == [0x07070707] * 16


@pytest.mark.parametrize("declaration", ["var<private> v: vec4f;", "var<workgroup> v: vec4f;"])
def test_a_swizzle_is_assigned(declaration):
    body = """v = vec4(x[0], x[1], x[2], x[3]); let p = &v;
        v.wx = v.xw; p.zy += vec2(10, 20); v.wzy.zx[u32(x[0] > 9e9)] *= 2; v.xyz.xz -= 1;
        for (var k = 0; k < 4; k++) { y[k] = v[k]; }"""
    source = f"requires swizzle_assignment; {BUFFERS}{declaration} @compute @workgroup_size(1) fn main() {{ {body} }}"
    assert wl.Kernel(source)(x=[1, 2, 3, 4], y=[0] * 4, workgroups=1, adapter=simulator())["y"].tolist() == [
        3,
        44,
        12,
        1,
    ]


def test_only_the_subgroup_size_of_the_attribute_is_tried():
    source = f"""enable subgroups, subgroup_size_control; {BUFFERS}
        @compute @workgroup_size(64) @subgroup_size(8) fn main(@builtin(local_invocation_index) t: u32) {{
            y[t] = subgroupBroadcastFirst(x[t]); }}"""
    assert check(source, lambda x: x[np.arange(64) & ~7], 64).ok


def test_other_stages_do_not_keep_a_race_from_being_found():
    source = f"""{BUFFERS} @group(1) @binding(0) var picture: texture_2d<f32>;
        @fragment fn shade() -> @location(0) vec4f {{ return dpdx(textureLoad(picture, vec2(0), 0)); }}
        @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) t: u32) {{ y[t] = x[t]; _ = y[1 - t]; }}"""
    assert check(source, lambda x: x, 2).causes == ["race"]
