"""Interrupts, forks, lost devices and broken clocks leave the lab working, or say what happened."""

import contextlib
import os
import subprocess
import sys
import time

import numpy as np
import onnx.parser
import pytest
from IPython.core.interactiveshell import InteractiveShell
from user_kernels import DOUBLE

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.core import progress
from wgpulab.core.errors import UnsupportedError
from wgpulab.numerics.patterns import Pattern
from wgpulab.ops import OPS
from wgpulab.runtime import ceilings
from wgpulab.runtime.native import pacing, timing
from wgpulab.runtime.native.device import open_device
from wgpulab.ui import magic

X = np.float32([-1, 2])


@pytest.fixture
def software():
    return next(each for each in wl.adapters() if each.software)


@pytest.fixture
def smallest_slices(monkeypatch):
    for name, value in {"LARGE_BYTES": 0, "SLICE_SECONDS": 0, "_FIRST_SLICE": 3}.items():
        monkeypatch.setattr(pacing, name, value)


@pytest.mark.parametrize(
    "line", ["Add shape=70x999", "MatMul 'shape=200x9;9x300'", "Softmax shape=40x3000", "CumSum shape=50000", "GRU"]
)
def test_a_job_gives_the_same_bits_in_slices(line, software, request):
    launch, device = make_case(line, [], {}).launch(software), open_device(software)
    before = device.submissions
    whole = [each.array.tobytes() for each in launch.run()]
    at_once, before = device.submissions - before, device.submissions
    request.getfixturevalue("smallest_slices")
    poisoned = launch.run_against([each.array for each in launch.run()])
    assert [each.array.tobytes() for each, _ in poisoned] == whole and device.submissions - before >= 4 * at_once


@pytest.mark.slow
def test_every_ops_shaders_can_be_sliced(software):
    sources = {}
    for op in OPS.values():
        with contextlib.suppress(UnsupportedError):
            for each in make_case(op.key, [], {}).launch(software).passes:
                sources[each.name] = pacing._slice_of(each, 0, 0, 1), each
    for name, (part, whole) in sources.items():
        assert part or "fn main()" in whole.source, name
        software.executor().compile((part or whole).source)


def test_a_model_and_a_timing_run_in_slices(software, smallest_slices):
    text = "g (float[9000] x) => (float[9000] y) { a = Relu(x) y = Add(a, x) }"
    model = wl.backend.prepare(
        onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 20]> {text}'), adapter=software
    )
    device = open_device(software)
    for x in np.linspace(-1, 1, 27000, dtype=np.float32).reshape(3, -1):
        before = device.submissions
        assert np.array_equal(model.run([x])[0], np.maximum(x, 0) + x) and device.submissions > before + 2
    assert software.executor().time(make_case("Relu", [x], {}).launch(software).job, 1)[0] > 0


def test_an_interrupt_leaves_the_rest_of_a_pass_unsubmitted(software, smallest_slices, monkeypatch):
    grids = []

    def wait_for(self, batch):
        grids.append(batch[0][2].grid)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pacing._Paced, "_wait_for", wait_for)
        wl.run("Relu", np.ones(10**5, np.float32), adapter=software)
    assert grids == [(3, 1, 1)] and wl.run("Relu", X, adapter=software).tolist() == [0, 2]


def test_long_work_shows_its_step_and_short_work_nothing(monkeypatch, capsys):
    with progress.shown("Checking"):
        pass
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    shown, deadline = "", time.monotonic() + 60
    with progress.shown("Checking"), progress.step("pass 1"):
        while "Checking: pass 1 (" not in shown:
            assert time.monotonic() < deadline
            time.sleep(0.05)
            shown += capsys.readouterr().err


def test_a_lost_device_is_opened_again(adapter):
    kept = wl.to_device(np.ones(100, np.float32), adapter)
    for run in (lambda: wl.run("Relu", X, adapter=adapter), lambda: wl.to_device(X.clip(0), adapter).numpy()):
        run()
        open_device(adapter).native.destroy()
        assert run().tolist() == [0, 2]
    for use in (kept.numpy, lambda: wl.run("Relu", kept)):
        with pytest.raises(wl.Error, match="Upload them again"):
            use()


