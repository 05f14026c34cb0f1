"""Users' WGSL on the drivers: it gets the spec's meaning, and its arrays the declared layout or a refusal."""

import numpy as np
import pytest

import wgpulab as wl
from wgpulab import wgsl
from wgpulab.wgsl.lowering import lower

f32 = np.float32
Y = "@group(0) @binding(0) var<storage, read_write> y: array<f32>;\n"


def main(body, size="1", inputs="@builtin(global_invocation_id) g: vec3u"):
    return f"@compute @workgroup_size({size}) fn main({inputs}) {{ {body} }}"


def results(source, count=1, workgroups=1, **values):
    return wl.Kernel(Y + source)(y=np.zeros(count, f32), workgroups=workgroups, **values)["y"].tolist()


def reading(declared, expression, array, space="storage"):
    return results(f"@group(0) @binding(1) var<{space}> x: {declared};" + main(f"y[0] = f32({expression});"), x=array)[
        0
    ]


@pytest.mark.parametrize(
    "body",
    [
        "let p = &y; y[0] = f32(arrayLength(p));",
        "let p = &y; let q = &*p; y[0] = f32(arrayLength(q));",
        "y[0] = f32(arrayLength(&(y)));",
    ],
)
def test_a_length_by_pointer_counts_no_padding(body):
    assert results(main(body), 5)[0] == 5


@pytest.mark.parametrize(
    ("before", "size"),
    [
        ("fn f() -> u32 { const W = 256u; return W; } const W = 8u;", "W"),
        ("const S = vec2u(u32(8) >> 1, 2);", "((S.x) * (S.y))"),
        ("const A = array(2, 8);", "A[1]"),
        ("", "dot(vec2(2, 1), vec2(3, 2))"),
        ("const B = bitcast<u32>(8i);", "extractBits(B, 0u, 8u)"),
        ("override half = 4u; override whole = 2 * half;", "whole"),
        ("enable subgroups;", "8"),
    ],
)
def test_any_constant_expression_sizes_a_workgroup(before, size):
    source = (
        before
        + Y
        + "@group(0) @binding((0 + 1)) var<storage> x: array<f32>;"
        + main("if g.x < arrayLength(&y) { y[g.x] = -x[g.x]; }", size)
    )
    report = wl.check(wl.Kernel(source).as_op("Neg"), shape=100)
    assert report.ok and report.launch.passes[0].grid == (13, 1, 1) and report.wgsl == source


@pytest.mark.parametrize(
    ("functions", "body"),
    [
        ("fn f(p: ptr<storage, array<f32>, read_write>) { p[0] = f32(arrayLength(p)); }", "f(&y);"),
        (
            "fn h(q: ptr<workgroup, f32>) { *q += 1.5; } fn f(y: ptr<workgroup, vec2f>, t: f32) { y.x = t; }",
            "h(&u); h(&u); f(&t[1], u); y[0] = t[1].x;",
        ),
        (
            "fn h(q: ptr<storage, f32, read_write>) -> f32 { *q += 1; return *q; } fn f(p: ptr<storage, array<f32>, read_write>) { p[0] = h(&p[1]) + h(&p[1]); }",
            "f(&y);",
        ),
        (
            "fn f(p: ptr<function, f32>) { *p = 3; }",
            "var a: array<f32, 2>; var i = g.x; let p = &a[i]; i++; f(p); y[0] = a[0];",
        ),
        (
            "const m = transpose(mat2x2(1, 2, 3, 4)); var<private> a = smoothstep(0.0, 1.0, 2.0);",
            "switch 3 { case extractBits(3, 0, 3) { y[0] = a * m[0][1]; } default { } }",
        ),
    ],
)
def test_valid_wgsl_that_wgpu_alone_would_refuse(functions, body, adapter):
    source = "var<workgroup> t: array<vec2f, 2>; var<workgroup> u: f32;" + functions + main(body)
    assert results(source, 3, adapter=adapter)[0] == 3


