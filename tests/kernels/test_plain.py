"""The `plain` variants: short files that run as they are written, and decline what they cannot do."""

import numpy as np
import pytest
from checking import patterns_for

import wgpulab as wl
from wgpulab import wgsl
from wgpulab.check.arguments import make_case
from wgpulab.check.user.edits import Edited
from wgpulab.core.resources import SHADERS
from wgpulab.ops import OPS
from wgpulab.program import Capabilities, Dispatch

FILES = sorted((SHADERS / "plain").iterdir())
ROWS = ["shape=3x257 {}=1", "shape=2x600x3 {}=1", "shape=1 {}=0"]
# Sizes that fill no workgroup or tile, and every feature that a file claims.
RAGGED = {
    **{
        op: [*(each.format("axes") for each in ROWS), "shape=2x3x5x2 axes=1,2 keepdims=0", "shape=7x41"]
        for op in ("ReduceSum", "ReduceMean", "ReduceMax")
    },
    "ArgMax": [each.format("axis") for each in ROWS],
    **{op: [*(each.format("axis") for each in ROWS), "shape=2x3x5 axis=1 opset=11"] for op in ("Hardmax", "Softmax")},
    "LayerNormalization": ["shape=3x257", "shape=2x3x201 axis=1", "shape=2x1", "shape=2x5;1x5;5 epsilon=0.5"],
    "RMSNormalization": ["shape=3x257", "shape=2x3x201 axis=1", "shape=2x1", "shape=2x5 epsilon=0.5"],
    "SimplifiedLayerNormalization": ["shape=3x257"],  # RMSNormalization, by ONNX Runtime's name
    "CumSum": [
        *(each.format("axis") for each in ROWS),
        "shape=2x513 reverse=1",
        "shape=2x513 exclusive=1",
        "shape=258x2 axis=0 reverse=1 exclusive=1",
    ],
    "MatMul": [
        f"shape={shapes}"
        for shapes in ("2x17x35;2x35x19", "2x3x5x7;7x4", "5x7;3x7x4", "7;2x7x3", "2x5x7;7", "33;33", "1x2x3x4;2x4x5")
    ],
    "Einsum": [
        "shape=2x3x17x19;2x3x18x19 equation=bhqd,bhkd->bqhk",
        "shape=3x4x5;5x3x6 equation=ijk,kil->lj",
        "shape=5x5x7 equation=iij->j",
        "shape=3;20 equation=i,j->ji",
        "shape=3x4;5 equation=ij,k->i",
        "shape=2x1x4;1x3x4 equation=...i,...i->...",
    ],
    "Transpose": [
        "shape=17x35",
        "shape=2x3x17x5 perm=0,2,1,3",
        "shape=2x18x3x6 perm=0,2,3,1",
        "shape=2x3x2x3x2x3",
        "shape=4x5 perm=0,1",
        "shape=1x1",
    ],
    "ScatterND": [
        "shape=37x9",
        "shape=4x5x3;2x3x2",
        "shape=3x4;2x0",
        "shape=9x4 pattern=duplicate_indices",
        "shape=9x4;40x1 pattern=duplicate_indices reduction=add",
    ],
    "Attention": [
        "shape=2x4x3x5;2x2x261x5;2x2x261x7 scale=3",
        "shape=1x1x131x3 is_causal=1",
        "shape=1x2x5x3;1x1x2x3;1x1x2x128 is_causal=1",
    ],
    "com.microsoft.MatMulNBits": ["shape=2x3x37 block_size=16 N=5", "shape=1x1100 N=3", "shape=96 block_size=128"],
    "Add": ["shape=3x257;257", "shape=2x1x3x1;5x1x7", "shape=1;1", "shape=5x3;1"],
}
EMPTY = [
    *(f"{op} shape={shape} axes=1" for op in ("ReduceSum", "ReduceMax") for shape in ("0x3", "3x0")),
    "ReduceMean shape=0x3 axes=1",
    "ArgMax shape=0x3 axis=1",
    *(
        f"{op} shape={shape}"
        for op in ("Hardmax", "Softmax", "LayerNormalization", "RMSNormalization", "CumSum", "Transpose", "Add")
        for shape in ("0x3", "3x0")
    ),
    *(f"{op} shape={shapes}" for op in ("MatMul", "Einsum") for shapes in ("0x3;3x2", "2x0;0x3", "0x2x3;0x3x2")),
    *(f"ScatterND shape={shapes}" for shapes in ("0x3", "3x0", "3x2;0x1")),
    *(f"Attention shape={shapes}" for shapes in ("0x2x3x4", "1x2x0x4;1x2x3x4", "1x2x3x0;1x2x3x0;1x2x3x4")),
    *(f"MatMulNBits shape={rest}" for rest in ("0x32", "2x0", "2x32 N=0")),
]
ONLY_COMPARE_OR_MOVE = ("ReduceMax", "ArgMax", "Hardmax", "Transpose", "ScatterND")


