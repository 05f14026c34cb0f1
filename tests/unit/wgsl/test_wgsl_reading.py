"""The front end alone: syntax, scopes, types, constants and layout."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wgpulab as wl
from wgpulab import wgsl
from wgpulab.check.arguments import make_case
from wgpulab.ops import OPS
from wgpulab.program import Capabilities
from wgpulab.wgsl import subgroup_matrices, syntax, types
from wgpulab.wgsl.tokens import tokenize

EVERYTHING = """enable f16, subgroups,; requires packed_4x8_integer_dot_product; diagnostic(off, derivative_uniformity);
/* a /* nested */ comment */ ;
const_assert N > 1;
alias Row = array<vec4<f32>, N>;
struct Inner { @align(32) a: f32, @size(16) b: vec2<u32>, }
struct Data { inner: Inner, counts: array<atomic<u32>, (N >> 1)>, rest: array<Row> }
@group(0) @binding(N - 4,) var<storage, read_write,> data: Data;
@id(3) override größe = 2u;
var<workgroup> tile: array<array<f16, größe>, 2>;
var<private> state = mat2x3(1, 2, 3, 4, 5, 6);
const N = 4;
@must_use fn first(p: ptr<function, array<i32, 2>>, q: ptr<storage, array<Row>, read_write>) -> i32 { return p[0] + (*p)[1] + i32(arrayLength(q)); }
@diagnostic(off, subgroup_uniformity) @compute @workgroup_size(größe, 1,)
fn main(@builtin(local_invocation_index) i: u32,) {
    var pair: array<i32, 2>= array(1, 2);
    var a = 1; let b = a--1; a++; a <<= 1u; a >>= 1u; _ = first(&pair, &data.rest);
    if a < b && b > (a) { return; } else if a<b||a>b { } else { }
    switch a { case 1, 2: { break; } case 3, default, { } }
    loop { let c = a; if c > 3 { continue; } continuing { a += c; break if c > 9; } }
    for (var k = 0u; k < 2; k++) { let k = 1.5h; tile[0][0] = k; }
    for (;;) { break; }
    while !(a == 0) { a = select(0, a / 2, a > 0); }
    let exchanged = atomicCompareExchangeWeak(&data.counts[i], 0, 1u << i).exchanged;
    let v = (state * vec2(.5, 1e2f)).zyx + frexp(0x1.8p1).fract + f32(subgroupAdd(0xFFu));
    @diagnostic(off, derivative_uniformity) { const_assert N == 4; }
}
"""


def constant(expression, before=""):
    module = wgsl.Module(f"{before} const it = {expression};")
    assert not list(module.problems())
    found = module.declarations["it"]
    return str(found.type.concrete()), found.value.tolist()


def test_the_whole_language_is_read_and_typed():
    module = wgsl.Module(EVERYTHING)
    assert not list(module.problems())
    entry = module.entry_point()
    local = {each.name: str(each.type) for each in entry.walk() if isinstance(each, syntax.Declaration)}
    assert [local[name] for name in ("b", "c", "k", "exchanged", "v")] == ["i32", "i32", "f16", "bool", "vec3<f32>"]
    assert module.workgroup_size(entry) == (2, 1, 1) and module.measured == {"data"}
    assert module.declarations["Data"].type.offsets == {"inner": 0, "counts": 32, "rest": 48}
    assert module.source.position(module.declarations["state"].start) == (10, 1)


@pytest.mark.parametrize(
    ("expression", "kind", "value"),
    [
        ("1 + 2 * 3 - 8 / 4 % 3", "i32", [5]),
        ("-7 / 2 + -7 % 2 * 10", "i32", [-13]),
        ("(1 << 40) >> 38", "i32", [4]),
        ("0xffffffffu + 2", "u32", [1]),
        ("~5u & 0xfu", "u32", [10]),
        ("1 / 2.0", "f32", [0.5]),
        ("0x1.8p1f + 0x.8 + 1e1 + 0xf", "f32", [28.5]),
        ("u32(-1i) + u32(2.9) + u32(-2.0)", "u32", [1]),
        ("i32(1e20f)", "i32", [2147483520]),
        ("vec4(vec2u(1, 2), 3, 4).wzx * 2", "vec3<u32>", [8, 6, 2]),
        ("vec2<f32>(vec2(1, 2) > vec2(1))", "vec2<f32>", [0, 1]),
        ("array(1, 2, 3u)[1] + array<u32, 2>()[1]", "u32", [2]),
        ("mat2x3(1, 2, 3, 4, 5, 6) * vec2(1, 10)", "vec3<f32>", [41, 52, 63]),
        ("vec3(1, 1, 1) * mat2x3(1, 2, 3, 4, 5, 6)", "vec2<f32>", [6, 15]),
        ("(mat2x2(1, 2, 3, 4) * mat2x2(0, 1, 1, 0))[0]", "vec2<f32>", [3, 4]),
        ("max(3, min(9u, 7)) + select(1u, 2, true || false)", "u32", [9]),
        ("u32(ceil(log2(1000.0))) + u32(pow(2, 3))", "u32", [18]),
        ("firstLeadingBit(vec3(0, -2, 9))", "vec3<i32>", [-1, 0, 3]),
        (
            "vec4(countOneBits(7u), countLeadingZeros(1u), countTrailingZeros(0u), reverseBits(1u) >> 28)",
            "vec4<u32>",
            [3, 31, 32, 8],
        ),
        ("vec3(extractBits(0xf0, 4, 4), extractBits(5, 0, 0), insertBits(-1, 0, 0, 32))", "vec3<i32>", [-1, 0, 0]),
        ("bitcast<u32>(1.0) + bitcast<u32>(vec2h())", "u32", [0x3F800000]),
        ("unpack4xI8(pack4xI8Clamp(vec4(-200, 1, 2, 300)))", "vec4<i32>", [-128, 1, 2, 127]),
        ("dot4U8Packed(0x01020304u, 0x01010101u)", "u32", [10]),
        ("cross(vec3(1.0, 0, 0), vec3(0.0, 1, 0))", "vec3<f32>", [0, 0, 1]),
    ],
)
def test_constant_expressions(expression, kind, value):
    assert constant(expression) == (kind, value)


def test_a_modules_names_come_in_any_order_and_may_hide_predeclared_ones():
    assert constant("S(max, 2).b + max", "struct S { a: u32, b: T } alias T = u32; const max = A; const A = 5u;") == (
        "u32",
        [7],
    )


SUMS = st.recursive(
    st.integers(0, 99).map(str),
    lambda inner: st.builds("{} {} {}".format, inner, st.sampled_from("+-*"), inner) | inner.map("(-({}))".format),
    max_leaves=8,
)


@given(SUMS)
def test_sums_and_products_have_pythons_values(text):
    assert constant(text)[1] == [eval(text)]


@given(st.randoms())
def test_blanks_and_comments_between_tokens_change_nothing(rng):
    tokens = tokenize(wgsl.Module(EVERYTHING).source)
    spaced = "".join(
        each.text + rng.choice([" ", "\t\r\n", " /* ; /* > */ */", " // fn {\n", "\u2028"]) for each in tokens
    )
    assert [each.text for each in tokenize(wgsl.Module(spaced).source)] == [each.text for each in tokens]


def test_damaged_source_gives_our_errors_and_no_others():
    rng, words, refused = random.Random(0), [each.text for each in tokenize(wgsl.Module(EVERYTHING).source)], 0
    for _ in range(150):
        damaged = list(words)
        at = rng.randrange(len(words))
        damaged[at] = rng.choice([each for each in words if each[0].isalnum() == words[at][0].isalnum()])
        try:
            module = wgsl.Module(" ".join(damaged))
            module.resources(module.entry_point())
            module.workgroup_size(module.entry_point())
        except wl.Error:
            refused += 1
    assert 0 < refused < 150


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("const a = " + "(" * 9999 + "1" + ")" * 9999 + ";", "nested more than 200"),
        ("fn f() " + "{" * 9999, "nested more than 200"),
        (" " * 2**21, "over the limit of 1,048,576"),
        ("const a = b; const b = a;", "in terms of itself"),
        ("struct S { s: S }", "in terms of itself"),
        ("/* /* */", "never closed"),
        ("const a\u00a0= 1;", r"U\+00A0"),
        ("#define N 4", "no preprocessor"),
        ("fn f() { let a = 1 }", "line 1, column 20: expected `;`, found `}`"),
        ("fn f() {", "found the end of the shader"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_is_named(source, message):
    with pytest.raises(wl.Error, match=message):
        wgsl.Module(source)


def test_length_alone_never_exhausts_the_stack():
    assert constant(" + ".join(["1"] * 3000))[1] == [3000]
    assert constant("- " * 3000 + "1")[1] == [1]
    assert constant("c3000", "const c0 = 0;" + "".join(f"const c{n + 1} = c{n} + 1;" for n in range(3000)))[1] == [3000]
    assert wgsl.Module("fn f() { if true {}" + " else if true {}" * 2000 + "{" * 199 + "}" * 200).functions
    assert "nested more" in str(
        next(wgsl.Module("alias A = " + "array<" * 3000 + "f32" + ", 1>" * 3000 + ";").problems())
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("let t = 1i; let count = 2u; _ = t < count;", "`t` is i32 and `count` is u32"),
        ("let a = 1; a = 2;", "only a `var` can"),
        ("var a: u32 = 1.5;", "`a` is u32, but `1.5` is a number with a fraction"),
        ("if 1u { }", "a condition is bool"),
        ("{ let a = 1; } _ = a;", "`a` is not declared"),
        ("_ = vec2f().z;", "has no `z`"),
        ("_ = sqrt(1u);", "`1u` is u32"),
    ],
)
def test_a_type_error_is_put_in_plain_words(body, message):
    assert message in str(next(wgsl.Module(f"fn f() {{ {body} }}").problems()))


def test_a_first_kernels_slips_are_put_in_plain_words(adapter):
    buffers = "@group(0) @binding(1) var<storage> x: f32; @group(0) @binding(1) var<storage, read_write> y: f32;"
    with pytest.raises(wl.Error, match=r"`x` and `y` both have @group\(0\) @binding\(1\)"):
        wl.Kernel(buffers + "@compute @workgroup_size(1) fn main() { y = x; }").compile(adapter)
    assert not list(wgsl.Module(buffers + "@compute @workgroup_size(1) fn main() { y = 1; }").problems())
    with pytest.raises(wl.Error, match="needs @compute too"):
        wl.Kernel("@workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) {}").compile(adapter)
    with pytest.raises(wl.Error, match="no function to run"):
        wl.Kernel("// nothing yet")(workgroups=1, adapter=adapter)


def test_every_ops_shader_is_read_and_typed():
    for op in OPS.values():
        node = make_case(op.test_lines(op.usual_dtype())[0], [], {}).node
        for dispatch in op.plan(node, Capabilities(float64=True))[1].dispatches:
            module = wgsl.read(dispatch.shader.source)
            assert not list(module.problems()), op.key
            assert np.prod(module.workgroup_size(module.entry_point())) <= 256


@pytest.mark.parametrize("line", ["Gemm 'shape=44x68;36x44;36' transA=1 transB=1", "Attention shape=1x2x70x16"])
def test_tensor_core_shaders_are_wholly_typed(line):
    node = make_case(f"{line} dtype=float16", [], {}).node
    hopper = Capabilities(subgroups=True, matrix_side=16, subgroup_size=32, workgroup_bytes=49152)
    modules = [
        wgsl.read(x.shader.source) for x in OPS[line.split()[0]].plan(node, hopper, "tensor_cores")[1].dispatches
    ]
    calls = [call for module in modules for each in module.functions for call in each.calls]
    assert not [problem for module in modules for problem in module.problems()]
    assert types.SubgroupMatrix("left", types.F16, 16, 16) in {call.type for call in calls}
    assert not [call for call in calls if call.type is types.UNKNOWN]


@pytest.mark.parametrize("load", ["<M>(&x, 4, true, 8)", "<M, col_major>(&x, 4, 8)"])
def test_both_spellings_of_a_matrix_load_are_read(load):
    module = wgsl.Module(f"""alias M = subgroup_matrix_left<f32, 8, 4>; var<workgroup> x: array<f32, 64>;
        @compute @workgroup_size(32) @subgroup_size(2 * 16)
        fn main() {{ var held: array<M, 2>; held[1] = subgroupMatrixLoad{load}; }}""")
    entry = module.entry_point()
    found = subgroup_matrices.transfer(entry.calls[0])
    assert not list(module.problems()) and module.subgroup_size(entry) == 32
    assert (found.offset.value, found.stride.value, found.is_column_major) == (4, 8, True)


def test_a_problem_counts_only_for_the_entry_points_that_reach_it():
    module = wgsl.Module("""@group(0) @binding(0) var image: texture_storage_2d<rgba8unorm, write>;
        @fragment fn shade(@location(0) v: f32) -> @location(0) f32 { return dpdx(v) + missing; }
        @compute @workgroup_size(1) fn main() { var v = vec4f(); v.zx = vec2(1, 2); v.xy += v.zw; }""")
    assert len(list(module.problems())) == 1 and not list(module.problems(module.entry_point()))
