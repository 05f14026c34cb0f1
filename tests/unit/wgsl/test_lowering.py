"""The rewrite for wgpu keeps a shader's meaning, and mends what wgpu gets wrong."""

import random
import re

import numpy as np
import pytest

import wgpulab as wl
from wgpulab import wgsl
from wgpulab.core.errors import RunFailedError
from wgpulab.runtime import worker
from wgpulab.wgsl.lowering import lower
from wgpulab.wgsl.rules import violations

Y = "@group(0) @binding(0) var<storage, read_write> y: array<i32>;\n"
# `next` has a side effect, so the result shows the order in which everything is evaluated, and how often.
HEAD = """alias T = i32; alias Row = array<T, N / 4>; const N = 8; override SCALE = 3;
const TABLE = array(max(1, 2), -7); struct S { n: T, @size(32) v: vec3<T>, grid: array<Row, 2> }
@group(0) @binding(0) var<storage, read_write> y: array<S, 4>;
var<workgroup> w: S; var<private> own: S; var<private> calls: T;
fn next() -> T { calls = calls * 5 % 101 - 13; own.n -= calls; return calls; }
fn bump(a: ptr<function, T>, by: T) -> T { *a = *a * 3 + by; return *a; }
fn row(a: ptr<function, Row>, i: T) -> T { return bump(&a[i & 1], i) - (*a)[0]; }
fn in_storage(w: ptr<storage, T, read_write>, y: T) -> T { *w -= y; return *w; }
fn in_shared(p: ptr<workgroup, Row>, i: T) -> T { p[i & 1] ^= i; return p[0]; }
fn both(p: ptr<private, T>, q: ptr<private, T>) -> T { return *p - 2 * *q; }
"""
FORMS = {
    "INT": [
        *("next()", "next()", "SCALE", "-5i", "i32(mix(0.0, 8.0, 0.5))", "CELL", "*p", "TABLE[BIT]", "(INT % INT)"),
        *("(INT - INT * INT)", "bump(p, INT)", "bump(&a.n, INT)", "row(&a.grid[BIT], INT)", "(VEC % INT)[BIT]"),
        *("in_storage(&y[0].grid[BIT][BIT], INT)", "in_shared(&w.grid[BIT], INT)", "both(&own.n, &own.grid[BIT][1])"),
        *("i32(INT < INT && INT > 0)", "select(INT, INT, INT < 0 || INT > 0)"),
    ],
    "BIT": ["(next() & 1)", "1", "(INT & 1)"],
    "WHOLE": ["a", "w", "own", "y[0]"],
    "CELL": ["WHOLE.n", "WHOLE.grid[BIT][BIT]", "WHOLE.v[BIT]", "WHOLE.v.zx[BIT]", "WHOLE.v.zyx.x"],
    "VEC": ["WHOLE.v.yz", "vec2(INT, INT)"],
    "LINE": [
        *(f"CELL {op}= INT;" for op in ("", "+", "%", "^")),
        *("*p += INT;", "CELL++;", "WHOLE.v.zx = VEC;", "WHOLE.v.zyx.xz %= VEC;", "_ = INT;", "_ = &WHOLE.grid[BIT];"),
        "{ let p = &a.grid[BIT][BIT]; LINE { var a = y[0]; LINE LINE y[0].n += a.n; } LINE }",
        "for (let p = &a.grid[BIT][0]; abs(calls) % 3 != 0; next()) { LINE *p += 1; if calls < -20 { break; } }",
        "for (var i = 0; i < 3; i++) { var a: S; let i = INT; LINE w.n += a.n; a.n = i; if i < 0 { continue; } LINE }",
        "@diagnostic(off, derivative_uniformity) if INT < 0 { LINE } else if INT < 0 { LINE } else { LINE }",
        "{ const N = 1; a.n += N; }",
        "switch INT % 2 { case TABLE[0] - 3, 1 { LINE } default { LINE } }",
    ],
}


def random_shader(seed):
    rng = random.Random(seed)

    def filled(form, depth):
        def part(match):
            forms = FORMS[match[0]]
            return filled(rng.choice(forms if depth > 0 else forms[:2]), depth - 1)

        return re.sub("|".join(FORMS), part, form)

    body = filled("LINE " * 6, 3)
    body = f"var a: S; let p = &a.n; {body} y[1] = a; y[2] = w; y[3] = own;"
    return f"{HEAD} @compute @workgroup_size(1) fn main() {{ {body} }}"


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(x, marks=pytest.mark.slow) for x in range(6, 40))])
def test_the_simulator_on_both_texts_and_the_driver_agree(seed, adapter):
    module = wgsl.read(random_shader(seed))
    assert not violations(module)
    start = np.random.default_rng(seed).integers(-99, 99, (4, 16), np.int32)

    def result(source, where):
        (name,) = (kernel := wl.Kernel(source, timeout=60)).files[0].shader.tensors
        (found,) = kernel(**{name: start}, workgroups=1, adapter=where).values()
        return np.delete(found, [1, 2, 3, *range(7, 12)], 1).tolist()  # less the padding

    wanted = result(module.source.text, "simulator")
    assert result(lower(module, module.entry_point()).text, "simulator") == wanted
    assert result(module.source.text, adapter) == wanted


