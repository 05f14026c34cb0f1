"""The debugger: where it lands, what it shows at each line, and how it moves."""

import numpy as np
import pytest
from faces import act
from user_kernels import small_kernel

import wgpulab as wl
from wgpulab.debug.debugger import Debugger

TREE = """\
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
var<workgroup> part: array<f32, 4>;
fn store(i: u32, v: f32) { y[i] = v; }
fn total(t: u32, own: f32) -> f32 {
    part[t] = own;
    for (var gap = 2u; gap > 0u; gap /= 2u) {
        workgroupBarrier();
        if t < gap { part[t] += part[t + gap]; }
    }
    return workgroupUniformLoad(&part[0]);
}
@compute @workgroup_size(4)
fn main(@builtin(workgroup_id) row: vec3u, @builtin(local_invocation_index) t: u32) {
    var sum = 0.0;
    for (var k = t; k < 12u; k += 4u) {
        sum += x[row.x * 12u + k];
    }
    sum = total(t, sum);
    for (var k = t; k < 12u; k += 4u) {
        store(row.x * 12u + k, sum);
    }
}"""
X = np.arange(24, dtype=np.float32).reshape(2, 12)


def debugged(kernel, *inputs, function=lambda x: x, workgroups=1, adapter="simulator"):
    checked = kernel.against(function, lambda *_: {"workgroups": workgroups})
    return Debugger(wl.trace(wl.check(checked, *inputs, adapter=adapter)))


@pytest.fixture
def tree():
    return debugged(wl.Kernel(TREE), X, workgroups=2)


def place(debugger):
    here, step = debugger.current, debugger.step
    return here.workgroup, here.thread, here.line(step.node), [each.number for each in step.loops]


def shown(debugger, line):
    return {each.label: each.text for each in debugger.annotations().get(line, [])}


def follow(debugger, label):
    line = place(debugger)[2]
    debugger.to_thread(*next(each.source for each in debugger.annotations()[line] if each.label == label))


def test_an_element_leads_to_its_thread_line_and_iteration_and_not_into_a_helper(tree):
    tree.to_element(0, 12 + 9)
    assert place(tree) == (1, 1, 21, [2])
    assert shown(tree, 21) == {"": "store(21, 210.0)", "y[21]": "210.0", "row": "(1, 0, 0)", "k": "9", "sum": "210.0"}
    assert shown(tree, 17) == {"sum": "51.0"} and shown(tree, 14) == {"row": "(1, 0, 0)", "t": "1"}


def test_a_helper_of_one_statement_on_lines_of_its_own_is_left_too():
    kernel = small_kernel("x:f32 +y:f32", "put(t, x[t]);", 2, "fn put(i: u32, v: f32) {\n y[i] = v;\n}")
    debugger = debugged(kernel, np.float32([3, 4]))
    debugger.to_element(0, 1)
    assert [frame.function.name for frame, _ in debugger.frames] == ["main"]
    debugger.move(-1)
    assert shown(debugger, 3)["y[1]"] == "4.0"


def test_a_value_leads_to_the_step_that_made_it_in_whichever_thread(tree):
    tree.to_element(0, 3)
    follow(tree, "sum")
    assert place(tree) == (0, 3, 19, [])
    follow(tree, "total(3, 21.0)")
    assert [(frame.function.name, line) for frame, line in tree.frames] == [("main", 19), ("total", 11)]
    follow(tree, "part[0]")
    assert place(tree) == (0, 0, 9, [1])
    assert shown(tree, 9).items() >= {"part[0]": "66.0", "old part[0]": "30.0", "part[1]": "36.0"}.items()
    follow(tree, "part[1]")
    assert place(tree) == (0, 1, 9, [0])


def test_steps_go_both_ways_and_over_calls(tree):
    tree.to_line(0, "", 19)
    tree.move(-1, depth=0)
    assert place(tree)[2:] == (16, [3]) and shown(tree, 16)[""] == "false"
    tree.move(1)
    assert place(tree)[2] == 5 and shown(tree, 5) == {"t": "0", "own": "12.0"}
    tree.to_barrier(1)
    tree.to_barrier(1)
    assert place(tree)[2:] == (8, [1])
    tree.to_step(0)
    with pytest.raises(wl.Error, match="no earlier step"):
        tree.move(-1)


def test_a_line_that_is_later_in_the_loop_shows_its_last_value_as_old(tree):
    tree.to_line(0, "", 17)
    tree.move(1)
    tree.move(1)
    assert [(each.text, each.is_old) for each in tree.annotations()[17]] == [("0.0", True)]
    assert not any(each.is_old for each in tree.annotations()[16])


