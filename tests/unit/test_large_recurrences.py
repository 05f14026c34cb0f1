"""Recurrent layers that are long enough to be run in chunks, or wide enough to be tiled."""

import numpy as np
import pytest
from checking import assert_right

from wgpulab.check.arguments import make_case
from wgpulab.ops.recurrent import references


@pytest.mark.parametrize("line", ["LSTM shape=530x3x2 direction=reverse outputs=3", "GRU shape=600x2x2 outputs=2"])
def test_chunks_give_the_answer_and_the_bound_that_one_step_at_a_time_gives(line, monkeypatch):
    settled, real = [], references._in_chunks
    monkeypatch.setattr(references, "_in_chunks", lambda *given: settled.append(real(*given)) or settled[-1])
    in_chunks = make_case(line, [], {}).cpu_answer
    assert settled and all(settled)
    monkeypatch.setattr(references, "_FEWEST_CHUNKS", 10**6)
    for ours, theirs in zip(in_chunks, make_case(line, [], {}).cpu_answer, strict=True):
        assert np.array_equal(ours.value, theirs.value)
        nudged = (theirs.value.view(np.int32) + 100).view(np.float32)
        assert np.array_equal(ours.agrees_with(nudged), theirs.agrees_with(nudged))


def test_a_network_that_never_forgets_is_still_right():
    x, one = np.ones((600, 1, 1), np.float32), np.ones((1, 1, 1), np.float32)
    (y, *_) = make_case("RNN activations=Relu", [x, one, one], {}).cpu_answer
    assert y.value.ravel().tolist() == list(range(1, 601))


@pytest.mark.parametrize("pattern", ["random", "specials"])
def test_ragged_tiles(pattern, adapter):
    assert_right(make_case("GRU shape=2x5x3 hidden_size=65 direction=bidirectional", [], {"pattern": pattern}), adapter)
