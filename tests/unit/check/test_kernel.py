"""Users' own WGSL."""

import numpy as np
import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from user_kernels import DOUBLE, row_kernel

import wgpulab as wl
from wgpulab.check.user.edits import Edit
from wgpulab.ui import magic

X = np.arange(5, dtype=np.float32)


def test_buffers_are_bound_by_name_and_left_alone(adapter):
    y = np.zeros_like(X)
    out = wl.Kernel(DOUBLE)(y=y, x=X, workgroups=(4, 1, 1), timeout=10, adapter=adapter)
    assert list(out) == ["y"] and out["y"].tolist() == [0, 2, 4, 6, 8] and not y.any()


def test_uniforms_follow_the_shaders_own_layout(adapter):
    source = """enable subgroups;
        /* var<uniform> ghost: u32; /* nested */ */
        const RANK = 2;
        alias Dims = array<vec4<u32>, RANK>;
        struct Inner { a: f32, @align(16) b: vec3i, }
        struct Params { n: u32, dims: Dims, inner: Inner, @size(32) c: f32, m: mat2x2f }
        @binding(3) @group(1) var<uniform> p: Params;
        @group(0) @binding(7) var<uniform> scale: f32;  // var<storage> ghost: u32;
        @group(2) @binding(0) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(1) fn run() {
            let all = array(f32(p.n), f32(p.dims[1].x), p.inner.a, f32(p.inner.b.z), p.c, p.m[1].x, f32(arrayLength(&y)));
            for (var i = 0; i < 7; i++) { y[i] = all[i] * scale; }
        }"""
    fields = {
        "n": 1,
        "dims": (9, 9, 9, 9, 2),
        "inner": {"a": 3, "b": np.array([0, 0, -4])},
        "c": 5,
        "m": [[0, 0], [6, 0]],
    }
    for given in (fields, {"p": fields}):
        out = wl.Kernel(source)(y=np.zeros(7, np.float32), scale=2, workgroups=1, adapter=adapter, **given)
        assert out["y"].tolist() == [2, 4, 6, -8, 10, 12, 14]


def test_index_helpers_and_atomic_outputs_are_open_to_users(adapter):
    source = """const WORKGROUP = 64u;
        @compute @workgroup_size(WORKGROUP) fn main(thread: Thread) {
            let i = flat_thread(thread);
            if i < x_size() { y_atomic_add(x_indices(i)[params.axis], x_get(i) * weights_at(1u)); }
        }"""
    x = np.arange(-24, 24, dtype=np.int8).reshape(2, 3, 2, 2, 2)
    launch = lambda x: {"workgroups": 1, "axis": 1, "weights": [0, -2], "y": np.zeros(x.shape[1], np.int32)}  # noqa: E731
    kernel = wl.Kernel(source).against(lambda x: -2 * x.sum((0, 2, 3, 4), dtype=np.int32), launch)
    assert wl.check(kernel, x, adapter=adapter).verdict == "exact"
    with pytest.raises(wl.Error, match="y is declared atomic"):
        wl.check(kernel.with_source(source.replace("x_get(i)", "y_get(i)")), x, adapter=adapter)


