"""A decoder whose cache stays on the GPU must give what running it step by step gives, whatever the caller does."""

import numpy as np
import onnx.parser
import pytest

import wgpulab as wl
from wgpulab.check.library import subject
from wgpulab.models import decoding
from wgpulab.models.graph import Graph
from wgpulab.models.running import Runner

HEAD = """<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
g (float[batch, tokens, 32] x, int64[batch, total] mask, float[batch, 1, past, 8] k, float[batch, 1, past, 8] v)
=> (float[batch, tokens, 16] y, float[batch, 1, total, 8] keys, float[batch, 1, total, 8] values) {
    one = Constant<value_ints = [1]>()
    counts = ReduceSum<keepdims = 0>(mask, one) less = Sub(counts, one) lengths = Cast<to = 6>(less)"""
ATTEND = """a, keys, values = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1, do_rotary = 1>(
    x, "", "", k, v, lengths, total, cosines, sines"""
MEASURED = "width = Shape<start = 1>(mask) total = Cast<to = 6>(width)"
BODIES = {
    "usual": f"{MEASURED} {ATTEND}) y = Neg(a)",
    "total from data": f"most = ReduceMax(counts) total = Cast<to = 6>(most) {ATTEND}) y = Neg(a)",
    "bias": f"""{MEASURED} axes = Constant<value_ints = [1, 2]>() floats = Cast<to = 1>(mask) ramp = CumSum(floats, one)
        bias = Unsqueeze(ramp, axes) {ATTEND}, "", bias) y = Neg(a)""",
    "length as data": f"{MEASURED} {ATTEND}) size = Size(k) count = Cast<to = 1>(size) y = Mul(a, count)",
    "cache as data": f"{MEASURED} {ATTEND}) mean = ReduceMean<keepdims = 0>(k) y = Mul(a, mean)",
}
RNG = np.random.default_rng(0)


def decoder(body="usual"):
    model = onnx.parser.parse_model(f"{HEAD} {BODIES[body]} }}")
    for name in ("cosines", "sines"):
        model.graph.initializer.append(onnx.numpy_helper.from_array(RNG.random((40, 4), np.float32), name))
    return model


class Session:
    def __init__(self, adapter, body="usual", batch=1, **options):
        model = decoder(body)
        self.prepared = wl.backend.prepare(model, adapter=adapter, **options)
        self.stepwise = Runner(Graph(model), adapter=adapter)
        self.cache = list(RNG.standard_normal((2, batch, 1, 3, 8), np.float32))

    def feeds(self, tokens=1, padding=0):
        """The last sequence is shorter by `padding`."""
        batch, _, past, _ = self.cache[0].shape
        mask = np.ones((batch, past + tokens), np.int64)
        mask[-1, :padding] = 0
        return [RNG.standard_normal((batch, tokens, 32), np.float32), mask, *self.cache]

    def step(self, **sizes):
        feeds = self.feeds(**sizes)
        (y, *self.cache), (wanted, *cache) = self.prepared.run(feeds), self.stepwise.run(feeds, stepwise=True)
        np.testing.assert_allclose(y, wanted, rtol=1e-4, atol=1e-5)
        np.testing.assert_array_equal(self.cache, cache, strict=True)


@pytest.mark.parametrize("body", BODIES)
def test_each_step_is_right_as_the_cache_outgrows_its_room(body, adapter, monkeypatch):
    monkeypatch.setattr(decoding, "_LEAST_ROOM", 8)
    monkeypatch.setattr(decoding, "_LEAST_SOFTWARE_ROOM", 8)
    session = Session(adapter, body)
    for tokens in (1,) * 7 + (2, 2, 2, 1) * (body != "bias"):
        session.step(tokens=tokens)


def test_a_later_step_plans_nothing_and_uploads_no_cache(adapter, device, monkeypatch):
    session, planned, written = Session(adapter), [], []
    session.step()
    write = device.native.queue.write_buffer
    monkeypatch.setattr(subject, "plan_for", lambda op, *rest: planned.append(op.name))
    monkeypatch.setattr(device.native.queue, "write_buffer", lambda *given: written.append(write(*given)))
    for _ in range(3):
        _, *session.cache = session.prepared.run(session.feeds())
    assert not planned and len(written) == 3 * len(["x", "mask"])


def test_the_caller_may_edit_the_cache_or_go_back_to_an_older_one(adapter):
    session = Session(adapter)
    session.step()
    older = session.cache
    session.step()
    session.cache[1][0, 0, 1, 2] += 5
    session.step()
    session.cache = older
    session.step()
    session.cache = [wl.to_device(each, adapter=adapter) for each in session.cache]
    session.step()


@pytest.mark.parametrize("share_cache", [False, True])
def test_sequences_of_other_lengths_leave_earlier_results_as_they_were(share_cache, adapter):
    session, kept = Session(adapter, batch=2, share_cache=share_cache), []
    for padding in (2, 2, 2, 1, 5, 5, 0, 0):
        session.step(padding=padding)
        kept += [(each, each.copy()) for each in session.cache]
    assert all(np.array_equal(*pair) for pair in kept) and kept[-1][0].flags.writeable != share_cache


def test_a_length_beyond_the_cache_is_an_error_although_there_is_room(adapter):
    session = Session(adapter)
    session.step()
    feeds = session.feeds()
    feeds[1][0, 0] = 3
    with pytest.raises(wl.Error, match=r"seqlens_k.0. is 6"):
        session.prepared.run(feeds)
    session.step()
