"""What the design promises of a check."""

import json
import pickle
from dataclasses import replace

import numpy as np
import onnx
import pytest

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.ops import OPS, find_op
from wgpulab.ops.spec import registry, schemas
from wgpulab.program import linker, templates
from wgpulab.runtime.native import adapter as native


def test_a_check_lowers_once_and_computes_its_reference_once(monkeypatch):
    calls, op = [], OPS["Softmax"]
    counted = replace(
        op,
        lower=lambda node: calls.append("lower") or op.lower(node),
        reference=lambda node: calls.append("reference") or op.reference(node),
    )
    monkeypatch.setitem(registry._BY_TYPED_NAME, "softmax", counted)
    repr(wl.check("Softmax", np.float32([[1, 2, 4]])))
    assert calls == ["lower", "reference"]


def test_planning_opens_no_device_and_a_job_serialises(adapter, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(native, "open_device", lambda adapter: pytest.fail("a device was opened"))
        job = make_case("CumSum shape=3x5000", [], {}).launch(adapter).of_job().job
    assert len(json.loads(json.dumps(job.to_json(2**20)))["passes"]) == len(job.passes)
    runs = [each.run(pickle.loads(pickle.dumps(job)))[0].array for each in (adapter.executor(), adapter.sandbox(60))]
    assert np.array_equal(*runs) and runs[0].any()


def test_an_op_of_another_domain_runs_beside_onnxs_of_the_same_name(monkeypatch):
    monkeypatch.setitem(registry.OPS, "test.Neg", None)  # so that both are removed afterwards
    monkeypatch.setitem(registry._BY_TYPED_NAME, "test.neg", None)
    monkeypatch.setattr(registry, "FAMILY_OF", {})
    schema = replace(OPS["Abs"].history.select(), domain="test", op="Neg", version=1)
    registry.register([("map", [replace(OPS["Abs"], name="Neg", domain="test", schemas=[schema])])])
    assert find_op("neg").domain == schemas.ONNX
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 20, "test": 1]>
        g (float[2] x) => (float[2] y) { a = test.Neg(x) y = Neg(a) }""")
    assert wl.backend.run_model(model, [np.float32([-1, 2])])[0].tolist() == [-1, -2]
    assert str(wl.check("test.Neg").case).startswith("test.Neg shape=")


def test_two_imports_may_not_declare_one_name_but_a_plug_in_may_replace_it(monkeypatch):
    files = {"a": "fn f() { }", "b": "#import a\nfn f() { return; }"}
    monkeypatch.setattr(linker, "expand", lambda name, **context: files.get(name) or templates.expand(name, **context))
    assert "return" in linker.offered([], ["b"], {})["f"].text
    with pytest.raises(wl.Error, match="b declares f"):
        linker.offered(["b"], [], {})
