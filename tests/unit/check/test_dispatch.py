"""One dispatch as the subject of a check, with the simulator as its reference."""

import numpy as np
import pytest

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.check.judging.standards import Standard
from wgpulab.program.job import Output

X_AND_Y = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
"""
RANDOM = np.random.default_rng(0).standard_normal(64 * 256).astype(np.float32)


def kernel(body, declarations=X_AND_Y, **options):
    head = "@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u)"
    return wl.Kernel(f"{declarations}{head} {{ let i = id.x;\n{body}\n}}", **options)


def mapping(expression, x):
    x = np.resize(np.float32(x), 64 * -(-len(x) // 64))
    return kernel(f"let v = x[i]; y[i] = {expression};").dispatch(x=x, y=x.size, workgroups=x.size // 64)


def verdict_on(dispatch, change):
    """Judge what a GPU would have given, if it had made this change to the simulator's result."""
    standard = Standard.of_cpu(make_case(dispatch, [], {}))
    got = change(standard.expected[0].value.copy())
    return standard.compare([(Output(got, 0), None)])[0].verdict.label


def test_bindings_go_by_place_as_bytes_and_for_other_entry_points(adapter):
    clear = wl.Kernel(
        X_AND_Y + "@group(1) @binding(3) var<uniform> value: f32;"
        "@compute @workgroup_size(1) fn clear() { y[0] = value; }"
        "@compute @workgroup_size(1) fn add() { y[0] += x[0]; }",
        entry_point="clear",
    )
    by_place = {(0, 0): [1], (0, 1): np.float32([5, 6]).tobytes(), (1, 3): np.float32(2).tobytes(), (2, 0): b""}
    assert clear(by_place, workgroups=1, adapter=adapter)["y"].tolist() == [2, 6]
    assert wl.check(clear.dispatch(x=[1], y=[5, 6], value=3, workgroups=1), adapter=adapter).gpu.tolist() == [3, 6]
    with pytest.raises(wl.Error, match="y is given twice"):
        clear.dispatch(by_place, y=[1], workgroups=1)
    with pytest.raises(wl.Error, match="which 3 bytes do not fill"):
        clear.dispatch(y=b"abc", value=1, workgroups=1)
    with pytest.raises(wl.Error, match="Unknown kernel argument 'z'"):
        clear.dispatch(y=[1], z=[1], value=1, workgroups=1)


def test_a_buffer_may_be_read_first_and_updated_in_place(adapter):
    y = RANDOM[:70].copy()
    dispatch = kernel("y[i] += x[i];").dispatch(x=RANDOM[:64], y=y, workgroups=1)
    y[:] = 0
    report = wl.check(dispatch, adapter=adapter)
    assert (report.verdict, report.hazards) == ("exact", [])
    assert np.array_equal(report.gpu, [*(2 * RANDOM[:64]), *RANDOM[64:70]])
    assert "the simulator's result" in report.summary
    assert np.array_equal(dispatch(adapter=adapter)["y"], report.gpu)


def test_a_hazard_fails_with_no_reference(adapter):
    report = wl.check(kernel("y[i] = x[i + 1] * 0.5;").dispatch(x=RANDOM[:64], y=64, workgroups=1), adapter=adapter)
    assert (report.verdict, report.hazards[0].kind, report.hazards[0].lines) == ("wrong", "read out of bounds", (5,))


@pytest.mark.parametrize(
    "expression",
    [
        "exp(v) / (1 + exp(2 * v)) + tanh(v) * inverseSqrt(v * v + 1)",
        "pow(abs(v) + 0.1, 2.5) - log2(abs(v) + 1) + atan2(v, 0.3) + asin(v / 8)",
        "sin(3 * v) * cos(v) + tan(v / 4) + sinh(v) + asinh(v)",
        "fma(v, v, -0.3) * v + dot(vec3(v, 1, -v), vec3(v, 0.1, v * 1.01)) + mix(v, 3, 0.3) + length(vec2(v, 2))",
        "floor(f32(i) / 7 * 7) + f32(i32(f32(i) / 49 * 49)) + v % 0.3",
        "unpack2x16float(pack2x16float(vec2(v, 1))).x + (mat2x2(v, 1, 2, v) * vec2(v, 0.1)).y + smoothstep(-1, 2, v)",
        "sinh(v / 300)",
        "exp(v / 300) - exp(-v / 300)",
        "v * x[i ^ 1] + v * 3",
        "unpack4x8unorm(pack4x8unorm(vec4(v))).x",
        "exp(-88 - abs(v)) * 3",
    ],
)
def test_honest_drivers_pass(expression, adapter):
    report = wl.check(mapping(expression, RANDOM[:1024]), adapter=adapter)
    assert report.ok, report


