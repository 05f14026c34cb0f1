"""Atomics under the orders that a GPU may choose. Each fault has an honest twin. A body starts at line 7."""

import numpy as np
import pytest
from test_shadow import on_gpu  # noqa: F401 (a fixture)

import wgpulab as wl
from wgpulab.runtime.simulated import simulator
from wgpulab.simulator.sanitizer import variations

HEAD = """@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<atomic<u32>>;
@group(0) @binding(2) var<storage, read_write> s: array<atomic<u32>>;
var<workgroup> near: array<atomic<u32>, 8>; var<workgroup> told: u32;
@compute @workgroup_size(%d) fn main(@builtin(global_invocation_id) g: vec3u, @builtin(local_invocation_index) t: u32) {
let i = g.x; let n = arrayLength(&x); _ = &s;
%s }"""
RETRY = """var old = atomicLoad(&y[0]);
loop { let r = atomicCompareExchangeWeak(&y[0], old, old + x[i]); if r.exchanged { break; } old = r.old_value; }"""
LOOK_BACK = """let own = atomicAdd(&s[n], 1u); var before = 0u; var tries = 0u;
if own > 0u { loop { before = atomicLoad(&s[own - 1u]); if before > 0u { before -= 1u; break; }
    %s } }
atomicStore(&s[own], before + x[own] + 1u); atomicStore(&y[own], before + x[own]);"""
FALLBACK = "tries++; if tries > %du { for (var j = 0u; j < own; j++) { before += x[j]; } break; }"
COMPACT = "if x[i] % 2u == 1u { atomicStore(&y[atomicAdd(&s[0], 1u)], x[i]); }"
RARE = (
    "let at = select(i, 700u, i == 2900u);\natomicStore(&y[at], atomicLoad(&y[at]) + 1u);",
    lambda x: np.bincount(np.where(np.arange(x.size) == 2900, 700, np.arange(x.size))),
)


def total(x):
    return x.sum(keepdims=True, dtype=np.uint32)


def odd_first(x):
    return np.concatenate([x[x % 2 == 1], np.zeros((x % 2 == 0).sum(), x.dtype)])


def check(body, function, size=1, count=12, adapter=None, **keywords):
    def launch(x):
        return {
            "workgroups": x.size // size,
            "y": np.zeros(function(x).size, np.uint32),
            "s": np.zeros(2 * x.size, np.uint32),
        }

    kernel = wl.Kernel(HEAD % (size, body), timeout=20).against(function, launch, outputs=["y"], **keywords)
    return wl.check(kernel, np.arange(count, dtype=np.uint32) * 7 % 13 + 1, adapter=adapter or simulator())


FAULTS = {
    "a lost update": ("let v = atomicLoad(&y[0]);\natomicStore(&y[0], v + x[i]);", total, (7, 8), "an update is lost"),
    "the last store wins": ("atomicStore(&y[0], x[i]);", lambda x: x[-1:], (7,), "last to first"),
    "a scan by the order of arrival": (
        "atomicStore(&y[i], atomicAdd(&s[0], x[i]) + x[i]);",
        np.cumsum,
        (7,),
        "accept=",
    ),
    "a neighbour that may not have stored": (
        "atomicStore(&s[i], x[i]);\natomicStore(&y[i], atomicLoad(&s[(i + n - 1u) % n]));",
        lambda x: np.roll(x, 1),
        (7, 8),
        "one after another",
    ),
    "a total that is read too early": (
        "atomicAdd(&s[0], x[i]);\nif i == n - 1u { atomicStore(&y[0], atomicLoad(&s[0])); }",
        total,
        (7, 8),
        "last to first",
    ),
    "a count that goes up before its value": (
        "let place = atomicAdd(&s[0], 1u);\natomicAdd(&s[1], x[i]);\n"
        "if place == n - 1u { atomicStore(&y[0], atomicLoad(&s[1])); }",
        total,
        (8, 9),
        "delayed after line 7",
    ),
}
HONEST = {
    "a sum": ("atomicAdd(&y[0], x[i]);", total),
    "a compare-exchange loop": (RETRY, total),
    "a work queue": (
        "loop { let k = atomicAdd(&s[0], 1u); if k >= n { break; } atomicStore(&y[k], x[k] * 2u); }",
        lambda x: x * 2,
    ),
    "the last to finish reads the total": (
        "atomicAdd(&s[1], x[i]); if atomicAdd(&s[0], 1u) == n - 1u { atomicStore(&y[0], atomicLoad(&s[1])); }",
        total,
    ),
    "a look-back with a fallback": (LOOK_BACK % (FALLBACK % 4), np.cumsum),
}


