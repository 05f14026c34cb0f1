"""The checker must reject kernels that are broken on purpose."""

from dataclasses import replace

import numpy as np
import pytest

import wgpulab as wl
from wgpulab.check.library import plans
from wgpulab.numerics import verdicts
from wgpulab.numerics.bounds import Expected
from wgpulab.program import plan


@pytest.fixture
def sabotage(monkeypatch):
    """Replaces text in the shaders that are rendered from here on."""
    render, hits = plan.render, []

    def install(old, new):
        def broken(signature):
            shader = render(signature)
            hits.append(old in shader.source)
            return replace(shader, source=shader.source.replace(old, new))

        monkeypatch.setattr(plan, "render", broken)
        plans.forget()

    yield install
    assert any(hits), "the text to break is in no shader"


FAULTS = {
    "last tie taken": ("Hardmax shape=4x1025 pattern=ties", "a.rank < b.rank", "a.rank > b.rank"),
    "-0 below +0": ("ArgMax shape=4x9 axis=1 pattern=signed_zeros", "^ sign) - sign)", "^ sign))"),
    "one element of 1,025 dropped": (
        "ReduceSum shape=4x1025 axes=1 variant=thread",
        "items), live",
        "items - 1u), live",
    ),
    "one term of 1,025 dropped": ("MatMul 'shape=9x1025;1025x9'", "params.K);", "params.K - 1u);"),
    "half-precision accumulator": (
        "ReduceL1 shape=4x1025 axes=1",
        "a.medium + b.medium",
        "quantizeToF16(a.medium + b.medium)",
    ),
    "half-precision operands": (
        "MatMul 'shape=9x64;64x9' variant=dot",
        "return p * q;",
        "return quantizeToF16(p) * q;",
    ),
    "softmax off by 1e-4": (
        "Softmax shape=4x1025 variant=workgroup",
        "term.mantissa * row.inverse_sum",
        "term.mantissa * row.inverse_sum * 1.0001",
    ),
    "mean of one too many": ("ReduceMean shape=1025 pattern=constant", "Real(count)", "Real(count + 1u)"),
    "float16 rounded up": (
        "ReduceSum shape=64x9 axes=1 dtype=float16",
        "fn encode_float16(value: f32) -> u32 {",
        "fn encode_float16(given: f32) -> u32 { let value = bitcast<f32>(bitcast<u32>(given) + 0xfffu);",
    ),
    "NaN dropped": ("ReduceMax shape=4x9 axes=1 pattern=nan_middle", "ALL_BITS, is_nan(bits)", "0u, is_nan(bits)"),
    "sign not extended": ("ReduceMax shape=4x9 axes=1 dtype=int8", "bits ^ LOWEST_BITS", "bits"),
    "carry lost": ("ReduceSum shape=9 dtype=int64 pattern=large", " + u32(low < a.x)", ""),
    "intermediate overflow": ("ReduceMean shape=4x9 axes=1 pattern=extremes", ">= BIAS + EDGE", ">= 999"),
    "no wide pass": ("MatMul shape=9x9 pattern=large", "if flags == 0u", "if flags < 9u"),
    "one update in 1,000 lost": (
        "ScatterND shape=4x4 reduction=add pattern=duplicate_indices dtype=int32",
        "slot == NOWHERE",
        "slot == NOWHERE || i == 77u",
    ),
    "scratch read before it is cleared": (
        "ScatterElements shape=9 reduction=add variant=atomic",
        "tally_set(i, 0u);",
        "",
    ),
    "true stored as 2": ("ReduceMax shape=4x9 axes=1 dtype=bool", "return key ^ LOWEST_BITS;", "return key * 2u;"),
}


@pytest.mark.parametrize(("line", "old", "new"), FAULTS.values(), ids=FAULTS)
def test_a_broken_kernel_is_wrong(line, old, new, adapter, sabotage):
    assert wl.check(line, adapter=adapter).ok
    sabotage(old, new)
    report = wl.check(line, adapter=adapter)
    assert (report.verdict, report.ok, bool(report)) == ("wrong", False, False)


