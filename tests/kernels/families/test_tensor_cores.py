"""float16 products on subgroup matrices. Dawn has them on Mesa 26 and on NVIDIA's GPUs, though not on SwiftShader."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from checking import assert_right, needed_fallback, patterns_for

import wgpulab as wl
from wgpulab import wgsl
from wgpulab.check.arguments import make_case
from wgpulab.check.library import tensor_cores
from wgpulab.program import Capabilities
from wgpulab.runtime import adapters

HOPPER = Capabilities(subgroups=True, matrix_side=16, subgroup_size=32, workgroup_bytes=49152)
MESA = Capabilities(software=True, subgroups=True, matrix_side=8, subgroup_size=8)
LINES = [
    "MatMul 'shape=2x136x72;72x200'",
    "MatMul 'shape=40x128;128x104'",
    "MatMul 'shape=2x35x19;2x19x33'",
    "MatMul 'shape=20x4200;4200x12'",
    "Gemm 'shape=44x68;36x44;36' transA=1 transB=1 alpha=0.75 beta=-3",
    "Gemm 'shape=40x48;56x48;56' transB=1",
    "Einsum 'shape=2x3x40x16;2x3x24x16' 'equation=bhqd,bhkd->bkhq'",
    "Conv 'shape=2x8x9x12;40x8x3x3' pads=1,1,1,1",
    "MatMulNBits shape=20x128 N=44",
    "MatMulNBits shape=2x9x75 N=37 block_size=64",
    "MatMulNBits shape=9x4200 N=8 bits=8 block_size=16",
]
ATTENTION = [
    "Attention shape=1x2x70x16 is_causal=1",
    "Attention 'shape=2x4x21x24;2x2x90x24;2x2x90x72' softcap=3",
    "Attention 'shape=1x2x33x8;1x2x40x8;1x2x40x8;33x45;1x2x5x8;1x2x5x8' outputs=3",
    "Attention 'shape=1x20x32;1x100x32;1x100x32' q_num_heads=2 kv_num_heads=2 is_causal=1 left_window_size=3",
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
@pytest.mark.parametrize(
    ("line", "knobs"),
    [
        *itertools.product(
            LINES, ["", "tile_rows=32,tile_columns=96,depth=32", "tile_rows=32,down=2,depth=64,chunks=2"]
        ),
        *itertools.product([LINES[0], LINES[-2]], ["down=2,across=2"]),
        *itertools.product(ATTENTION, ["", "tile_rows=64,tile_keys=32,chunks=2"]),
    ],
)
def test_they_are_right_on_every_pattern(line, knobs, dawn):
    variant = f"tensor_cores:{knobs}"
    case = make_case(line, [], {"dtype": "float16"})
    for pattern in patterns_for(case.op, case.dtype):
        assert_right(make_case(line, [], {"dtype": "float16", "pattern": pattern}), dawn, variant=variant)


def halves(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float16)


@pytest.mark.slow
def test_attention_skips_padding_but_a_nan_in_it_counts(dawn):
    """The second sequence has no keys, so none of its queries has a score."""
    for position, place in ((None, None), (0, (1, 1, 5, 2)), (1, (0, 0, 139, 7)), (2, (0, 0, 100, 0))):
        inputs = [halves(3, 2, 40, 8), halves(3, 1, 140, 8), halves(3, 1, 140, 8)]
        if place:
            inputs[position][place] = np.nan
        case = make_case("Attention", [*inputs, None, None, None, np.int64([70, 0, 140])], {"is_causal": 1})
        assert_right(case, dawn, variant="tensor_cores")
        assert needed_fallback(case, "tensor_cores", dawn) == bool(place)


@pytest.mark.slow
def test_attention_keeps_the_digits_of_a_faint_weight(dawn):
    """All of each result comes from one key, whose weight falls to 2^-38."""
    q, k, v = (np.zeros((1, 1, length, 8), np.float16) for length in (40, 2, 2))
    q[0, 0, :, 0], k[0, 0, 1, 0], v[0, 0, 1] = np.linspace(1, 26, 40), -1, np.linspace(30000, 65000, 8)
    case = make_case("Attention", [q, k, v], {"scale": 1.0})
    assert_right(case, dawn, variant="tensor_cores")
    assert not needed_fallback(case, "tensor_cores", dawn)


@pytest.mark.slow
@pytest.mark.parametrize("width", [4, 8])
def test_each_weight_is_exact_whatever_its_scale(width, dawn):
    """A's rows pick pairs of weights that nearly cancel, so a weight that was rounded to float16 would show."""
    a, rng = np.eye(64, dtype=np.float16) - np.eye(64, k=1, dtype=np.float16), np.random.default_rng(0)
    codes = rng.integers(256, size=(12, 2, 4 * width), dtype=np.uint8)
    scales = np.float16([2.0**-24, 3e-6, 1e-4, 0.0123, 1.337, 999.5, 4999, 65504, -0.0777, 0, np.inf, np.nan])
    inputs, attrs = [a, codes, np.stack([scales, scales], 1)], {"K": 64, "N": 12, "bits": width, "block_size": 32}
    assert wl.check("MatMulNBits", *inputs, **attrs, variant="tensor_cores", adapter=dawn).verdict == "exact"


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
        ("MatMulNBits shape=9x64 dtype=float16", HOPPER, "tensor_cores"),
        ("MatMulNBits shape=8x64 dtype=float16", HOPPER, "packed"),
        ("MatMulNBits shape=9x64 dtype=float16 bits=2", HOPPER, "packed"),
        ("Attention shape=1x2x40x40 dtype=float16", HOPPER, "tensor_cores"),
        ("Attention shape=1x2x40x256 dtype=float16", HOPPER, "tensor_cores"),
        ("Attention shape=1x2x40x36 dtype=float16", HOPPER, "fused"),
        ("Attention 'shape=1x2x1x64;1x2x99x64' dtype=float16", HOPPER, "split_keys"),
    ],
)
def test_they_are_chosen_for_float16_matrices_where_the_adapter_has_them(line, capabilities, variant):
    case = make_case(line, [], {})
    name, plan = case.declaration.plan(case.node, capabilities)
    enabled = {x for each in plan.dispatches for line in wgsl.read(each.shader.source).directives for x in line.names}
    assert name == variant and ("chromium_experimental_subgroup_matrix" in enabled) == (name == "tensor_cores")


