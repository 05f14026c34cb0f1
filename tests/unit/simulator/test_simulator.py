"""The simulator gives WGSL the meaning that the drivers do."""

from dataclasses import replace

import numpy as np
import pytest
import random_wgsl
from checking import legal_variants
from user_kernels import DOUBLE, ENDLESS

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.runtime.simulated import simulator
from wgpulab.simulator.sanitizer.trials import trial
from wgpulab.simulator.simulation import Options, where_it_lingers

EDGES = np.uint32([0, 1, 2, 31, 32, 255, 2**31 - 1, 2**31, 2**32 - 1])
QUICK_OPS = ["Softmax", "MatMul", "TopK", "ScatterND", "CumSum", "Cast", "Gelu", "Transpose", "DynamicQuantizeLinear"]


def run(body, adapter="simulator", scalar="u32", threads=1, head="", count=None, **values):
    source = f"""{head}
        @group(0) @binding(0) var<storage, read_write> y: array<{scalar}>;
        @compute @workgroup_size({threads}) fn main(@builtin(local_invocation_index) t: u32) {{
        {body} }}"""
    y = np.zeros(count or threads, {"u32": np.uint32, "f32": np.float32, "f16": np.float16}[scalar])
    chosen = simulator(adapter) if isinstance(adapter, str) else adapter
    return wl.Kernel(source, timeout=values.pop("timeout", 10))(y=y, workgroups=1, adapter=chosen, **values)["y"]


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(n, marks=pytest.mark.slow) for n in range(2, 12))])
def test_a_random_program_gives_the_drivers_bits(seed, adapter):
    random, threads = np.random.default_rng(seed), random_wgsl.THREADS * random_wgsl.WORKGROUPS
    x = np.where(
        random.random(3 * threads) < 0.3, random.choice(EDGES, 3 * threads), random.integers(2**32, size=3 * threads)
    )
    arrays = {
        "x": x.astype(np.uint32),
        "y": np.zeros(threads * random_wgsl.OUTPUTS, np.uint32),
        "totals": np.zeros(8, np.uint32),
    }
    kernel = wl.Kernel(random_wgsl.shader(seed), timeout=60)
    ours, theirs = (
        kernel(**arrays, workgroups=random_wgsl.WORKGROUPS, adapter=each) for each in (simulator(), adapter)
    )
    assert theirs["y"].any() or theirs["totals"].any()
    for name in theirs:
        np.testing.assert_array_equal(ours[name], theirs[name], name)


@pytest.mark.parametrize(
    "op", [pytest.param(str(op), marks=[] if op in QUICK_OPS else pytest.mark.slow) for op in wl.ops()]
)
def test_each_hardened_kernel_passes_on_the_simulator_with_no_hazard(op):
    case = make_case(op, [], {})
    for variant in legal_variants(case, simulator()):
        report = wl.check(case, adapter=simulator(), variant=variant)
        assert report.ok, report
        assert [each for each in trial(report.launch.job, Options()).hazards if each.fails] == []


def test_subgroup_operations_agree_with_the_driver(adapter):
    calls = ["subgroupAdd(v)", "subgroupMax(v)", "subgroupXor(v)", "subgroupExclusiveAdd(v)", "subgroupInclusiveMul(v)"]
    calls += ["subgroupBroadcastFirst(v)", "subgroupBallot(v > 9u).x", "subgroupShuffleXor(v, 1u)", "quadSwapY(v)"]
    calls += ["u32(subgroupAny(v == 3u))", "subgroupBroadcast(v, 2u)", "subgroupShuffle(v, t % 3u)", "subgroupAdd(1u)"]
    body = "let v = (t * 7u + 3u) % 19u;" + "".join(f"y[{16 * at}u + t] = {call};" for at, call in enumerate(calls))
    body += f"if v % 2u == 0u {{ y[{16 * len(calls)}u + t] = subgroupInclusiveAdd(v); }}"
    theirs = run(body, adapter, threads=16, count=16 * len(calls) + 16)
    size = theirs[16 * (len(calls) - 1)]
    ours = run(body, f"simulator:subgroup_size={size}", threads=16, count=len(theirs))
    np.testing.assert_array_equal(ours, theirs)