@pytest.mark.parametrize("size", [1, 12])
@pytest.mark.parametrize("name", FAULTS)
def test_a_result_that_depends_on_the_order_fails_with_its_lines_and_that_order(name, size):
    body, function, lines, words = FAULTS[name]
    report = check(body, function, size)
    assert report.verdict == "wrong" and report.causes == ["race"]
    assert report.hazards[0].lines == lines and words in report.hazards[0].message


@pytest.mark.parametrize("size", [1, 4, 12])
@pytest.mark.parametrize("name", HONEST)
def test_atomics_that_give_one_result_in_any_order_pass(name, size):
    report = check(*HONEST[name], size)
    assert report.ok and not report.hazards and ("other orders" in report.examined) == (name != "a sum")


@pytest.mark.parametrize("size", [1, 64])
@pytest.mark.parametrize("reader", range(9, 14))
def test_one_pair_among_many_is_run_in_both_orders(size, reader):
    body = f"atomicStore(&s[i], x[i]);\nif i == {reader}u {{ atomicStore(&y[0], atomicLoad(&s[i - 1u])); }}"
    assert "last to first" in check(body, lambda x: x[reader - 1 : reader], size, 64).summary


def test_a_histogram_in_workgroup_memory_needs_no_other_order(adapter):
    body = """atomicAdd(&near[x[i] % 8u], 1u); workgroupBarrier();
        atomicAdd(&y[t], atomicLoad(&near[t]));"""
    report = check(body, lambda x: np.bincount(x % 8, minlength=8).astype(np.uint32), 8, 64, adapter)
    assert report.ok and "other orders" not in report.examined


def test_a_compaction_passes_only_if_any_order_is_admitted(adapter):
    assert not check(COMPACT, odd_first, 4, adapter=adapter).ok
    assert check(COMPACT, odd_first, 4, adapter=adapter, accept=lambda y, x: sorted(y) == sorted(odd_first(x))).ok


def test_a_wait_for_another_workgroup_needs_a_way_out_however_late():
    with pytest.raises(wl.Error, match=r"line 8 never ends .* waits for `s\[0\]`"):
        check(LOOK_BACK % "", np.cumsum, count=3)
    assert check(LOOK_BACK % (FALLBACK % 600), np.cumsum, count=2).ok


def test_a_wait_that_ends_in_lock_step_hangs_in_another_order():
    body = "atomicStore(&s[i], x[i]);\nwhile atomicLoad(&s[(i + 1u) % n]) == 0u {}\natomicStore(&y[i], x[i]);"
    (hazard,) = check(body, lambda x: x).hazards
    assert (hazard.kind, hazard.lines, hazard.fails) == ("wait with no way out", (8,), True)
    assert "It hangs when the workgroups run one after another" in hazard.message


def test_threads_that_wait_at_a_barrier_for_one_that_polls_are_not_taken_for_spinning():
    body = """var tries = 0u;
        loop { if t == 0u { tries++; told = u32(atomicAdd(&s[0], 0u) > 0u || tries > 300u); }
            if workgroupUniformLoad(&told) == 1u { break; } }
        atomicStore(&y[i], x[i]);"""
    assert check(body, lambda x: x, 2, 4).ok


@pytest.mark.parametrize("route", ["sampled", "watched on the GPU"])
@pytest.mark.parametrize(
    "name",
    [
        "a total that is read too early",
        "a count that goes up before its value",
        "a rare lost update",
        *list(HONEST)[2:4],
    ],
)
def test_a_sample_tells_the_same(adapter, monkeypatch, request, route, name):
    monkeypatch.setattr(variations, "_AFFORDABLE_WORK", 0)
    if route != "sampled":
        request.getfixturevalue("on_gpu")
    body, function = {**FAULTS, **HONEST, "a rare lost update": RARE}[name][:2]
    report = check(body, function, 64, 4096, adapter)
    assert report.ok == (name in HONEST) and report.causes == ["race"] * (name not in HONEST)
    assert "on samples" in report.examined or name not in HONEST
