"""What other GPUs do fails on its line, whatever this driver does, but only if it changes the result."""

import numpy as np
import pytest

import wgpulab as wl

NANS = np.float32([1, np.nan, -2, 0, np.nan, 5, 6, 7] * 8)
WIDE = np.linspace(-60, 60, 64, dtype=np.float32)
PACKED = np.uint32([0x7F812345, 0x3F800000, 0xFFFFFFFF, 7] * 16).view(np.float32)
TINY = np.float32([1, *[2**-25] * 63])
IS_NAN = "(bitcast<u32>(v) & 0x7fffffffu) > 0x7f800000u"
KAHAN = """var sum = 0.0; var c = 0.0; for (var i = 0; i < 64; i++) { let a = x[i] - c; let next = sum + a;
    c = (next - sum) - a; sum = next; } y[t] = sum;"""
HELPERS = "fn pick(on: bool, v: f32) -> f32 { return select(0.0, v, on); }"
RESPELLED = [
    "let low = v < 0.0; let high = 0 <= v; y[t] = pick(low || high, v);",
    "if v >= 0 { y[t] = v; } else if v < 0 { y[t] = v; } else { y[t] = 0; }",
    "y[t] = pick(v > 0 || v < 1 || v == 0, v);",
    "y[t] = pick(v > -1e30, v);",
    "y[t] = pick(v == x[t], v);",
]
UNCHECKED = "enable subgroups; diagnostic(off, subgroup_uniformity);"


def checked(body, reference, x, adapter=None, top="", size="64", **options):
    source = f"""{top} @group(0) @binding(0) var<storage, read> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size({size}) fn main(@builtin(local_invocation_index) t: u32) {{ let v = x[t];
        {body} }}"""
    return wl.check(wl.Kernel(source).against(reference, lambda x: {"workgroups": 1}), x, adapter=adapter, **options)


def zero_for_nan(x):
    return np.where(np.isnan(x), 0, x)


def total(x):
    return np.full(64, x.sum())


def largest(x):
    return np.full(64, np.nanmax(x))


def low_byte(_):
    return (PACKED.view(np.uint32) & 255).astype(float)


def swapped(x):
    return x[np.arange(64) ^ 1]


@pytest.mark.parametrize(
    ("kind", "line", "body", "reference", "x", "options"),
    [
        ("NaN test by comparison", 4, "y[t] = select(v, 0.0, v != v);", zero_for_nan, NANS, {}),
        ("NaN test by comparison", 4, "y[t] = select(0.0, v, v < 0 || 0 < v || v == 0);", zero_for_nan, NANS, {}),
        ("NaN test by comparison", 4, "y[t] = select(0.0, v, v - v == 0);", zero_for_nan, NANS, {}),
        ("NaN test by comparison", 4, "y[t] = select(v, 0.0, !(abs(v) <= 3.4e38));", zero_for_nan, NANS, {}),
        *(("NaN test by comparison", 4, body, zero_for_nan, NANS, {"top": HELPERS}) for body in RESPELLED),
        ("order of a sum", 4, "y[t] = (v + 12582912.0) + -1.2582912e7;", np.rint, WIDE, {}),
        ("order of a sum", 4, "y[t] = fma(v, 1, 12582912.0) - 12582912.0;", np.rint, WIDE, {}),
        ("order of a sum", 5, KAHAN, total, TINY, {"ulps": 2}),
        ("order of a sum", 4, "y[t] = (v + 12582912.0) - 12582912.0;", np.rint, WIDE, {}),
        ("tanh overflow", 4, "y[t] = tanh(vec2(v)).x;", np.tanh, WIDE, {}),
        ("pow of a negative base", 4, "y[t] = pow(v, 2.0);", np.square, WIDE, {"rtol": 1e-4}),
        ("bits carried in a float", 4, "y[t] = f32(bitcast<u32>(v) & 255u);", low_byte, PACKED, {}),
        (
            "non-uniform shuffle",
            4,
            "y[t] = subgroupShuffleXor(v, t & 1u);",
            lambda x: x[np.arange(64) & ~1],
            WIDE,
            {"top": UNCHECKED},
        ),
        ("subgroup layout", 4, "y[t] = subgroupShuffleXor(v, 1u);", swapped, WIDE, {"top": UNCHECKED, "size": "4, 16"}),
    ],
)
def test_a_habit_fails_on_its_line(kind, line, body, reference, x, options, adapter):
    report = checked(body, reference, x, adapter, **options)
    assert (report.verdict, report.causes[0]) == ("wrong", kind)
    assert [(each.kind, each.lines) for each in report.hazards if each.fails] == [(kind, (line,))]