def test_another_thread_is_seen_at_the_same_step_also_after_one_that_is_idle_there(tree):
    tree.to_element(0, 0)
    for label in ("sum", "total(0, 12.0)", "part[0]"):
        follow(tree, label)
    before = tree.position
    tree.to_thread(3)
    assert "idle" in tree.remark
    tree.to_thread(0)
    assert tree.position == before
    with pytest.raises(wl.Error, match="from 0 to 3"):
        tree.to_thread(4)


def test_any_iteration_of_a_long_loop_is_in_reach():
    body = "var s = 0u;\nfor (var k = 0u; k < 5000u; k++) {\ns += k;\n}\ny[0] = f32(s) + x[0];"
    debugger = debugged(small_kernel("x:f32 +y:f32", body), np.float32([0]))
    debugger.to_line(0, "", 9)
    debugger.to_iteration(0, 4999)
    assert shown(debugger, 9)["s"] == str(sum(range(5000)))
    assert debugger.current.iteration_count(debugger.position, 0) == 5000


def test_arrays_structs_pointers_and_private_variables_are_shown():
    before = (
        "struct P { a: u32, b: vec2f } var<private> g = 7u;\nfn bump(p: ptr<function, u32>) {\n*p += g;\n*p += 1u;\n}"
    )
    body = "var a: array<vec2f, 3>;\na[1].y = x[0];\nvar n = 1u;\nbump(&n);\nlet p = P(n, a[1]);\ny[0] = p.b.y;"
    debugger = debugged(small_kernel("x:f32 +y:f32", body, 1, before), np.float32([2.5]))
    debugger.to_line(0, "", 4)
    assert shown(debugger, 4) == {"n": "8", "old n": "1", "g": "7"}
    debugger.to_line(0, "", 15)
    assert shown(debugger, 12) == {"a[1]": "(0.0, 2.5)"}
    assert shown(debugger, 15).items() >= {"p": "{a: 9, b: (0.0, 2.5)}", "n": "9"}.items()


def test_the_first_nan_is_found_in_its_iteration():
    body = "var s = 0.0;\nfor (var k = 0u; k < 4u; k++) {\nlet e = exp(x[4u * t + k]);\ns += e / e;\n}\ny[t] = s;"
    x = np.float32([0, 0, 0, 0, 0, 0, 100, 0])
    debugger = debugged(small_kernel("x:f32 +y:f32", body, 2), x, function=lambda x: x[:2])
    debugger.to_first_nan()
    assert place(debugger) == (0, 1, 10, [2]) and shown(debugger, 10)["s"] == "NaN"


def test_an_element_that_nothing_writes_says_so(tree):
    debugger = debugged(wl.Kernel(TREE), X)
    with pytest.raises(wl.Error, match=r"No thread writes \[1, 0\]"):
        debugger.to_element(0, 12)
    with pytest.raises(wl.Error, match="No line makes a NaN"):
        tree.to_first_nan()


def test_the_simulator_flushes_and_has_subgroups_as_the_adapter_does(adapter):
    body = "y[t] = select(0.0, f32(subgroupAdd(1u)), x[t] * x[1] > 0.0) + f32(subgroupAdd(100u));"
    x = np.float32([1e-40] + [1] * 31)
    debugger = debugged(small_kernel("x:f32 +y:f32", body, 32, "enable subgroups;"), x, adapter=adapter)
    assert np.array_equal(debugger.replay.whole(0)[1], debugger.trace.report.gpu)
    debugger.to_element(0, 0)
    assert not debugger.difference


def test_workgroup_memory_is_recorded_at_each_barrier_with_its_readers_and_writers(tree):
    memory = tree.trace.memory(workgroup=1)
    assert [each.place for each in memory.barriers] == ["line 8, iteration 0", "line 8, iteration 1", *["line 11"] * 2]
    loaded, halved = (each.arrays["part"] for each in memory.barriers[:2])
    assert loaded.values.tolist() == [48, 51, 54, 57] and halved.values.tolist() == [102, 108, 54, 57]
    assert halved.reads.tolist() == [[0, 0], [0, 2], [1, 1], [1, 3]] and halved.writes.tolist() == [[0, 0], [1, 1]]
    assert not len(halved.races) and "simulated" in memory._repr_html_()
    racy = debugged(wl.Kernel(TREE.replace("workgroupBarrier();", "")), X, workgroups=2).trace.memory()
    assert racy.barriers[0].arrays["part"].races.tolist() == [1, 2, 3] and "race on 3 items" in repr(racy)