def test_atomics_take_turns():
    head = "var<workgroup> n: atomic<u32>; var<workgroup> owner: atomic<u32>;"
    assert sorted(run("y[t] = atomicAdd(&n, 2u);", threads=8, head=head)) == list(range(0, 16, 2))
    assert sorted(run("y[t] = atomicExchange(&n, t + 1u);", threads=4, head=head)) == [0, 1, 2, 3]
    claim = "y[t] = u32(atomicCompareExchangeWeak(&owner, 0u, t + 1u).exchanged);"
    assert run(claim, threads=8, head=head).sum() == 1


def test_a_compare_exchange_can_be_made_to_fail_spuriously():
    head, body = (
        "var<workgroup> a: array<atomic<u32>, 64>;",
        "y[t] = u32(atomicCompareExchangeWeak(&a[t], 0u, 1u).exchanged);",
    )
    assert run(body, threads=64, head=head).all()
    assert 0 < run(body, "simulator:spurious=1", threads=64, head=head).sum() < 64


def test_subnormals_are_kept_unless_it_is_told_to_flush():
    body = "y[0] = bitcast<f32>(t + 4u) * 2.0;"
    assert run(body, scalar="f32").view(np.uint32).tolist() == [8]
    assert run(body, "simulator:flush=1", scalar="f32").tolist() == [0]


def test_f16_and_the_64_bit_types_have_their_own_precision():
    assert run("y[t] = f16(t + 2048u) + 1h;", scalar="f16", threads=2, head="enable f16;").tolist() == [2048, 2048]
    assert run("y[0] = u32((u64(t + 3u) << 40u) >> 39u) + u32((f64(t) + 16777217.0lf) % 2.0lf);").tolist() == [7]


def test_a_copy_of_an_array_does_not_change_with_it():
    body = "var a = array(1u, 2u); a[t] = 5u; let b = a; var c = a; a[t] = 7u; c[1] = 9u;"
    assert run(body + "y[0] = b[0] * 100u + c[0] * 10u + a[1];").tolist() == [552]


def test_an_expression_may_be_thousands_deep():
    assert run(f"y[0] = {' + '.join(['(t + 1u)'] * 3000)};").tolist() == [3000]


def test_what_it_cannot_run_is_refused_by_name():
    with pytest.raises(wl.Error, match="cannot run `subgroupMatrixStore`, at line 4"):
        run("subgroupMatrixStore(&y, 0u, t, false, 8u);")
    with pytest.raises(wl.Error, match="says nothing of a GPU"):
        wl.bench("Relu", adapter=simulator())


def test_an_endless_loop_ends_with_its_line():
    with pytest.raises(wl.Error, match="stopped after 0.1 s, in iteration .* of the loop at line 5"):
        run(
            "for (var i = 0; i < 2; i++) {\n while y[0] != 1u { for (var k = 0; k < 2; k++) { y[0] += 2u; } } }",
            timeout=0.1,
        )
    with pytest.raises(wl.Error, match="the loop at line 5 never ends in thread 0"):
        run("var flip = false;\n while y[0] < 5u { flip = !flip; }")


def test_a_job_that_hangs_a_gpu_has_its_loop_found():
    jobs = [
        wl.check(wl.Kernel(x).as_op("Neg"), np.float32([9]), adapter=simulator()).launch.job for x in (ENDLESS, DOUBLE)
    ]
    assert where_it_lingers(jobs[0]) == where_it_lingers(jobs[1]) == ""
    (x,) = [each for each in jobs[0].buffers if each.data is not None]
    assert "the loop at line 7 never ends" in where_it_lingers(replace(jobs[0], feeds={x: np.float32([0])}))


@pytest.mark.parametrize("name", ["simulator:subgroup_size=3", "simulator:fast=1", "simulator:flush"])
def test_a_bad_option_is_named(name):
    with pytest.raises(wl.Error, match="The simulator"):
        simulator(name)


def test_it_is_labelled_and_never_the_default():
    assert "simulated" in repr(wl.check("Relu", adapter=simulator()))
    assert not any("simulator" in each.name for each in wl.adapters())