@pytest.mark.parametrize(
    ("old", "new", "line", "column", "reason"),
    [
        ("2.0 * x[", "2.0 * z[", 7, 25, "`z`"),
        ("x[id.x];", "x[id.x]", 8, 5, "expected `;`"),
        ("2.0 * x[id.x]", "id.x", 7, 9, "f32"),
        ("read> x: array<f32>", "read> x: array<float>", 1, 51, "`float`"),
        ("@binding(1) var<storage, read_write> y:", "@binding(1) var<storage, read_write> y", 2, 50, "expected"),
        ("y[id.x] = 2.0 * x[id.x];", "for (;;) { x[0] = 1.0; }", 7, 20, ""),
    ],
)
def test_compile_errors_point_at_their_line_and_column(old, new, line, column, reason):
    with pytest.raises(wl.Error, match=f"line {line}, column {column}: .*{reason}") as caught:
        wl.Kernel(DOUBLE.replace(old, new))(x=X, y=X, workgroups=1)
    assert (caught.value.line, caught.value.column) == (line, column)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": None}, "needs an array for 'y'"),
        ({"xx": X}, "Unknown kernel argument 'xx'"),
        ({"x": X.astype(np.float64)}, "declared as f32, but its array is float64"),
        ({"workgroups": 65536}, "65,535 at most"),
        ({"workgroups": (1, 1, 1, 1)}, "one to three whole numbers"),
        ({"timeout": 0}, "positive number of seconds"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    given = {
        name: value for name, value in ({"x": X, "y": X, "workgroups": 1} | arguments).items() if value is not None
    }
    with pytest.raises(wl.Error, match=message):
        wl.Kernel(DOUBLE)(**given)


def test_a_kernel_stands_in_for_an_op(adapter):
    body = (
        "var best = 0u; for (var k = 1u; k < n; k++) { if x[base + k] > x[base + best] { best = k; } } y[row] = best;"
    )
    kernel = row_kernel("ArgMax", body, y_type="u32")
    report = wl.check(kernel, shape=(3, 70), pattern="ties", axis=1, adapter=adapter)
    assert (report.verdict, report.variant, report.wgsl) == ("exact", "kernel", kernel.source)
    assert wl.check(str(report.case), variant=kernel, adapter=adapter).ok
    assert wl.run(kernel, np.float32([[1, 3]]), axis=1, adapter=adapter).tolist() == [[1]]
    assert wl.bench(kernel, shape=(3, 70), axis=1, samples=1, adapter=adapter).gpu_seconds > 0
    with pytest.raises(wl.Error, match="Pass the Kernel as variant="):
        wl.check(str(report.case))


def test_a_kernel_is_checked_against_a_function_with_guards(adapter):
    def verdict(source, function=lambda x: 2 * x, **tolerances):
        return wl.check(wl.Kernel(source).against(function, **tolerances), shape=(3, 7), adapter=adapter).summary

    assert "bit for bit" in verdict(DOUBLE)
    assert "past the end" in verdict(DOUBLE.replace("arrayLength(&y)", "22u"))
    assert "never wrote it" in verdict(DOUBLE.replace("arrayLength(&y)", "20u"))
    assert "more than is allowed" in verdict(DOUBLE, lambda x: 2.001 * x)
    assert "inside the error bound" in verdict(DOUBLE, lambda x: 2.001 * x, rtol=1e-3)
    with pytest.raises(wl.Error, match="reference function failed on float64 .*ZeroDivisionError"):
        verdict(DOUBLE, lambda x: 1 // 0)
    with pytest.raises(wl.Error, match="Say what the Kernel computes"):
        wl.check(wl.Kernel(DOUBLE))


def test_the_cell_magic_makes_a_kernel_and_counts_the_cells_lines():
    shell = InteractiveShell()
    magic.register(shell)
    shell.run_cell_magic("wgsl", "double", DOUBLE)
    assert shell.user_ns["double"](x=X, y=X, workgroups=1)["y"][4] == 8
    with pytest.raises(UsageError, match="line 8, column 25"):
        shell.run_cell_magic("wgsl", "", DOUBLE.replace("* x[", "* z["))


def test_an_edit_merges_into_a_new_rendering_unless_they_collide():
    edit = Edit("t", 0, "size 1\nkeep\nold\nend", "size 1\nkeep\nnew\nmore\nend")
    assert edit.applied_to("top\nsize 2\nkeep\nold\nend") == "top\nsize 2\nkeep\nnew\nmore\nend"
    assert edit.applied_to("size 1\nkeep\nother\nend") is None


def test_overrides_locals_named_params_and_a_chosen_entry_point(adapter):
    source = """const N = 8u;
        override scale: f32 = 2.0;
        @id(7) override width: u32;
        struct P { k: array<vec4f, N / 4>, _pad: u32 }
        @group(0) @binding(0) var<storage, read_write> y: array<i32>;
        @group(0) @binding(1) var<uniform> p: P;
        @group(0) @binding(1) var<storage, read_write> other: array<u32>;
        fn last(params: P) -> f32 { return params.k[1].x; }
        @compute @workgroup_size(width) fn first(@builtin(local_invocation_index) i: u32) { y[i] += i32(scale * last(p)); }
        @compute @workgroup_size(1) fn second() { other[0] = 1u; }"""
    first = wl.Kernel(source, entry_point="first")
    out = first(y=[1, 2, 3], k=[0, 0, 0, 0, 5], scale=3, width=2, workgroups=1, adapter=adapter)
    assert list(out) == ["y"] and out["y"].tolist() == [16, 17, 3]
    with pytest.raises(wl.Error, match="declared as i32, but its array is int64"):
        first(y=np.arange(3), k=[0], width=2, workgroups=1)
    with pytest.raises(wl.Error, match="pass entry_point="):
        wl.Kernel(source)(y=[1], other=[1], k=[0], width=1, workgroups=1)


def test_vectors_are_bound_as_webgpu_binds_them(adapter):
    in_fours = wl.Kernel(DOUBLE.replace("array<f32>", "array<vec4f>")).against(lambda x: 2 * x)
    assert wl.check(in_fours, shape=8, adapter=adapter).ok
    assert wl.check(in_fours, shape=6, adapter=adapter).causes == ["tail unwritten"]
    with pytest.raises(wl.Error, match="Pad its last axis to 4"):
        wl.check(in_fours.with_source(in_fours.source.replace("vec4f", "vec3f")), shape=(4, 3))
    in_integers = wl.Kernel(DOUBLE.replace("f32", "i32").replace("2.0", "2")).against(lambda x: 2 * x)
    assert wl.check(in_integers, adapter=adapter).case.dtype == "int32"