def test_a_flat_tile_is_drawn_with_the_width_that_its_index_shows():
    body = "tile[t / 4u * 4u + t % 4u] = x[t]; workgroupBarrier(); y[t] = tile[7u - t];"
    kernel = small_kernel("x:f32 +y:f32", body, 8, "var<workgroup> tile: array<f32, 8>;")
    (first, _) = debugged(kernel, np.arange(8, dtype=np.float32)).trace.memory().barriers
    assert first.arrays["tile"].values.tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_a_late_barrier_is_recorded_when_it_is_asked_for():
    body = "for (var k = 0u; k < 300u; k++) { w = k; workgroupBarrier(); } y[0] = x[0];"
    debugger = debugged(small_kernel("x:f32 +y:f32", body, 1, "var<workgroup> w: u32;"), np.float32([0]))
    assert [int(each.arrays["w"].values) for each in debugger.barriers(range(254, 258))] == [254, 255, 256, 257]


def test_buffers_join_the_picture_in_their_own_shapes(tree):
    memory = tree.trace.memory(workgroup=1, buffers=True)
    x, y = memory.barriers[0].arrays["x"], memory.barriers[-1].arrays["y"]
    assert x.values.tolist() == X.tolist() and x.reads[x.reads[:, 0] == 1, 1].tolist() == [13, 17, 21]
    assert y.values[1].tolist() == [210] * 12 and y.writes[:, 1].min() == 12
    assert "y: 12 items written by 4 threads" in repr(memory)


def test_each_access_of_a_race_is_found_in_the_iteration_in_which_it_races():
    body = """var s = 0.0;
for (var k = 0u; k < 3u; k++) {
w[t] = x[2u * k + t];
workgroupBarrier();
s += w[1u - t];
}
y[t] = s;"""
    kernel = small_kernel("x:f32 +y:f32", body, 2, "var<workgroup> w: array<f32, 2>;")
    debugger = debugged(kernel, np.arange(6, dtype=np.float32), function=lambda x: x[:2])
    (race,) = debugger.trace.report.hazards
    found = {}
    for side, access in enumerate(race.accesses):
        debugger.to_access(race, side)
        assert place(debugger)[1] == access.thread.local and access.element in shown(debugger, access.source_line)
        found[access.verb] = place(debugger)[2:]
    assert found == {"reads": (11, [0]), "writes": (9, [1])}


def test_an_index_out_of_bounds_is_found_in_its_iteration():
    body = "var s = 0.0;\nfor (var k = 0u; k <= 4u; k++) {\ns += x[k];\n}\ny[0] = s;"
    debugger = debugged(small_kernel("x:f32 +y:f32", body), np.ones(4, np.float32), function=lambda x: x[:1])
    debugger.to_access(debugger.trace.report.hazards[0], 0)
    assert place(debugger)[2:] == (9, [4])
    assert [each.text for each in debugger.annotations()[9] if each.is_fault] == ["x[4] is out of bounds"]


def test_where_the_gpu_differs_it_is_said_and_its_own_values_lead_to_the_line(adapter):
    body = "let a = x[t] + 1.0;\nlet b = pow(a, 0.37) + sin(a * 1000.0);\ny[t] = b;"
    x = np.arange(32, dtype=np.float32)
    debugger = debugged(small_kernel("x:f32 +y:f32", body, 32), x, adapter=adapter)
    on_gpu = debugger.trace.report.gpu
    thread = int(np.flatnonzero(debugger.replay.whole(0)[1] != on_gpu)[0])
    debugger.to_element(0, thread)
    assert f"The GPU wrote {on_gpu[thread]!s} to [{thread}], but the simulator" in debugger.difference
    debugger.toggle_gpu()
    assert place(debugger)[1:3] == (thread, 8) and "The GPU departs at line 8: `b`" in debugger.remark
    faults = {each.label: each.is_fault for line in (7, 8) for each in debugger.annotations()[line]}
    assert (faults["GPU: a"], faults["GPU: b"]) == (False, True)

    traced = wl.trace(debugger.trace.report, on_gpu=True)
    assert np.array_equal(traced.values("b").array[0], on_gpu) and "departs at line 8" in repr(traced)
    assert str(adapter) in repr(traced.values("b"))
    with pytest.raises(wl.Error, match="line of one assignment"):
        traced.values("t")