def lines_of(op):
    return [f"{op} {ending}" for ending in RAGGED[op]]


def assert_passes(line, adapter, *inputs, **keywords):
    report = wl.check(line, *inputs, variant="plain", adapter=adapter, **keywords)
    assert report.ok and report.variant == "plain", f"{line}\n{report!r}"
    return report


def test_these_ops_have_one_and_each_runs_its_file_unchanged():
    assert {op for op in wl.ops() if "plain" in op.variants} == set(RAGGED)
    ran = set()
    for op in RAGGED:
        _, plan = OPS[op].plan(make_case(op, [], {}).node, Capabilities(), "plain")
        (source,) = {each.source for each in plan.job().passes}
        ran.add(source)
    assert ran == {file.read_text() for file in FILES}


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name)
def test_a_file_is_short_whole_and_says_what_it_does_not_handle(file):
    text = file.read_text()
    assert len(text.splitlines()) <= 70 and max(map(len, text.splitlines())) <= 120
    assert not any(mark in text for mark in ("{{", "{%", "#"))
    module = wgsl.read(text)
    assert not module.undeclared and not list(module.problems())
    assert "// Not handled: " in text.partition("\n\n")[0]


@pytest.mark.parametrize("op", RAGGED)
def test_it_passes_on_the_example_and_on_ragged_sizes(op, adapter):
    for line in (op, *lines_of(op)):
        assert_passes(line, adapter)


@pytest.mark.parametrize("op", RAGGED)
def test_it_has_no_hazard_and_passes_in_the_simulator(op):
    for line in (op, *lines_of(op)):
        report = wl.check(line, variant=Edited("plain", []), adapter="simulator")
        assert report.ok and not report.hazards, f"{line}\n{report!r}"
        assert report.examined.startswith(("Simulated all", "Simulated the one"))


@pytest.mark.slow
@pytest.mark.parametrize("op", RAGGED)
def test_it_passes_in_chromium(op):
    for line in (op, *lines_of(op)):
        assert_passes(line, "dawn")


def test_empty_tensors(adapter):
    for line in EMPTY:
        assert_passes(line, adapter)


