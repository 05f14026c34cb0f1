"""What a process loads in order to start, and what it keeps for the next one."""

import os
import subprocess
import sys

import pytest

import wgpulab as wl
from wgpulab.runtime import worker
from wgpulab.runtime.native import binding_cache


def test_every_public_name_resolves_and_no_subpackage_hides_one():
    assert all(getattr(wl, name) for name in wl.__all__)
    assert callable(wl.check) and callable(wl.ops)


def test_the_worker_imports_neither_onnx_nor_ml_dtypes():
    script = "import sys, wgpulab.runtime.worker_main; assert not {'onnx', 'ml_dtypes'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_worker_that_started_before_the_drivers_were_chosen_is_replaced(monkeypatch):
    monkeypatch.setattr(worker, "_workers", {})
    worker.start_early()
    monkeypatch.setenv("WGPULAB_CHOSEN_LATE", "yes")
    try:
        assert worker._call(None, "", os.getenv, ("WGPULAB_CHOSEN_LATE",), 60) == "yes"
    finally:
        worker._stop()


@pytest.mark.parametrize("damage", ["", "ffi = FFI('wgpu', _types = b'"])
def test_a_damaged_cache_of_wgpus_header_is_made_again(damage, tmp_path, monkeypatch):
    import cffi

    monkeypatch.setattr(binding_cache.platformdirs, "user_cache_path", lambda _: tmp_path)
    tables = binding_cache._tables(cffi)
    (file,) = tmp_path.iterdir()
    file.write_text(damage)
    assert binding_cache._tables(cffi) == tables == binding_cache._tables_in(file.read_text())