@pytest.mark.parametrize(
    "x",
    [
        np.zeros((3, 2), np.float32),
        np.full((3, 2), np.nan, np.float16),
        np.full((3, 2), 0xA5, np.uint8),
        np.ones((3, 2), bool),
    ],
    ids=["zero", "NaN", "the poison itself", "true"],
)
def test_an_unwritten_element_is_wrong_whatever_it_should_be(x, adapter, sabotage):
    sabotage("slot < params.slots", "slot + 1u < params.slots")
    report = wl.check("ReduceMax", x, axes=[1], adapter=adapter)
    assert report.counts == {"exact": 2, "close": 0, "permitted": 0, "wrong": 1}
    assert "never wrote it" in report.summary
    assert report.mismatches()[0].unwritten
    assert "never written" in report._repr_html_()


@pytest.mark.parametrize("dtype", ["float32", "int8", "int64"])
def test_a_write_past_the_end_is_wrong_although_every_element_is_right(dtype, adapter, sabotage):
    sabotage("slot < params.slots", "slot <= params.slots")
    report = wl.check("ReduceMin", shape=(3, 2), dtype=dtype, axes=[1], adapter=adapter)
    assert (report.verdict, report.counts["exact"]) == ("wrong", 3)
    assert "past the end" in report.summary


def test_flushing_is_permitted_only_because_recomputing_shows_it(adapter, sabotage):
    sabotage("key_of(bits),", "key_of(select(bits, 0u, (bits & INFINITY_BITS) == 0u)),")
    report = wl.check("Hardmax", np.float32([0, 1e-40, 0]), adapter=adapter)
    assert (report.verdict, report.ok, report.gpu.tolist()) == ("permitted", False, [1, 0, 0])
    assert "subnormals flushed to zero" in report.summary


def test_naive_on_subnormals_shows_what_the_driver_does(adapter):
    report = wl.check("Hardmax", np.float32([0, 1e-40, 0]), variant="naive", adapter=adapter)
    assert (report.verdict, report.gpu.tolist()) in [("exact", [0, 1, 0]), ("permitted", [1, 0, 0])]
    if adapter.name == "swiftshader":
        assert report.verdict == "permitted"


@pytest.mark.parametrize("row", [[0, 0, 0], [1, 1, 0], [0, 0, 1]])
def test_a_row_that_neither_reference_gives_is_wrong(row):
    expected, flushed = (Expected(np.float32(one_hot), row_axes=(0,)) for one_hot in ([0, 1, 0], [1, 0, 0]))
    assert verdicts.compare(np.float32(row), expected, on_flushed_inputs=lambda: flushed).verdict.label == "wrong"


def test_a_copy_has_no_freedom_to_flush(adapter, sabotage):
    sabotage("return x_words[i];", "return select(x_words[i], 0u, x_words[i] < 0x800000u);")
    assert wl.check("Einsum", np.float32([1e-40, 1, 2]), equation="i->i", adapter=adapter).verdict == "wrong"


def test_references_that_disagree_are_reported(adapter):
    later_nan = np.float32([1, np.nan, 2])
    assert "ONNX's reference evaluator" in wl.check("ArgMax", later_nan, adapter=adapter).notes[0]
    assert "ignores a later NaN" in wl.check("ReduceMax", later_nan, adapter=adapter).notes[0]
    assert "References disagree" in wl.check("Softmax", shape=(2, 3, 4), opset=11, adapter=adapter).notes[0]
    assert wl.check("ReduceMax", later_nan[1:], adapter=adapter).notes == []
    assert wl.check("Softmax", adapter=adapter).notes == []
    assert "saturates" in wl.check("ReduceSum", np.int32([2**31 - 1, 5]), adapter=adapter).notes[0]
    assert "mean of nothing" in wl.check("ReduceMean", np.float32([]), adapter=adapter).notes[0]


def test_a_bound_that_zeros_would_pass_gets_a_warning(adapter):
    assert "only wrote zeros" in wl.check("ReduceSum", np.float32([1e8, 3, -1e8]), adapter=adapter).notes[-1]
    assert wl.check("ReduceSum", np.float32([1, 3, -1]), adapter=adapter).notes == []


def test_the_gpu_result_is_the_shaders_and_not_the_references(adapter, sabotage):
    sabotage("ONE_BITS, k == winner", "0x40e00000u, k == winner")
    assert wl.run("Hardmax", np.float32([1, 2]), adapter=adapter).tolist() == [0, 7]
    assert wl.check("Hardmax", np.float32([1, 2]), adapter=adapter).gpu.tolist() == [0, 7]