DOT = "var sum = 0.0; for (var k = 0u; k < 256; k++) { sum += x[i * 256 + k] * x[k]; } y[i] = sum;"


def test_another_order_of_rounding_passes_and_a_lost_term_does_not():
    dispatch, rows = kernel(DOT).dispatch(x=RANDOM, y=64, workgroups=1), RANDOM.reshape(64, 256)
    assert verdict_on(dispatch, lambda y: rows @ rows[0]) == "close"
    assert verdict_on(dispatch, lambda y: rows[:, 1:] @ rows[0, 1:]) == "wrong"
    halves = rows.astype(np.float16).astype(np.float32)
    assert verdict_on(dispatch, lambda y: halves @ halves[0]) == "wrong"


def test_one_small_element_that_is_off_is_wrong():
    x = np.float32([1e-20, *RANDOM[:63]])
    assert verdict_on(mapping("v * 3", x), lambda y: y * np.float32([1.00001, *[1] * 63])) == "wrong"
    assert verdict_on(mapping("v", x), lambda y: np.nextafter(y, 9)) == "wrong"


@pytest.mark.parametrize(
    ("expression", "x", "got"),
    [("tanh(v)", 100, np.nan), ("pow(v, 3)", -2, 8), ("sin(v)", 1e6, 0.9), ("v * 1e38", 1e-40, 0)],
)
def test_a_freedom_that_costs_the_answer_is_only_permitted(expression, x, got):
    dispatch = mapping(expression, [x, *[0.5] * 63])
    assert verdict_on(dispatch, lambda y: np.float32([got, *y[1:]])) == "permitted"
    assert verdict_on(dispatch, lambda y: np.float32([y[0], got, *y[2:]])) == "wrong"


def test_lost_precision_and_the_first_nan_are_named_and_do_not_fail():
    cancelling = kernel("let big = x[i] + 1e6;\ny[i] = fract(big);")
    report = wl.check(cancelling.dispatch(x=RANDOM[:64], y=64, workgroups=1), adapter="simulator")
    assert report.ok and any("The precision is lost at line 5: `let big" in each for each in report.notes)
    report = wl.check(mapping("exp(v) / exp(v)", [1, 200]), adapter="simulator")
    assert report.ok and [each[:26] for each in report.remarks] == [
        "The first infinity is made",
        "The first NaN is made at l",
    ]
    assert not wl.check(kernel(DOT).dispatch(x=RANDOM, y=64, workgroups=1), adapter="simulator").remarks


def test_floats_in_a_struct_are_judged_as_floats(adapter):
    items = "struct Item { count: u32, value: f32 } @group(0) @binding(0) var<storage, read_write> y: array<Item>;"
    given = {"count": np.arange(64), "value": RANDOM[:64]}
    dispatch = kernel("y[i].value = exp(y[i].value); y[i].count++;", items).dispatch(y=given, workgroups=1)
    assert wl.check(dispatch, adapter=adapter).ok
    assert verdict_on(dispatch, lambda y: y + np.uint32([0, 1] * 64)) == "close"
    assert verdict_on(dispatch, lambda y: y + np.uint32([1, 0] * 64)) == "wrong"


def test_places_from_a_counter_may_come_in_any_order():
    counter = X_AND_Y + "@group(0) @binding(2) var<storage, read_write> n: atomic<u32>;"
    dispatch = kernel("y[atomicAdd(&n, 1)] = x[i];", counter).dispatch(x=RANDOM[:64], y=64, n=[0], workgroups=1)
    assert verdict_on(dispatch, lambda y: y[::-1].copy()) == "close"
    assert verdict_on(dispatch, lambda y: y[::2].repeat(2)) == "wrong"


