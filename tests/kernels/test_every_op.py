"""Every op, on every dtype and pattern, and every variant of it."""

import pytest
from checking import INFO, assert_every_variant_right, assert_right, layouts, patterns_for

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.ops import OPS, functions
from wgpulab.program import Dispatch

# One dtype for each way of storing and computing. Variants are forced on these.
REPRESENTATIVES = ("float32", "float16", "float64", "int8", "int32", "int64", "bool")
HARD_PATTERNS = ("specials", "ties", "extremes", "large", "duplicate_indices")


@pytest.fixture
def folded_grid(monkeypatch):
    """Every dispatch is laid out as one of over 65,535 workgroups is: in two dimensions, with some to spare."""
    monkeypatch.setattr(Dispatch, "grid", property(lambda self: (2 * bool(self.workgroups), self.workgroups // 2 + 1)))


# They share the contraction family's variants, but are never one product of matrices that lie in vec4s.
NO_MATRIX = ("CausalConvWithState", "ConvTranspose", "DeformConv", "GroupedMatMul")


def ops_and_dtypes(among=None):
    return [(str(op), dtype) for op in wl.ops() for dtype in op.dtypes if among is None or dtype in among]


def has_more_to_run(op, dtype):
    return len(layouts(op, dtype)) > 1 or len(INFO[op].variants) > 2


@pytest.mark.parametrize("op", list(OPS))
def test_every_op_runs_once(op, adapter):
    dtype = OPS[op].usual_dtype().name
    pattern = "specials" if "specials" in patterns_for(op, dtype) else "extremes"
    assert_right(make_case(layouts(op, dtype)[0], [], {"pattern": pattern}), adapter)


@pytest.mark.slow
@pytest.mark.parametrize(("op", "dtype"), ops_and_dtypes())
def test_the_default_kernel_is_right_on_every_pattern(op, dtype, adapter):
    every = layouts(op, dtype)
    for layout in every if op.startswith("Scatter") else every[:1]:
        for pattern in patterns_for(op, dtype):
            assert_right(make_case(layout, [], {"pattern": pattern}), adapter)


@pytest.mark.slow
@pytest.mark.parametrize(("op", "dtype"), [pair for pair in ops_and_dtypes(REPRESENTATIVES) if has_more_to_run(*pair)])
def test_every_legal_variant_is_right(op, dtype, adapter, folded_grid):
    patterns = [name for name in patterns_for(op, dtype) if dtype == "float32" or name in HARD_PATTERNS]
    ran = set()
    for layout in layouts(op, dtype):
        for pattern in patterns:
            ran.update(assert_every_variant_right(layout, adapter, pattern=pattern, seed=1))
    if dtype == "float32":
        assert ran == set(INFO[op].variants) - {
            "naive",
            "plain",
            "tensor_cores",
            *["few_rows"] * (OPS[op].name in NO_MATRIX),
        }


# The built-ins of the elementary functions are only near; test_functions.py holds them to that.
@pytest.mark.slow
@pytest.mark.parametrize("op", sorted(set(map(str, wl.ops())) - {op.key for op in functions.OPS}))
def test_naive_is_right_on_ordinary_input_and_is_never_chosen(op, adapter, folded_grid):
    for dtype in {"float32", "float16", OPS[op].usual_dtype().name, "int32"} & set(INFO[op].dtypes):
        # The textbook has no answer for the logarithm of a negative sum, or for e^100.
        pattern = "ties" if op.startswith("ReduceLog") else "random"
        arguments = {"shape": (3, 5, 4), "axes": [0, 2]} if op.startswith("Reduce") else {}
        assert wl.check(op, dtype=dtype, pattern=pattern, variant="naive", adapter=adapter, **arguments)
        assert wl.check(op, dtype=dtype, pattern=pattern, adapter=adapter, **arguments).variant != "naive"


@pytest.mark.parametrize(
    "line",
    [
        "Hardmax shape=4x5 pattern=nan_leading",
        "Softmax shape=4x5 pattern=large",
        "ReduceLogSumExp shape=4x5 pattern=large axes=1",
        "ReduceL2 shape=4x5 pattern=large axes=1",
        "ReduceMean shape=4x5 pattern=extremes axes=1",
        "ReduceMax shape=4x5 dtype=int64 pattern=large axes=1",
        "MatMul dtype=int64 pattern=large",
        "ScatterElements shape=8 pattern=duplicate_indices reduction=add",
    ],
)
def test_naive_has_real_failures(line, adapter):
    assert wl.check(line, variant="naive", adapter=adapter).verdict == "wrong"
    assert wl.check(line, adapter=adapter).ok


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("Hardmax shape=4x1025 variant=vec4", "1,025, is not a multiple of 4"),
        ("Softmax shape=4x8 axis=0 variant=workgroup", "this axis is strided"),
        ("Softmax shape=4x8 variant=axis_tree", "for a strided axis"),
        ("ReduceSum shape=100000 variant=thread", "use 'split'"),
        ("MatMul dtype=int64 variant=tiled", "64-bit"),
        ("ScatterND shape=8000 reduction=mul variant=atomic", "could contend"),
        ("ArgMax dtype=float64 variant=naive", "no float64"),
    ],
)
def test_forcing_an_illegal_variant_says_why(line, reason, adapter):
    with pytest.raises(wl.Error, match=reason):
        wl.check(line, adapter=adapter)


def test_without_subgroups_that_variant_is_refused(adapter, plan_as):
    plan_as(subgroups=False)
    with pytest.raises(wl.Error, match="no subgroups"):
        wl.check("Softmax", variant="subgroup", adapter=adapter)


def test_the_variants_of_a_family_are_different_shaders(adapter):
    for op in ("Softmax", "MatMul", "ScatterND"):
        sources = {}
        for layout in layouts(op, "float32"):
            for variant in assert_every_variant_right(layout, adapter):
                sources.setdefault(variant, wl.check(layout, variant=variant, adapter=adapter).wgsl)
        assert len(set(sources.values())) == len(set(INFO[op].variants) - {"naive", "plain", "tensor_cores"})


@pytest.mark.parametrize(
    "line",
    [
        "LogCumSumExp shape=8x5 dtype=float64 pattern=signed_zeros variant=split axis=1",
        "SoftmaxCrossEntropyLoss shape=6x1x20 dtype=bfloat16 pattern=subnormal seed=27 ignore_index=1",
    ],
)
def test_what_nvidias_compiler_would_fold_away(line, adapter):
    assert_right(make_case(line, [], {}), adapter)