def test_the_gpus_values_have_the_rows_of_the_simulators(adapter):
    report = debugged(wl.Kernel(TREE), X, workgroups=2, adapter=adapter).trace.report
    ours, theirs = (wl.trace(report, on_gpu=each).values("sum", workgroup=1) for each in (False, True))
    assert np.array_equal(ours.array, theirs.array) and theirs.iterations == [(), (0,), (1,), (2,), ()]
    halves = wl.trace(report, on_gpu=True).values("part", 9)
    assert halves.of(0).tolist() == [30, 66] and halves.of(1).tolist() == [36] and not len(halves.of(2))


def test_a_later_pass_is_stepped_through_whatever_the_earlier_ones_wrote():
    explorer = wl.Explorer("Attention", adapter="simulator")
    act(explorer, "select", [0, [0] * explorer.report.gpu.ndim])
    act(explorer, "debug")
    act(explorer, "step", ["step", 0])
    place = explorer._state.panel["debugger"]
    assert place["position"] > 0 and {words for _, words in place["threads"]} == {"takes this step"}


@pytest.mark.parametrize(
    ("update", "thread", "line"),
    [
        ("atomicMax(&y[0], x[t]);\natomicMax(&y[0], 1);", 1, 9),
        ("let r = atomicCompareExchangeWeak(&y[0], 12345, 0);", 0, 7),
        ("atomicAdd(&y[0], i32(t == 2u));", 2, 9),
    ],
)
def test_an_atomic_that_changes_nothing_is_neither_the_writer_nor_a_values_source(update, thread, line):
    body = f"if t == 0u {{ atomicStore(&y[0], 0); }}\nstorageBarrier();\n{update}\nstorageBarrier();\n"
    kernel = small_kernel("x:i32 +y:atomic<i32>", body + "let seen = atomicLoad(&y[0]);", 4)
    debugger = debugged(kernel, np.int32([1, 9, 3, 2]), function=lambda x: x[:1])
    origin = debugger.trace.origin(0)
    debugger.to_element(0, 0)
    assert (origin.thread.local, origin.line) == place(debugger)[1:3] == (thread, line)
    debugger.to_step(999)
    follow(debugger, "y[0]")
    assert place(debugger)[1:3] == (thread, line)


def test_a_wide_element_is_written_once():
    assert wl.trace(wl.check("Add", dtype="int64", adapter="simulator")).origin(0).written.startswith("written by")


def test_changes_through_pointers_are_shown_and_the_gpu_says_what_it_cannot_record(adapter):
    before = "struct S { a: f32, b: f32 } var<workgroup> w: atomic<u32>; fn bump(p: ptr<function, f32>) { *p += 1.0; }"
    body = "var a = x[t];\nbump(&a);\nvar s: S;\ns.a = a;\ns.b = 100.0;\natomicAdd(&w, 2u);\ny[t] = s.a;"
    trace = debugged(small_kernel("x:f32 +y:f32", body, 2, before), np.float32([3, 5]), adapter=adapter).trace
    assert trace.values("a").of(1).tolist() == [5, 6] and trace.values("w").of(0).tolist() == [4]
    on_gpu = wl.trace(trace.report, on_gpu=True)
    assert on_gpu.values("s.a").of(1).tolist() == [6]
    assert on_gpu.values("a").of(1).tolist() == [5] and "cannot record what line 8" in on_gpu.values("a").summary


def test_the_gpu_departs_neither_on_junk_nor_for_what_an_earlier_pass_did(adapter):
    exact = wl.check("ReduceMax", shape=(2, 5), axes=[1], dtype="int8", adapter=adapter)
    assert "agrees" in wl.trace(exact, on_gpu=True).departure
    first, second = (
        small_kernel("x:f32 +y:f32", body, 32).source
        for body in ("y[t] = pow(x[t], 0.37) + sin(x[t] * 1000.0);", "let u = y[t]; y[t] = -u;")
    )
    kernel = wl.Kernel([first, second]).against(lambda x: x, lambda x: {"passes": [{"workgroups": 1}] * 2})
    report = wl.check(kernel, np.arange(32, dtype=np.float32), adapter=adapter)
    assert "departs in an earlier pass" in wl.trace(report, on_gpu=True).departure


def test_a_launch_without_workgroups_says_that_no_thread_runs(adapter):
    kernel = small_kernel("x:f32 +y:f32", "y[t] = x[t];").against(lambda x: x, lambda x: {"workgroups": 0})
    report = wl.check(kernel, np.float32([]), adapter=adapter)
    assert "No thread runs" in wl.trace(report, on_gpu=True).departure
    assert "No thread runs" in wl.Explorer(report, debug=True)._state.panel["error"]["message"]