@pytest.mark.parametrize(
    ("body", "reference", "x", "options"),
    [
        (f"y[t] = select(v, 0.0, {IS_NAN});", zero_for_nan, NANS, {}),
        ("y[t] = select(v, 0.0, v != v);", zero_for_nan, WIDE, {}),
        ("y[t] = select(v, 0.0, v <= 0);", lambda x: np.maximum(x, 0), NANS, {}),
        ("y[t] = bitcast<f32>(bitcast<u32>(v) ^ 0x80000000u);", np.negative, PACKED, {}),
        ("y[t] = 1 / (1 + exp(-2 * v));", lambda x: 1 / (1 + np.exp(-2 * x)), WIDE, {"atol": 1e-6}),
        ("y[t] = v; if v <= 1 { y[t] = 1; } else if v >= 6 { y[t] = 6; }", lambda x: np.clip(x, 1, 6), NANS, {}),
        ("y[t] = v; if v > 0 { y[t] = 1; } else if v < 0 { y[t] = -1; }", np.sign, NANS, {}),
        ("y[t] = select(select(v, 0, v < 0), v, v >= 0);", lambda x: np.maximum(x, 0), NANS, {}),
        ("var m = -3e38; for (var i = 0; i < 64; i++) { if x[i] > m { m = x[i]; } } y[t] = m;", largest, NANS, {}),
        ("y[t] = select(tanh(v), sign(v), abs(v) > 10);", np.tanh, 30 * NANS, {}),
        (KAHAN, total, np.abs(WIDE), {}),
        ("y[t] = tanh(min(v, 15));", np.tanh, WIDE, {"atol": 1e-4}),
        ("y[t] = select(pow(v, 2.0), v * v, v < 0);", np.square, WIDE, {"rtol": 1e-4}),
        ("y[t] = subgroupShuffleXor(v, 1u);", swapped, WIDE, {"top": UNCHECKED, "size": "64, 1"}),
        ("y[t] = v + 0 * subgroupAdd(v);", lambda x: x, WIDE, {"top": UNCHECKED, "size": "4, 16"}),
    ],
)
def test_an_honest_twin_passes(body, reference, x, options):
    report = checked(body, reference, x, **options)
    assert report.ok and not report.hazards


@pytest.mark.parametrize(
    "helper",
    [
        "fn bad(a: f32, b: f32) -> bool { return a != b; }",
        "fn bad(a: f32, b: f32) -> bool { if a > 0 || a < 0 { return false; } return a != 0; }",
    ],
)
def test_a_nan_test_in_a_helper_is_blamed_there(helper, adapter):
    report = checked("y[t] = select(v, 0.0, bad(v, v));", zero_for_nan, NANS, adapter, helper)
    assert [(each.kind, each.lines) for each in report.hazards] == [("NaN test by comparison", (1,))]


def test_only_the_call_at_fault_is_blamed_and_it_can_be_waived():
    body = "let small = tanh(v / 100);\ny[t] = tanh(v) + 0 * small; // COMMENT\n"
    assert checked(body, np.tanh, WIDE, "simulator").hazards[0].lines == (5,)
    waived = checked(body.replace("COMMENT", "wgpulab: allow tanh overflow"), np.tanh, WIDE, "simulator")
    assert waived.ok and waived.hazards[0].waived


def test_a_habit_is_not_blamed_for_another_fault():
    assert checked("y[t] = tanh(v) + 1;", np.tanh, WIDE).hazards == []


@pytest.mark.parametrize(
    ("body", "causes"),
    [("y[t] = (x[t] + 12582912.0) - 12582912.0;", ["order of a sum"]), (KAHAN, []), ("y[t] = (x[t] + 1e6) - 1e6;", [])],
)
def test_a_dispatch_fails_if_regrouping_undoes_a_rounding_that_it_means(body, causes, adapter):
    kernel = wl.Kernel(f"""@group(0) @binding(0) var<storage, read> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) t: u32) {{ {body} }}""")
    assert wl.check(kernel.dispatch(x=np.abs(WIDE), y=0 * WIDE, workgroups=1), adapter=adapter).causes == causes
