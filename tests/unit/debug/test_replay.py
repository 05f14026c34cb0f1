"""A model that is run again on the same shapes is replayed. It must give what running it step by step gives."""

import gc

import numpy as np
import onnx.parser
import pytest

import wgpulab as wl
from wgpulab.check.library import subject
from wgpulab.models import captured_graphs, running

RNG = np.random.default_rng(0)


def model(signature, body):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 23]> g {signature} {{ {body} }}')


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


BLOCK = model(
    "(float[n, 4] x) => (float[?] y, float[n, 4] same, int64[2] shape, float[n, 4] a)",
    """w = Constant<value = float[4, 4] {1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3, 4, 5, 6, 7}>()
       t = Transpose(w)  a = MatMul(x, t)  b = MatMul(a, t)  c = Add(a, b)  d = Neg(c)  e = Add(d, a)
       shape = Shape(e)  count = ReduceProd(shape)  y = Reshape(e, count)  same = Identity(x)""",
)
PICKING = model(
    "(float[n] x) => (float[?] y)",
    """a = Relu(x)  b = Add(x, x)  places = NonZero(a)  c = Gather(b, places)  size = Size(x)  n = Cast<to = 1>(size)
       y = Mul(c, n)""",
)


@pytest.fixture
def planned(monkeypatch):
    """The ops that have been planned."""
    ops, plan_for = [], subject.plan_for
    monkeypatch.setattr(subject, "plan_for", lambda op, *rest: ops.append(op.name) or plan_for(op, *rest))
    return ops


def assert_replays_right(graph, runs, adapter, **options):
    """Earlier results are compared last, so a later run must not have overwritten them."""
    prepared = wl.backend.prepare(graph, adapter=adapter, **options)
    for inputs, results in [(inputs, prepared.run(inputs)) for inputs in runs]:
        for got, want in zip(results, wl.backend.run_model(graph, inputs, adapter=adapter, **options), strict=True):
            np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("variant", [None, {"Add": "naive"}])
def test_new_values_and_new_shapes_give_new_results(variant, adapter):
    assert_replays_right(BLOCK, [[normal(n, 4)] for n in (3, 3, 3, 5, 3, 5, 5, 0, 0, 0, 3)], adapter, variant=variant)


def test_a_replay_plans_nothing(planned, adapter):
    prepared = wl.backend.prepare(BLOCK, adapter=adapter)
    prepared.run([normal(3, 4)]), prepared.run([normal(3, 4)])
    assert "MatMul" in planned
    planned.clear()
    prepared.run([normal(3, 4)])
    assert not planned


def test_only_the_step_that_depends_on_data_is_planned_again(planned, adapter):
    signs = [[1, -1, 1], [1, 1, -1], [-1, 1, 1], [1, 1, 1], [-1, -1, -1], [1, 1, 1], [1, 1, 1], [1, -1, 1]]
    runs = [[np.float32(each) * np.abs(normal(3))] for each in signs]
    assert_replays_right(PICKING, runs, adapter)
    prepared = wl.backend.prepare(PICKING, adapter=adapter)
    for inputs in runs[:3]:
        planned.clear()
        prepared.run(inputs)
    assert planned == ["NonZero"]


def test_only_the_steps_that_read_a_growing_cache_are_planned_again(planned, adapter):
    graph = model(
        "(float[1, 4] x, float[n, 4] past) => (float[1, 4] y, float[?, 4] present)",
        """a = Neg(x)  present = Concat<axis = 0>(past, a)  b = ReduceMax(past)  size = Size(past)
           c = Cast<to = 1>(size)  d = Add(a, b)  y = Mul(d, c)""",
    )
    runs = [[normal(1, 4), normal(n, 4)] for n in (1, 2, 3, 4, 5, 5, 2, 6)]
    assert_replays_right(graph, runs, adapter)
    prepared = wl.backend.prepare(graph, adapter=adapter)
    for inputs in runs[:4]:
        planned.clear()
        prepared.run(inputs)
    assert planned == ["Concat", "ReduceMax"]