def test_overrides_keep_their_types():
    source = "override s = 1.0; override on = false; @id(1) override n: u32; override unused: i32; var<workgroup> t: array<f32, n>;"
    source += main("t[n - 1] = 1 / s; y[0] = select(0, t[n - 1], on) + f32(n);")
    assert results(source, s=2, on=1, n=3.0) == [3.5]
    for values, message in (
        ({}, "needs a value for the override 'n'"),
        ({"n": 2.5}, "n is u32"),
        ({"n": -1}, "n is u32"),
    ):
        with pytest.raises(wl.Error, match=message):
            results(source, **values)


def test_every_variable_starts_at_zero(adapter):
    source = """struct Cell { sum: atomic<u32>, grid: array<array<vec3f, 3>, 5> }
        struct In { @builtin(local_invocation_index) i: u32, @builtin(workgroup_id) group: vec3u }
        alias Word = f32;
        var<workgroup> cells: array<Cell, 7>; var<workgroup> lone: f32; var<private> own: f32;"""
    body = """if in.i == 0 {
        for (var k = 0; k < 3; k++) { var s: f32; var a: array<Word, 2>; s += 1; a[1] += s; own += a[1]; }
        cells[6].grid[4][2].z += own; lone += f32(atomicAdd(&cells[3].sum, 1) + 1);
        y[in.group.x] = cells[6].grid[4][2].z + lone; }"""
    assert results(source + main(body, "2, 2", "in: In"), 9, 9, adapter=adapter) == [4] * 9


def test_immediates_are_bound_like_uniforms(adapter):
    source = "struct P { a: f32, b: u32 } var<immediate> p: P;" + main("y[0] = p.a + f32(p.b);")
    assert (
        results(source, a=0.5, b=2, adapter=adapter) == results(source, p={"a": 1.5, "b": 1}, adapter=adapter) == [2.5]
    )


def test_a_texture_is_refused_by_name_unless_only_another_entry_point_uses_it():
    source = "@group(0) @binding(1) var image: texture_2d<f32>;"
    with pytest.raises(wl.Error, match="image is a texture_2d"):
        results(source + main("y[0] = textureLoad(image, vec2(0), 0).x;"))
    assert results(
        source + main("y[0] = 1;") + "@compute @workgroup_size(1) fn other() { _ = textureDimensions(image); }"
    ) == [1]


def counting(*shape):
    return np.arange(np.prod(shape), dtype=f32).reshape(shape)


@pytest.mark.parametrize(
    ("declared", "expression", "array", "value"),
    [
        ("array<mat3x3f>", "x[1][0][0]", counting(2, 3, 4), 12),
        ("array<mat2x4f>", "x[0][1][2]", counting(1, 2, 4), 6),
        ("array<vec3f>", "x[1].x", counting(3, 4), 4),
        ("vec3f", "x.z", counting(3), 2),
        ("array<vec2u>", "x[1].x", np.arange(4), 1),
        ("array<vec4i>", "x[0].y", [0, 1, 2, 3], 1),
        ("array<u32>", "x[0] >> 8", np.uint8([0, 7, 0, 0]), 7),
    ],
)
def test_an_array_that_fits_is_read_as_it_lies(declared, expression, array, value):
    assert reading(declared, expression, array) == value


@pytest.mark.parametrize(
    ("declared", "array", "message"),
    [
        ("array<mat3x3f>", counting(4, 3, 3), r"must be \(3, 4\)"),
        ("array<mat3x3f>", counting(36), "padded to 4"),
        ("mat2x3f", counting(2, 3), "32 bytes"),
        ("array<mat2x4f>", counting(1, 4, 2), "2 columns of 4"),
        ("array<array<vec3f, 2>>", counting(2, 2, 3), "Pad its last axis to 4"),
        ("array<vec3f>", counting(12), "Pad its last axis to 4"),
        ("array<S>", counting(8, 5), "Pad its last axis to 8"),
        ("S", counting(5), "32 bytes"),
        ("array<f32, 8>", counting(7), "32 bytes"),
        ("array<vec4i>", np.arange(4), "int64"),
        ("array<u32>", np.arange(4), "int64"),
        ("array<vec2u>", np.arange(4).reshape(2, 2), "int64"),
    ],
)
def test_an_array_that_would_be_misread_is_refused_by_name(declared, array, message):
    with pytest.raises(wl.Error, match=f"^x .*{message}"):
        reading(declared + "; struct S { a: f32, b: vec4f } const unused = 0", "1", array)


