import numpy as np
import pytest
from user_kernels import DOUBLE, row_kernel, small_kernel

import wgpulab as wl

FLUSHING_HARDMAX = """
    var best = 0u;
    for (var k = 0u; k < n; k++) { if x[base + k] >= 1.2e-38 && x[base + k] > x[base + best] { best = k; } }
    for (var k = 0u; k < n; k++) { y[base + k] = f32(k == best); }"""


def sizes(report):
    return [x.size for x in report.case.inputs]


def test_one_subnormal_in_9225_elements(adapter):
    x = np.zeros((9, 1025), np.float32)
    x[6, 700] = 1.3e-40
    naive = wl.check("Hardmax", x, variant="naive", adapter=adapter)
    # Naive passes on a driver that keeps subnormals, so a kernel that flushes by hand runs everywhere too.
    reports = [wl.check(row_kernel("Hardmax", FLUSHING_HARDMAX), x, adapter=adapter), *[naive] * (not naive.ok)]
    for report in reports:
        small = wl.shrink(report)
        assert small.case.inputs[0].tolist() == [[0, np.float32(1e-40)]]
        assert (small.verdict, small.causes, small.adapter) == ("permitted", ["subnormals flushed"], adapter)


@pytest.mark.parametrize(
    ("line", "most"),
    [
        ("Softmax shape=5x3x200 pattern=large axis=1", [2]),
        ("ReduceMax shape=5x200 dtype=int64 pattern=large axes=1", [1, 1]),
        ("Einsum 'shape=4x9x7;7x5' 'equation=bij,jk->bik' dtype=int64 pattern=large", [1, 1]),
        ("ScatterND shape=6x1 reduction=add pattern=duplicate_indices dtype=int32", [6, 4, 4]),
    ],
)
def test_every_family_shrinks_and_the_result_fails_alone(line, most, adapter):
    report = wl.check(line, variant="naive", adapter=adapter)
    small = wl.shrink(report)
    assert all(np.array(sizes(small)) <= most), small.case
    assert wl.check(str(small.case), adapter=adapter).verdict == report.verdict


def test_a_failure_that_needs_a_length_keeps_just_that(adapter):
    kernel = wl.Kernel(DOUBLE).against(lambda x: 2 * x, lambda x: {"workgroups": 1})
    small = wl.shrink(wl.check(kernel, shape=1000, adapter=adapter))
    assert (sizes(small), small.causes) == ([65], ["tail unwritten"]) and not small.case.inputs[0].any()


def test_a_rounding_error_does_not_shrink_into_another_fault(adapter):
    body = "var sum = 0.0; for (var k = 0u; k < n / 4u * 4u; k++) { sum += f32(x[base + k]); } y[row] = i32(sum);"
    kernel = row_kernel("ReduceSum", body, "i32", "i32")
    report = wl.check(kernel, np.full((2, 8), 2**24 + 1, np.int32), axes=[1], adapter=adapter)
    small = wl.shrink(report)
    assert (report.causes, small.causes, small.case.inputs[0].shape) == (["rounding"], ["rounding"], (1, 4))


def test_a_users_matrix_product_shrinks_along_its_inner_axis_too():
    body = "y[i] = 0.0; for (var k = 1u; k < n.y; k++) { y[i] += a[i / n.x * n.y + k] * b[k * n.x + i % n.x]; }"
    kernel = small_kernel("a:f32 b:f32 +y:f32", body, before="@group(0) @binding(3) var<uniform> n: vec2u;")
    report = wl.check(kernel.against(np.matmul, lambda a, b: {"n": b.shape[::-1]}), shape="16x16; 16x16")
    assert wl.shrink(report).case.shapes == ((1, 2), (2, 1))


def test_wrong_values_are_kept_beside_the_hazard():
    """Zeros would keep the race, and give the right answer."""
    kernel = small_kernel("x:f32 +y:f32", "if i < arrayLength(&x) { y[0] += x[i]; }", 64)
    report = wl.check(kernel.against(np.sum, lambda x: {"workgroups": 1, "y": [0]}), shape=64, adapter="simulator")
    small = wl.shrink(report)
    assert (small.verdict_of_values, small.hazards[0].kind, sizes(small)) == ("wrong", "race", [2])


def test_a_race_does_not_shrink_into_a_read_out_of_bounds():
    body = "tile[t] = x[i]; y[i] = tile[3u - t];"
    kernel = small_kernel("x:f32 +y:f32", body, 4, "var<workgroup> tile: array<f32, 4>;")
    small = wl.shrink(wl.check(kernel.against(np.positive), shape=16))
    assert (sizes(small), small.causes[0]) == ([4], "race")


def test_only_a_failing_check_can_be_shrunk():
    with pytest.raises(wl.Error, match="no failure to shrink"):
        wl.shrink(wl.check("Softmax"))
    with pytest.raises(wl.Error, match="from wl.check"):
        wl.shrink(wl.diff([1], [2]))


def test_a_pool_shrinks_down_to_one_window(adapter):
    report = wl.check("MaxPool", pattern="nan", variant="naive", kernel_shape=[2, 2], strides=[1, 1], adapter=adapter)
    assert not report.ok and wl.shrink(report).case.inputs[0].size <= 4