def test_a_shape_that_is_an_input_is_read_in_each_run(adapter):
    graph = model("(float[6] x, int64[2] s) => (float[?, ?] y)", "a = Neg(x)  b = Reshape(a, s)  y = Softmax(b)")
    shapes = [(2, 3)] * 3 + [(3, 2)] * 3 + [(2, 3)]
    assert_replays_right(graph, [[normal(6), np.int64(each)] for each in shapes], adapter)


def test_a_branch_is_chosen_in_each_run(adapter):
    graph = model(
        "(float[2] x, bool c) => (float[2] y)",
        """a = Neg(x)  b = If(c) <then_branch = t () => (float[2] p) { p = Add(a, a) },
                                  else_branch = e () => (float[2] q) { q = Mul(a, x) }>  y = Abs(b)""",
    )
    assert_replays_right(graph, [[normal(2), np.array(each)] for each in (True, True, False, True, False)], adapter)


def test_a_weight_that_is_fed_replaces_the_folded_one(adapter):
    graph = model("(float[2] x, float[2] w = {1, 2}) => (float[2] y)", "v = Neg(w)  y = Add(x, v)")
    runs = [{"x": normal(2)} for _ in range(3)] + [{"x": normal(2), "w": normal(2)} for _ in range(3)]
    assert_replays_right(graph, [*runs, runs[0]], adapter)


def test_inputs_may_be_on_the_device(adapter):
    assert_replays_right(BLOCK, [[wl.to_device(normal(3, 4), adapter=adapter)] for _ in range(3)], adapter)


def test_a_model_runs_again_after_its_device_was_lost(adapter, device):
    prepared, inputs = wl.backend.prepare(BLOCK, adapter=adapter), [normal(3, 4)]
    before = [prepared.run(inputs).y for _ in range(3)]
    device.native.destroy()
    with pytest.raises(wl.Error, match="lost"):
        prepared.run(inputs)
    np.testing.assert_array_equal([prepared.run(inputs).y for _ in range(3)], before)


def test_a_bad_index_is_named_in_a_replay_and_the_next_run_is_right(planned, adapter):
    graph = model("(float[3] x, int64[1] i) => (float[1] y)", "a = Neg(x)  y = Gather(a, i)")
    prepared, x = wl.backend.prepare(graph, adapter=adapter), np.float32([1, 2, 3])
    assert [prepared.run([x, np.int64([i])]).y[0] for i in range(3)] == [-1, -2, -3]
    with pytest.raises(wl.Error, match=r"Gather.* is 7"):
        prepared.run([x, np.int64([7])])
    planned.clear()
    assert prepared.run([x, np.int64([1])]).y[0] == -2 and not planned


@pytest.mark.parametrize(("commands", "folded"), [(4096, 0), (3, 2**28)])
def test_loops_and_the_limits_of_a_captured_graph(commands, folded, adapter, monkeypatch):
    monkeypatch.setattr(captured_graphs, "_MOST_COMMANDS", commands)
    monkeypatch.setattr(captured_graphs, "_MOST_FOLDED_BYTES", folded)
    graph = model(
        "(float[5, 1, 12] x, float[1, 12, 12] w) => (float[5, 1, 1, 12] y)",
        """shape = Shape(w)  r = ConstantOfShape<value = float[1] {0.125}>(shape)  one = Constant<value_ints = [1]>()
           a = RNN<hidden_size = 12>(x, w, r)  b = Squeeze(a, one)  y = RNN<hidden_size = 12>(b, w, r)""",
    )
    assert_replays_right(graph, [[normal(5, 1, 12), normal(1, 12, 12)] for _ in range(3)], adapter)


def test_what_is_kept_is_shared_and_capped_and_goes_with_the_model(adapter, device, monkeypatch):
    def used():
        gc.collect()
        device.memory.collect()
        return device.memory.used_bytes

    monkeypatch.setattr(running, "_KEPT_BYTES", 2**20)
    chain = model("(float[n] x0) => (float[n] x20)", " ".join(f"x{i + 1} = Neg(x{i})" for i in range(20)))
    before, prepared = used(), wl.backend.prepare(chain, adapter=adapter)
    for size in range(2**14, 2**14 + 12):
        prepared.run([normal(size)]), prepared.run([normal(size)])
        assert 0 < used() - before < 1.25 * 2**20
    del prepared
    assert used() == before
