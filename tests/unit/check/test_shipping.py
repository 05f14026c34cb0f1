"""What browsers refuse is wrong on every adapter, and a Report says what a kernel needs."""

import numpy as np
import pytest

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.ops import OPS
from wgpulab.program import Capabilities
from wgpulab.program.needs import needs_of

X = np.arange(64, dtype=np.float32)


def copying(body="", top="", size="64", **options):
    source = f"""{top} @group(0) @binding(0) var<storage, read_write> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size({size}) fn main(@builtin(local_invocation_index) t: u32) {{
            {body}
            if t < 64u {{ y[t] = x[t]; }}
        }}"""
    return wl.Kernel(source, **options)


def checked(kernel, adapter="simulator", reference=lambda x: x):
    return wl.check(kernel.against(reference, lambda x: {"workgroups": 1}), X, adapter=adapter)


def test_it_is_wrong_although_its_values_are_right(adapter):
    body = "if t >= 64u { return; }\nworkgroupBarrier();"
    report = checked(copying(body), adapter)
    assert (report.verdict, report.causes, report.gpu.tolist()) == ("wrong", ["browsers refuse it"], X.tolist())
    assert report.hazards[0].lines == (3, 4, 5) and "Browsers refuse this shader, at line 5" in report.summary
    assert checked(copying(body, target="wgpu"), adapter).ok


def test_a_barrier_that_does_diverge_is_one_hazard():
    (hazard,) = checked(copying("if t < 9u { workgroupBarrier(); }")).hazards
    assert hazard.kind == "divergent barrier" and "`t` differs between threads" in hazard.message


def test_wrong_values_keep_their_own_cause():
    report = checked(copying("if (t & 64u | t) >= 60u { return; }"))
    assert report.causes == ["tail unwritten", "browsers refuse it"]


def test_one_buffer_at_two_bindings():
    passes = [{"x": "a", "y": "b", "workgroups": 1}, {"x": "b", "y": "b", "workgroups": 1}]
    kernel = copying().against(lambda a: a, lambda a: {"passes": passes}, inputs=["a"], outputs=["b"])
    (hazard,) = wl.check(kernel, X, adapter="simulator").hazards
    assert (hazard.kind, hazard.pass_index, hazard.lines) == ("aliased bindings", 1, (1, 2))


def test_needs_are_listed_with_their_defaults():
    top = """enable f16; enable subgroups; var<workgroup> a: array<f32, 4999>; var<workgroup> unused: array<f32, 99>;
        fn put(p: ptr<workgroup, f32>) { *p = 1; }"""
    report = checked(copying("put(&a[t]);", top, "1, 1, 128"))
    assert report.ok and report.to_json()["needs"] == {
        "features": ["shader-f16", "subgroups"],
        "language_extensions": ["unrestricted_pointer_parameters"],
        "limits": {"maxComputeWorkgroupStorageSize": 20000, "maxComputeWorkgroupSizeZ": 128},
    }
    assert "maxComputeWorkgroupStorageSize 20,000 (default 16,384)" in repr(report)
    assert '"requiredLimits": {"maxComputeWorkgroupStorageSize": 20000' in report.needs.request_device()
    assert not checked(copying()).needs and "Needs" not in repr(checked(copying()))


@pytest.mark.parametrize("where", [0, "simulator"])
def test_going_over_the_adapters_limit_is_an_error(where):
    with pytest.raises(wl.Error, match="maxComputeWorkgroupStorageSize of 400,000"):
        checked(copying("a[t] = 1;", "var<workgroup> a: array<f32, 100000>;"), where)


def test_the_librarys_kernels_say_what_they_need():
    assert "shader-f64" in wl.check("Add", dtype="float64", adapter="simulator").needs.features


@pytest.mark.slow
def test_every_op_has_a_default_kernel_for_a_default_device():
    plans = {key: op.plan(make_case(key, [], {}).node, Capabilities(), None)[1] for key, op in OPS.items()}
    needs = {key: needs_of(plan.job().passes) for key, plan in plans.items()}
    assert {key: str(each) for key, each in needs.items() if each} == {}
