"""Jobs on Dawn, in a headless Chromium, and in Node where npm's `webgpu` is installed."""

import pickle

import numpy as np
import pytest
from user_kernels import DOUBLE

import wgpulab as wl
from wgpulab.ops import OPS
from wgpulab.runtime import adapters
from wgpulab.runtime.web import dawn, hosts

X = np.arange(5, dtype=np.float32)
ENDLESS = DOUBLE.replace("y[id.x] = 2.0 * x[id.x];", "while y[0] >= 0 { y[0] = x[id.x]; }")


@pytest.fixture(params=hosts.KINDS)
def on_dawn(request):
    try:
        hosts.installed(request.param)
    except wl.Error as error:
        pytest.skip(str(error))
    return adapters.choose(f"dawn:{request.param}")


def test_the_library_and_a_users_kernel_are_judged_as_anywhere(on_dawn):
    report = wl.check("Softmax", shape=(3, 70), adapter=on_dawn.name)
    assert report.ok and "Dawn in" in report.ran_on and pickle.loads(pickle.dumps(on_dawn)) == on_dawn
    kernel = wl.Kernel(DOUBLE).against(lambda x: 2 * x)
    assert wl.bench(kernel, shape=4096, samples=2, adapter=on_dawn).gpu_seconds > 0
    spills = wl.check(kernel.with_source(DOUBLE.replace("arrayLength(&y)", "6u")), X, adapter=on_dawn)
    assert "write past the end" in spills.causes
    assert wl.run("Neg", wl.to_device(X, on_dawn)).numpy().tolist() == (-X).tolist()


def test_its_compile_errors_are_at_their_lines(on_dawn):
    # wgpu accepts this.
    divergent = wl.Kernel(DOUBLE.replace("y[id.x] = 2.0", "workgroupBarrier(); y[id.x] = 2.0"))
    with pytest.raises(wl.Error, match="line 7, column 9: .*uniform control flow"):
        divergent(x=X, y=X, workgroups=1, adapter=on_dawn)
    with pytest.raises(wl.Error, match="maxComputeInvocationsPerWorkgroup of 4,096"):
        wl.Kernel(DOUBLE.replace("(64)", "(4096)"))(x=X, y=X, workgroups=1, adapter=on_dawn)


def test_it_gets_the_users_text_unchanged_and_later_groups_are_bound(on_dawn):
    source = """@group(2) @binding(5) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(4) fn main() { y[0] = subgroupAdd(1.0); }"""
    assert wl.Kernel(f"enable subgroups; {source}")(y=[0], workgroups=1, adapter=on_dawn)["y"].tolist() == [4]
    with pytest.raises(wl.Error, match="line 2.*subgroups"):
        wl.Kernel(source)(y=[0], workgroups=1, adapter=on_dawn)


@pytest.mark.slow
def test_a_hang_is_stopped_and_the_next_run_works(on_dawn):
    if not on_dawn.software:
        pytest.skip("an endless shader could freeze a real GPU's display")
    with pytest.raises(wl.Error, match="did not finish in 2 s"):
        wl.Kernel(ENDLESS, timeout=2)(x=X, y=X, workgroups=1, adapter=on_dawn)
    assert wl.Kernel(DOUBLE, timeout=60)(x=X, y=X, workgroups=1, adapter=on_dawn)["y"][4] == 8


def test_a_library_kernel_that_times_out_is_not_told_to_raise_a_timeout_it_lacks(on_dawn, monkeypatch):
    def time_out(*_):
        raise TimeoutError

    for name in ("exchange", "exchange_trusted"):
        monkeypatch.setitem(vars(on_dawn), name, time_out)
    with pytest.raises(wl.Error, match=r"was stopped\. Try a smaller shape"):
        wl.run("Relu", X, adapter=on_dawn)


@pytest.mark.slow
@pytest.mark.parametrize("op", sorted(OPS))
def test_every_op_passes(op):
    assert wl.check(op, adapter="dawn")


def test_without_a_host_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(hosts.shutil, "which", lambda name: None)
    with pytest.raises(wl.Error, match="Install Chrome, Chromium or Edge.*npm install webgpu"):
        dawn._opened.__wrapped__("dawn")
    with pytest.raises(wl.Error, match="Did you mean 'dawn:chrome'"):
        wl.check("Relu", adapter="dawn:chrom")