@pytest.mark.parametrize("line", ["MatMul shape=512x512 dtype=float16", "MatMulNBits shape=64x512 dtype=float16"])
def test_on_a_software_adapter_each_subgroup_holds_one_fragment(line):
    """With four, Mesa takes ten times as long to compile the kernel."""
    case = make_case(line, [], {})
    _, plan = case.declaration.plan(case.node, MESA)
    assert plan.dispatches[-1].shader.source.count("subgroup_matrix_result<") == 1


def test_on_a_software_adapter_attention_takes_one_fragment_of_keys():
    """With four, Mesa takes a minute or more to compile the kernel for the usual heads."""
    case = make_case("Attention shape=1x2x70x64 dtype=float16", [], {})
    name, plan = case.declaration.plan(case.node, MESA)
    assert name == "tensor_cores" and plan.dispatches[0].shader.source.count("var scores") == 1


@pytest.mark.parametrize(("is_causal", "keys"), [(0, 32), (1, 64)])
def test_causal_attention_of_one_wave_takes_more_keys_at_a_time(is_causal, keys):
    case = make_case("Attention shape=1x16x1024x128 dtype=float16", [], {"is_causal": is_causal})
    _, plan = case.declaration.plan(case.node, replace(HOPPER, cores=132))
    assert plan.dispatches[0].options["tiling"].tile_keys == keys