def run(declarations, body, adapter, size="1", inputs="", count=2, workgroups=1, **values):
    source = f"{declarations}\n{Y}@compute @workgroup_size({size}) fn main({inputs}) {{ {body} }}"
    return wl.Kernel(source)(y=np.zeros(count, np.int32), workgroups=workgroups, adapter=adapter, **values)[
        "y"
    ].tolist()


@pytest.mark.parametrize(
    ("declarations", "body", "wanted"),
    [
        ("", "let zero = 0; y[0] = 7 / zero; y[1] = -2147483648;", [7, -(2**31)]),
        (
            "enable subgroups;",
            "y[0] = subgroupShuffle(3, 0) + subgroupBroadcast(4, 0); y[1] = i32(subgroupElect());",
            [7, 1],
        ),
        ("fn f() -> i32 { loop { if y[1] == 0 { return 7; } } }", "y[0] = f(); return; y[1] = 1;", [7, 0]),
        ("fn min(f32: i32) -> i32 { return f32; } alias u32 = i32;", "var vec2: u32; y[0] = min(vec2 + 7);", [7, 0]),
        ("var<private> v: vec3i;", "y[0] = i32(all(v.yz == vec2(0)));", [1, 0]),
        ("", "let r = frexp(8.0); y[0] = r.exp; y[1] = i32(all(y[0] == 4));", [4, 1]),
        ("", f"y[0] = {' + '.join(['y[1] - 1'] * 100)};", [-100, 0]),
    ],
)
def test_valid_wgsl_that_wgpu_refuses(declarations, body, wanted, adapter):
    assert run(declarations, body, adapter) == wanted


def test_a_bitcast_may_change_the_number_of_lanes(adapter):
    if "shader-f16" not in adapter.features:
        pytest.skip("it has no f16")
    body = """let v = bitcast<vec4<f16>>(vec2(0x44003c00 + y[0], 0x4200c000));
        y[0] = i32(dot(vec4f(v), vec4(1, 10, 100, 1000))); y[1] = bitcast<i32>(v.yx); y[2] = i32(bitcast<f32>(v.xy));"""
    assert run("enable f16;", body, adapter, count=3) == [2841, 0x3C004400, 512]


def test_uniforms_that_wgpu_cannot_lay_out(adapter):
    declarations = """struct U { m: mat3x2f, a: array<f32, 3> } @group(0) @binding(1) var<uniform> u: U;"""
    body = "let copy = u; y[0] = i32(copy.m[2][1]); y[1] = i32(u.a[y[1] + 2]);"
    assert run(declarations, body, adapter, m=np.arange(6).reshape(3, 2), a=[6, 7, 8]) == [5, 8]


def test_inputs_that_wgpu_lacks_are_worked_out(adapter):
    inputs = """@builtin(global_invocation_index) i: u32, @builtin(workgroup_index) group: u32,
        @builtin(global_invocation_id) g: vec3u, @builtin(subgroup_invocation_id) lane: u32"""
    body = "y[i] = i32(1000 * group + 100 * g.z + 10 * g.y + g.x + lane - subgroupExclusiveAdd(1u));"
    z, y, x = np.indices((2, 6, 4))
    wanted = 1000 * (x // 2 + 2 * (y // 2) + 6 * z) + 100 * z + 10 * y + x
    assert run("enable subgroups;", body, adapter, "2, 2", inputs, 48, (2, 3, 2)) == wanted.ravel().tolist()


def test_a_fault_that_the_rewrite_would_hide_is_still_an_error():
    with pytest.raises(wl.Error, match="line 3.*`const_assert N == 3` fails"):
        run("const N = 2;", "const_assert N == 3;", 0)


def test_a_fault_in_an_overrides_value_is_not_called_a_gap():
    with pytest.raises(wl.Error, match="line 3.*shifts by 32"):
        run("override Z = 32u;", "y[0] = y[1] >> Z;", 0)


def test_a_gap_is_called_wgpus_and_no_abort_is_shown(monkeypatch):
    source = f"enable subgroup_size_control; {Y}@compute @workgroup_size(8) @subgroup_size(8) fn main() {{ y[0] = 1; }}"
    with pytest.raises(wl.Error, match="line 2.*gap is wgpu's.*dawn"):
        wl.Kernel(source)(y=[0], workgroups=1, adapter=0)

    def abort(*_):
        raise RunFailedError("was ended by SIGABRT. It last wrote:\nthread panicked at naga-29/src/back/spv/block.rs:1")

    monkeypatch.setattr(worker, "call", abort)
    with pytest.raises(wl.Error, match="^wgpu's compiler fails.*dawn"):
        run("", "y[0] = 1;", 0)