_DECLARATIONS = """
struct Inner { @size(20) a: f32, @align(16) m: mat2x3f, flag: bool }
struct Outer { items: array<Inner, 2>, v: vec3f }
const TABLE = array(vec2(1.5, 2), vec2(3, 4.25));
const FIXED = Outer(array(Inner(), Inner(2.0, mat2x3f(1, 2, 3, 4, 5, 6), true)), vec3(7));
override gain: f32 = 1.5;
alias Row = array<f32, 3>;
var<private> own = Row(1, 2, 3);
var<workgroup> team: array<Outer, 4>;
fn bump(p: ptr<private, Row>, at: u32) -> f32 { p[at % 3u] += 1.0; return (*p)[0]; }
fn made(t: u32) -> Outer { var o = FIXED; o.items[t % 2u].m[1][t % 3u] = 9.0; if t == 1u { return Outer(); } return o; }
fn halves(p: ptr<function, vec4f>) -> vec2f { return p.wy + (*p).xz; }
"""
CORNERS = [
    "TABLE[t % 2u].y * gain + TABLE[1][t % 2u]",
    "FIXED.items[t % 2u].m[t / 2u].z + f32(FIXED.items[t % 2u].flag)",
    "made(t).items[t % 2u].m[1][t % 3u] + made(3u - t).v.z",
    "bump(&own, t) + bump(&own, 0u) * own[t % 3u]",
    "team[3u - t].items[1].m[1].y + f32(team[(t + 1u) % 4u].items[1].flag) + workgroupUniformLoad(&team[2]).v.x",
    "halves(&v).y + v.zyx[t % 3u] + v.wzy.yx.x + vec4(v.xy, v.zw)[t]",
    "(transpose(m) * m * 2.0 - f * m + mat2x2(v.xy, v.zw))[t % 2u].y + determinant(m)",
    "frexp(f * 5.0).fract + f32(frexp(v).exp.z) + modf(v * 1.5).whole.y + ldexp(f, i32(t))",
    "mix(v, v.wzyx, 0.25).x + smoothstep(0.0, 8.0, f) + step(2.0, f) + clamp(v, vec4(1), vec4(2)).y + fma(f, f, f)",
    "length(v) + distance(v.xy, v.zw) + normalize(v.xyz).y + cross(v.xyz, v.wzy).x + reflect(v.xy, v.zw).y",
    "f % 0.75 + round(f) + fract(-f) + trunc(-f) + sign(f - 1.5) + saturate(f) + inverseSqrt(f) + pow(f, 1.5)",
    "unpack2x16float(pack2x16float(v.xy)).y + unpack4x8snorm(pack4x8snorm(v / 9.0)).z + quantizeToF16(f)",
    "f32(vec2i(-v.xy).y) + f32(all(vec2<bool>(v.xy))) + vec3f(vec3u(t)).z + f32(bitcast<vec2u>(v.xy).y >> 23u)",
    "f32((1 << t) + 3 / i32(t)) + select(1, 2.5, t > 1u) + array<f32, 4>()[t] + array(f, 2)[t % 2u] + mat2x2f(m)[1].x",
]


def test_the_corners_of_the_language_agree_with_the_driver(adapter):
    body = "let f = f32(t) + 0.5; var v = vec4(f, 2.0 * f, 3.0, -f); var m = mat2x2(f, 1.0, 2.0, 3.0); m *= m;"
    body += "team[t] = made(t); workgroupBarrier(); const_assert 1 < 2;"
    body += "".join(f"y[{4 * at}u + t] = {each};\n" for at, each in enumerate(CORNERS))
    ours, theirs = (run(body, x, "f32", 4, _DECLARATIONS, 4 * len(CORNERS)) for x in ("simulator", adapter))
    np.testing.assert_allclose(ours.reshape(-1, 4), theirs.reshape(-1, 4), rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("size", [4, 32, 128])
@pytest.mark.parametrize(
    "line",
    [
        "MatMul shape=70x65;65x67 pattern=extremes",
        "Softmax shape=5x1025 dtype=float16",
        "ReduceSum shape=70000",
        "CumSum shape=9000 axis=0",
        "LayerNormalization shape=5x771",
        "NonZero shape=6x45 dtype=bfloat16",
    ],
)
def test_a_real_gpus_plans_are_right_at_any_subgroup_size_with_no_hazard(line, size):
    gpu = replace(simulator(f"simulator:subgroup_size={size},flush=1,spurious=1"), software=False)
    report = wl.check(line, adapter=gpu)
    assert report.ok and not [each for each in wl.trace(report).hazards if each.fails]