def test_a_device_that_is_lost_with_all_inputs_on_it_is_an_error(adapter):
    kept = wl.to_device(np.ones(100, np.float32), adapter)
    wl.run("Relu", kept).numpy()
    open_device(adapter).native.destroy()
    with pytest.raises(wl.Error, match="lost"):
        wl.run("Relu", kept).numpy()
    assert wl.run("Relu", X, adapter=adapter).tolist() == [0, 2]


@pytest.mark.parametrize("stamps", [(0, 0), (7, 7), (9, 7)])
def test_timestamps_that_do_not_advance_give_a_message(stamps, monkeypatch):
    monkeypatch.setattr(timing, "submit_and_read", lambda *_: [np.uint64(stamps).view(np.uint8)])
    monkeypatch.setattr(timing, "_MOST_RUNS_PER_SAMPLE", 1)
    ceilings.ceilings.cache_clear()
    for call in (wl.bench, wl.race, wl.tune):
        with pytest.raises(wl.Error, match="timestamps .* cannot be timed"):
            call("Relu")
    assert stamps != (0, 0) or wl.probe()[0].copy_bytes_per_second is None


@pytest.mark.parametrize("line", ["MatMul 'shape=64x16384;16384x16384'", "Conv 'shape=1x64x99x99;65536x64x3x3'"])
def test_no_large_input_is_made_if_another_does_not_fit(line, plan_as, adapter, monkeypatch):
    plan_as(largest_binding=2**27)
    monkeypatch.setattr(Pattern, "make", lambda *_: pytest.fail("an input was made"))
    with pytest.raises(wl.Error, match="binds at most"):
        make_case(line, [], {}).source.sized_node(adapter.check_binds)


def test_an_output_that_does_not_fit_is_refused_before_its_reference(plan_as, adapter):
    plan_as(largest_binding=2**27)
    with pytest.raises(wl.Error, match="binds at most"):
        make_case("Add 'shape=16384x1;1x16384'", [], {}).launch(adapter)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_works_or_says_why_not():
    script = """
import concurrent.futures, multiprocessing, os, sys
import numpy as np, wgpulab as wl
kept = wl.to_device(np.ones(100, np.float32))
with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
    assert wl.sweep("Relu", shapes=[8], patterns=["random"], dtypes=["float32"], executor=pool, progress=False).ok
if not os.fork():
    try:
        kept.numpy()
    except wl.Error as error:
        sys.exit("spawn" not in str(error))
    sys.exit(1)
assert os.wait()[1] == 0 and wl.check("Relu")
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=100)


@pytest.fixture
def shell():
    shell = InteractiveShell.instance(user_ns={"wl": wl, "DOUBLE": DOUBLE})
    magic.register(shell)
    yield shell
    InteractiveShell.clear_instance()


def test_a_notebook_shows_an_errors_message_and_only_the_users_frames(shell, capsys):
    shell.run_cell("wl.check('Hardmaxx')")
    (line,) = capsys.readouterr().out.strip().splitlines()
    assert "Did you mean 'Hardmax'" in line
    shell.run_cell("def mine(x):\n    return x.nothing\nwl.check(wl.Kernel(DOUBLE).against(mine), shape=4)")
    shown = capsys.readouterr().out
    assert "return x.nothing" in shown and "Your reference function failed" in shown and "function_op" not in shown


def test_rerunning_a_wgsl_cell_names_what_still_holds_the_old_source(shell, capsys):
    for cell in (f"%%wgsl k\n{DOUBLE}", "negate = k.as_op('Neg')", f"%%wgsl k\n{DOUBLE}"):
        shell.run_cell(cell)
    assert capsys.readouterr().out == ""
    shell.run_cell(f"%%wgsl k\n{DOUBLE.replace('2.0', '-1.0')}")
    assert "earlier source of k: negate" in capsys.readouterr().out