def test_a_simulation_that_does_not_finish_is_incomplete():
    slow = kernel("var s = x[i]; for (var k = 0; k < 3000; k++) { s = s * 0.5 + 1; } y[i] = s;")
    dispatch = slow.dispatch(x=RANDOM[:64], y=64, workgroups=1)
    object.__setattr__(dispatch.op.function, "timeout", 1e-6)
    report = wl.check(dispatch)
    assert (report.verdict, report.ok) == ("incomplete", False)
    assert report.summary.startswith("The values were not judged. The simulator stopped")


def test_a_dispatch_takes_a_reference_an_edit_a_trace_and_a_timer():
    scaled = kernel("y[i] = x[i] * scale;", X_AND_Y + "@group(0) @binding(2) var<uniform> scale: f32;")
    dispatch = scaled.dispatch(x=RANDOM[:64], y=100, scale=2, workgroups=1)
    assert wl.check(dispatch.against(lambda x: 2 * x)).verdict == "exact"
    assert wl.check(dispatch.against(lambda x: 3 * x)).verdict == "wrong"
    assert wl.check(dispatch.against(lambda x: 2 * x), shape=64, pattern="ties").ok
    edited = wl.check(dispatch.with_source(dispatch.source.replace("* scale", "+ scale")))
    assert edited.ok and np.array_equal(edited.gpu[:64], RANDOM[:64] + 2)
    assert wl.trace(edited).origin(5).thread.local == 5
    assert wl.Explorer(dispatch).report.ok
    assert wl.bench(dispatch, samples=1).gpu_seconds > 0
    with pytest.raises(wl.Error, match="A dispatch has its own buffers"):
        wl.check(dispatch, shape=64)


@pytest.mark.parametrize(("body", "passes"), [("y[i] += exp(x[i]);", True), ("y[0] = x[i];", False)])
def test_a_saved_test_keeps_the_verdict(body, passes, tmp_path):
    report = wl.check(kernel(body).dispatch(x=RANDOM[:64], y=RANDOM[:64], workgroups=1))
    for ending in ("md", "html"):
        assert wl.save(report, tmp_path / f"saved.{ending}").stat().st_size
    exec(wl.save(report, tmp_path / "saved.py").read_text(), names := {})
    if passes:
        names["test_kernel"]()
    else:
        with pytest.raises(AssertionError, match="ace"):
            names["test_kernel"]()


def test_only_an_output_that_the_order_changes_may_be_in_another_order():
    counts = X_AND_Y.replace("y: array<f32>", "y: array<atomic<u32>>")
    histogram = kernel("atomicAdd(&y[u32(abs(x[i]))], 1);", counts).dispatch(x=RANDOM[:64], y=4, workgroups=1)
    assert verdict_on(histogram, lambda y: y[::-1].copy()) == "wrong"
    lost_update = kernel("atomicStore(&y[0], atomicLoad(&y[0]) + 1);", counts).dispatch(x=[1], y=1, workgroups=2)
    assert wl.check(lost_update).hazards[0].kind == "race"


def test_a_sum_of_floats_by_compare_exchange_passes(adapter):
    adding = """var old = atomicLoad(&y[i % 3]);
        loop {
            let tried = atomicCompareExchangeWeak(&y[i % 3], old, bitcast<i32>(bitcast<f32>(old) + x[i]));
            if tried.exchanged { break; }
            old = tried.old_value;
        }"""
    total = kernel(adding, X_AND_Y.replace("y: array<f32>", "y: array<atomic<i32>>"))
    report = wl.check(total.dispatch(x=RANDOM[:128], y=3, workgroups=2), adapter=adapter)
    assert report.ok, report


def test_a_waived_race_leaves_open_only_what_it_decides():
    racing = kernel("y[0] = x[i]; // wgpulab: allow race\ny[i + 1] = x[i];").dispatch(x=RANDOM[:64], y=65, workgroups=1)
    assert verdict_on(racing, lambda y: np.float32([RANDOM[7], *y[1:]])) == "close"
    assert verdict_on(racing, lambda y: np.float32([*y[:-1], 0])) == "wrong"


def test_what_browsers_refuse_fails_a_dispatch():
    doubtful = kernel("if i < 99 { workgroupBarrier(); } y[i] = x[i];").dispatch(x=RANDOM[:64], y=64, workgroups=1)
    report = wl.check(doubtful)
    assert report.verdict == "wrong" and "Browsers refuse" in report.hazards[0].message
