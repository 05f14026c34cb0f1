"""Tensors that stay on the GPU, and the memory that is reused between runs."""

import gc

import numpy as np
import pytest

import wgpulab as wl
from wgpulab.runtime.native import transfers


def test_results_stay_on_the_device_until_they_are_asked_for(adapter, monkeypatch):
    x = np.arange(600, dtype=np.float32).reshape(20, 30)
    on_gpu, read = wl.to_device(x, adapter), transfers._read
    with monkeypatch.context() as patch:
        patch.setattr(transfers, "_read", lambda *call: pytest.fail("it was read back") if call[2] else read(*call))
        y = wl.run("ReduceSum", wl.run("Reshape", wl.run("Add", on_gpu, on_gpu), [30, 20]), axes=[1])
    assert (y.shape, y.dtype, y.adapter) == ((30, 1), np.float32, adapter)
    assert np.array_equal(y.numpy(), 2 * x.reshape(30, 20).sum(1, keepdims=True))
    assert np.array_equal(on_gpu, x)


def test_a_reshaped_array_keeps_its_memory_when_the_first_is_dropped(adapter):
    x = np.arange(1000, dtype=np.int32)
    alias = wl.run("Reshape", wl.to_device(x, adapter), [10, 100])
    gc.collect()
    for _ in range(3):
        wl.run("Add", -x, -x, adapter=adapter)
    assert np.array_equal(alias.numpy().reshape(-1), x)


def test_a_kept_plan_takes_new_values_and_still_quotes_a_bad_index(adapter):
    data = np.arange(5, dtype=np.float32)
    for index in (1, 4):
        assert wl.run("Gather", data, np.array([index]), adapter=adapter) == index
    with pytest.raises(wl.Error, match="is 9,"):
        wl.run("Gather", data, np.array([9]), adapter=adapter)


def test_runs_reuse_buffers_and_idle_ones_stay_under_the_cap(adapter, device, monkeypatch):
    x, memory = np.ones(100, np.float32), device.memory
    wl.run("Add", x, x, adapter=adapter)
    with monkeypatch.context() as patch:
        patch.setattr(device.native, "create_buffer", lambda **_: pytest.fail("a buffer was made"))
        for _ in range(200):
            wl.run("Add", x, x, adapter=adapter)
    gc.collect()
    memory.collect()
    in_use = memory.used_bytes
    monkeypatch.setattr(memory, "cap", 2**20)
    for size in np.geomspace(1e3, 3e5, 30).astype(int):
        assert wl.run("ReduceSum", np.ones(size, np.float32), adapter=adapter) == size
        assert memory.idle_bytes <= 2**20
    assert memory.used_bytes == in_use


@pytest.mark.parametrize("size", [2**17 - 1, 2**17, 3 * 2**17 + 5])
def test_large_transfers_go_in_pieces(size, adapter, monkeypatch):
    monkeypatch.setattr(transfers, "_PIECE_BYTES", 2**17)
    x = np.random.default_rng(0).integers(256, size=size, dtype=np.uint8)
    parts = wl.run("Split", x, [7, size - 10, 3], adapter=adapter)
    assert np.array_equal(np.concatenate(parts), x)
