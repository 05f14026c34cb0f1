"""float16 products on subgroup matrices. Dawn has them on Mesa 26 and on NVIDIA's GPUs, though not on SwiftShader."""

import pytest
from checking import assert_right, patterns_for

import wgpulab as wl
from wgpulab import wgsl
from wgpulab.check.arguments import make_case
from wgpulab.check.library import tensor_cores
from wgpulab.program import Capabilities
from wgpulab.runtime import adapters

HOPPER = Capabilities(subgroups=True, matrix_side=16, subgroup_size=32, workgroup_bytes=49152)
LINES = [
    "MatMul 'shape=2x136x72;72x200'",
    "MatMul 'shape=2x35x19;2x19x33'",
    "MatMul 'shape=20x4200;4200x12'",
    "Gemm 'shape=44x68;36x44;36' transA=1 transB=1 alpha=0.75 beta=-3",
    "Gemm 'shape=40x48;56x48;56' transB=1",
    "Einsum 'shape=2x3x40x16;2x3x24x16' 'equation=bhqd,bhkd->bkhq'",
    "Conv 'shape=2x8x9x12;40x8x3x3' pads=1,1,1,1",
]


@pytest.fixture(scope="module")
def dawn():
    try:
        adapter = adapters.choose("dawn")
    except wl.Error as error:
        pytest.skip(str(error))
    if not adapter.capabilities.matrix_side:
        pytest.skip(f"{adapter} has no subgroup matrices")
    return adapter


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["tensor_cores", "tensor_cores:tile_rows=64,tile_columns=64,depth=64,stages=1"])
@pytest.mark.parametrize("line", LINES)
def test_they_are_right_on_every_pattern(line, variant, dawn):
    case = make_case(line, [], {"dtype": "float16"})
    for pattern in patterns_for(case.op, case.dtype):
        assert_right(make_case(line, [], {"dtype": "float16", "pattern": pattern}), dawn, variant=variant)


@pytest.mark.slow
def test_they_are_the_default_only_if_the_probe_passes(dawn, monkeypatch):
    assert wl.check(LINES[0], dtype="float16", adapter=dawn).variant == "tensor_cores"
    monkeypatch.setattr(tensor_cores, "are_exact", lambda adapter: False)
    assert wl.check(LINES[0], dtype="float16", adapter=dawn).variant == "tiled"


@pytest.mark.parametrize(
    ("line", "capabilities", "variant"),
    [
        ("MatMul shape=64x64 dtype=float16", HOPPER, "tensor_cores"),
        ("MatMul shape=64x64 dtype=float16", Capabilities(), "tiled"),
        ("MatMul shape=64x64 dtype=bfloat16", HOPPER, "tiled"),
        ("MatMul 'shape=1x64;64x64' dtype=float16", HOPPER, "dot"),
    ],
)
def test_they_are_chosen_for_float16_matrices_where_the_adapter_has_them(line, capabilities, variant):
    case = make_case(line, [], {})
    name, plan = case.declaration.plan(case.node, capabilities)
    enabled = {x for each in plan.dispatches for line in wgsl.read(each.shader.source).directives for x in line.names}
    assert name == variant and ("chromium_experimental_subgroup_matrix" in enabled) == (name == "tensor_cores")