@pytest.mark.parametrize("op", RAGGED)
def test_workgroups_may_be_folded_with_some_to_spare(op, adapter, monkeypatch):
    monkeypatch.setattr(Dispatch, "grid", property(lambda self: (2 * bool(self.workgroups), self.workgroups // 2 + 1)))
    assert_passes(lines_of(op)[0], adapter)


@pytest.mark.parametrize("op", ONLY_COMPARE_OR_MOVE)
def test_those_that_only_compare_or_move_are_exact_on_every_pattern(op, adapter):
    for pattern in patterns_for(op, "float32"):
        line = lines_of(op)[0].replace("3x257", "6x300")
        assert assert_passes(line, adapter, pattern=pattern).verdict == "exact"


def test_they_are_stable_where_naive_is_not(adapter):
    x = np.random.default_rng(0).normal(size=(4, 300)).astype(np.float32)
    heads = x.reshape(1, 2, 150, 4)
    cases = [
        ("Softmax", np.where(x > 1, -np.inf, x + 1000)),
        ("LayerNormalization", x + 1000, np.ones(300, np.float32)),
        ("Attention", heads + 10, heads + 10, heads),
    ]
    for op, *inputs in cases:
        assert_passes(op, adapter, *inputs)
        assert not wl.check(op, *inputs, variant="naive", adapter=adapter).ok


def test_mat_mul_n_bits_without_zero_points_or_bias(adapter):
    case = make_case("MatMulNBits shape=2x96 N=5", [], {})
    assert_passes(case.op, adapter, *case.inputs[:3], K=96, N=5, block_size=32)


@pytest.mark.parametrize("index", [3, -4, 2**32, -(2**32) + 1, 2**31])
def test_scatter_reports_a_bad_index(index, adapter):
    inputs = np.zeros((3, 2), np.float32), np.int64([[-3], [index], [7]]), np.ones((3, 2), np.float32)
    with pytest.raises(wl.Error, match=rf"indices\[1, 0\] is {index}, out of range"):
        wl.run("ScatterND", *inputs, variant="plain", adapter=adapter)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        *((f"{op} dtype=float16", "written for float32, not float16") for op in RAGGED),
        ("Add dtype=int32", "written for float32, not int32"),
        ("Add shape=2x1x2x1x2;2x1x2x1", "up to 4 axes that broadcast differently, and this has 5"),
        ("ReduceSum shape=2x3x4 axes=0,2", r"axes \[0, 2\] are not neighbours"),
        ("ReduceSum noop_with_empty_axes=1", "only copies"),
        ("ReduceMean shape=3x0 axes=1", "empty row"),
        ("ArgMax select_last_index=1", "select_last_index"),
        ("LayerNormalization outputs=2", "Mean and InvStdDev"),
        ("LayerNormalization shape=4x4;4x1", r"scale must have a row's shape, \(4,\), not \(4, 1\)"),
        ("LayerNormalization shape=4x4;4;1", "bias must have a row's shape"),
        ("RMSNormalization stash_type=11", "stash_type"),
        ("MatMul shape=2x1x3x4;5x4x3", "the whole batch or one matrix"),
        ("MatMul shape=65536x1x1;65536x1x1", "each dimension holds 65,535"),
        ("Einsum shape=2x3 equation=ij,jk,kl->il", "one or two operands"),
        ("Einsum shape=2x3 equation=ij->ji", "only moves"),
        ("Transpose shape=2x2x2x2x2x2x2", "up to 4 batch axes"),
        ("ScatterND reduction=max", "none and add"),
        ("ScatterND shape=2x2x2x2x2;3x5", "up to 4 indexed axes"),
        ("Attention shape=1x3x4", "rank 3"),
        ("Attention shape=1x1x3x4;1x1x3x4;1x1x3x4;3x3", "attn_mask"),
        ("Attention softcap=2", "softcap"),
        ("Attention left_window_size=0", "a window"),
        ("Attention outputs=3", "outputs after Y"),
        ("Attention shape=1x1x2x129", "128 at most"),
        ("Attention shape=1x1x2x4;1x1x0x4", "no keys"),
        ("Attention shape=1x1x1x1;1x1x40000x1", "could loop"),
        ("MatMulNBits bits=8", "4 bits, not 8"),
        ("CumSum shape=2000000", "could loop"),
    ],
)
def test_what_it_cannot_run_is_declined_with_the_reason(line, reason):
    case = make_case(line, [], {})
    with pytest.raises(wl.Error, match=f"Variant 'plain' cannot run this .*{reason}"):
        case.declaration.plan(case.node, Capabilities(software=True), "plain")


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    [
        "Softmax shape=2x151936",
        "ReduceSum shape=1024x1024",
        "RMSNormalization shape=64x4096",
        "CumSum shape=300000",
        "MatMul shape=64x4096;4096x64",
        "Attention shape=1x4x1x128;1x1x4096x128",
        "MatMulNBits shape=1x896 N=4864",
    ],
)
def test_real_sizes(line, adapter):
    assert_passes(line, adapter)


@pytest.mark.parametrize("op", RAGGED)
def test_it_is_neither_chosen_nor_tuned(op, adapter):
    case = make_case(op, [], {})
    assert case.launch(adapter).variant != "plain"
    with pytest.raises(wl.Error, match="never tuned"):
        wl.tune(op, variant="plain", adapter=adapter, progress=False)