def test_a_uniform_matrix_is_its_columns_and_must_be_whole():
    assert (
        reading("mat2x3f", "x[1][0]", counting(2, 3), "uniform")
        == reading("mat2x3f", "x[1][0]", counting(6), "uniform")
        == 3
    )
    for array in (counting(3, 2), counting(5)):
        with pytest.raises(wl.Error, match="'x' is declared"):
            reading("mat2x3f", "x[1][0]", array, "uniform")


def test_each_generated_input_takes_its_declared_type():
    inputs = "".join(
        f"@group(1) @binding({at}) var<storage> x{at}: array<{kind}>;" for at, kind in enumerate(("i32", "f32", "u32"))
    )
    kernel = wl.Kernel(Y + inputs + main("y[g.x] = f32(x0[g.x] + i32(x2[g.x])) + x1[g.x];"))
    report = wl.check(kernel.against(lambda a, b, c: a + c.astype(int) + b), shape=4)
    assert report.ok and [x.dtype.name for x in report.case.inputs] == ["int32", "float32", "uint32"]


def test_onnxs_indices_reach_a_shader_that_declares_them_as_i32():
    inputs = "@group(1) @binding(0) var<storage> x: array<f32>; @group(1) @binding(1) var<storage> k: array<i32>;"
    assert wl.run(
        wl.Kernel(Y + inputs + main("y[g.x] = x[k[g.x]];")).as_op("Gather"), f32([5, 6, 7]), np.array([2, 0])
    ).tolist() == [7, 5]


REMAINDERS = """
    @group(0) @binding(0) var<storage, read> x: array<i32>;
    @group(0) @binding(1) var<storage, read_write> y: array<i32>;
    const EIGHT = 17 % 9;
    @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
        let a = x[id.x]; var v = vec2(a, -a); var r = a; let zero = x[0]; let eight = EIGHT;
        BODY
        y[id.x] = r;
    }"""


@pytest.mark.parametrize(
    ("body", "formula"),
    [
        ("r = a % 8;", lambda a: np.fmod(a, 8)),
        ("r = 1 + (a - 2) /* 5 % */ % // %\n (eight) * 3;", lambda a: 1 + np.fmod(a - 2, 8) * 3),
        ("r = ((a % 16 % vec2(5, 3)) + a * 2 % 4).y;", lambda a: np.fmod(np.fmod(a, 16), 3) + np.fmod(a * 2, 4)),
        ("r = -7 % (a % 2 + 4);", lambda a: np.fmod(-7, np.fmod(a, 2) + 4)),
        ("r = a % zero + a % (zero - 1);", lambda a: 0 * a),
        ("r %= a % 2 + EIGHT;", lambda a: np.fmod(a, np.fmod(a, 2) + 8)),
        ("v %= 16; v[id.x % 1u + 1u] %= 4; r = v.x + v.y;", lambda a: np.fmod(a, 16) + np.fmod(-a, 4)),
        ("for (; r % 4 < 0; r %= 2) { if r % 2 == -1 { break; } }", lambda a: np.where(np.fmod(a, 4) == -2, 0, a)),
    ],
)
def test_a_signed_remainder_has_the_dividends_sign(body, formula, adapter):
    x = np.int32([0, 1, -1, -2, -13, 13, -(2**31), 2**31 - 1])
    source = REMAINDERS.replace("BODY", body)
    got = wl.Kernel(source)(x=x, y=np.zeros_like(x), workgroups=x.size, adapter=adapter)["y"]
    assert got.tolist() == formula(x).tolist()
    # Software drivers get these right unaided.
    module = wgsl.read(source)
    rewritten = wgsl.read(lower(module, module.entry_point()).text)
    assert not [x for x in rewritten.expressions if getattr(x, "operator", "") == "%" and str(x.type.scalar) == "i32"]
