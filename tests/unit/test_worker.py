"""Nothing in a user's WGSL takes this process down. Endless loops run on software adapters only."""

import _thread
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from user_kernels import DOUBLE, ENDLESS

import wgpulab as wl
from wgpulab.runtime import adapters, worker

X = np.zeros(4, np.float32)


def assert_the_next_run_works(adapter):
    assert wl.Kernel(DOUBLE)(x=X + 1, y=X, workgroups=1, adapter=adapter)["y"].tolist() == [2] * 4


def software_adapters():
    return [each.name for each in wl.adapters() if each.software]


@pytest.mark.parametrize("name", software_adapters())
def test_an_endless_loop_is_an_error(name):
    with pytest.raises(wl.Error, match="(endless loop|never ended).* the loop at line 7"):
        wl.Kernel(ENDLESS)(x=X, y=X, workgroups=1, timeout=3, adapter=name)
    assert_the_next_run_works(name)


def test_a_long_loop_is_right_or_an_error_and_never_silently_cut(adapter):
    source = DOUBLE.replace("y[id.x] = 2.0 * x[id.x];", "for (var k = 0.0; k < x[id.x]; k += 1.0) { y[id.x] += 1.0; }")
    assert wl.Kernel(source)(x=X + 65000, y=X, workgroups=1, adapter=adapter)["y"].tolist() == [65000] * 4
    try:
        assert wl.Kernel(source)(x=X + 70000, y=X, workgroups=1, adapter=adapter)["y"].tolist() == [70000] * 4
    except wl.Error as error:
        assert "65,535 iterations" in str(error) and "llvmpipe" in adapter.name


def abort(device, _):
    os.abort()


def exhaust_memory(device, _):
    return bytearray(2**62)


def get_killed(device, _):
    os.kill(os.getpid(), signal.SIGKILL)


def process_id(device, _):
    return os.getpid()


def sleep(device, seconds):
    time.sleep(seconds)


@pytest.mark.skipif(os.name != "posix", reason="it has no signals")
@pytest.mark.parametrize(
    ("failure", "message"),
    [(abort, "SIGABRT"), (exhaust_memory, "out of memory"), (get_killed, "out of memory.*SIGKILL")],
)
def test_a_crash_is_an_error(failure, message):
    with pytest.raises(wl.Error, match=message):
        worker.call(adapters.choose().name, failure, None, 60)
    assert_the_next_run_works(None)


@pytest.fixture
def interruptible():
    """A shell's background job inherits an ignored SIGINT."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def test_an_interrupt_stops_the_worker(interruptible):
    assert_the_next_run_works(None)
    process = psutil.Process(worker.call(adapters.choose().name, process_id, None, 60))
    threading.Timer(0.5, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        worker.call(adapters.choose().name, sleep, 30, 60)
    assert not process.is_running()
    assert_the_next_run_works(None)


@pytest.mark.slow
def test_a_busy_worker_does_not_outlive_a_killed_parent():
    script = """
import sys
sys.path.append("../helpers")
import test_worker as t
t.assert_the_next_run_works(None)
print(flush=True)
t.worker.call(t.adapters.choose().name, t.sleep, 600, 900)
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parent, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        child = psutil.Process(parent.pid).children()[0]
        time.sleep(0.3)
        parent.kill()
    deadline = time.monotonic() + 60
    try:
        while child.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.1)
    except psutil.NoSuchProcess:
        pass
