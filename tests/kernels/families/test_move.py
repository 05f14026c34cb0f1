"""Moving data: answers worked out from the spec, the kernels' edges, and the errors."""

from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from checking import assert_every_variant_right, assert_right, results_of_every_variant

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.numerics.bits import bits_of
from wgpulab.ops import OPS
from wgpulab.ops.common.steps import Steps
from wgpulab.program import Capabilities

LOWEST, HIGHEST = -(2**63), 2**63 - 1
ROW = np.array([1, 2, 3], np.int32)
SQUARE = np.array([[1, 2], [3, 4]], np.int32)
CHANNELS = np.arange(8, dtype=np.int32).reshape(1, 8, 1, 1)


def u8(values):
    return np.array(values, np.uint8)


@pytest.mark.parametrize(
    ("op", "inputs", "keywords", "want"),
    [
        ("Slice", [ROW], {"starts": [HIGHEST], "ends": [LOWEST], "steps": [-1]}, [3, 2, 1]),
        ("Slice", [ROW], {"starts": [-9], "ends": [LOWEST], "steps": [-1]}, [1]),
        ("Slice", [ROW], {"starts": [2], "ends": [LOWEST], "steps": [LOWEST]}, [3]),
        ("Slice", [ROW], {"starts": [2], "ends": [1]}, []),
        ("Pad", [ROW], {"pads": [5, 4], "mode": "reflect"}, [2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3]),
        ("Pad", [ROW], {"pads": [4, 4], "mode": "wrap"}, [3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1]),
        ("Pad", [ROW], {"pads": [-1, 3], "mode": "wrap"}, [2, 3, 2, 3, 2]),
        ("Pad", [ROW], {"pads": [2, -2], "mode": "reflect"}, [1, 1, 1]),
        ("Pad", [ROW], {"pads": [2, -1], "mode": "edge"}, [1, 1, 1, 2]),
        ("Pad", [ROW, None, np.int32(7)], {"pads": [-4, 3]}, [7, 7]),
        ("Pad", [np.float32([1])], {"pads": [1, 0], "value": 2.5, "opset": 10}, [2.5, 1]),
        ("CenterCropPad", [SQUARE], {"shape": [1, 5]}, [[0, 1, 2, 0, 0]]),
        ("Trilu", [SQUARE], {"k": LOWEST}, [[1, 2], [3, 4]]),
        ("Trilu", [SQUARE], {"k": 2**32, "upper": 1}, [[0, 0], [0, 0]]),
        ("EyeLike", [SQUARE], {"k": -1, "dtype": "float64"}, [[0, 0], [1, 0]]),
        ("DepthToSpace", [CHANNELS], {"blocksize": 2}, [[[[0, 2], [4, 6]], [[1, 3], [5, 7]]]]),
        ("DepthToSpace", [CHANNELS], {"blocksize": 2, "mode": "CRD"}, [[[[0, 1], [2, 3]], [[4, 5], [6, 7]]]]),
        ("Expand", [np.int32(5)], {"shape": [2]}, [5, 5]),
        ("Tile", [SQUARE], {"repeats": [1, 2]}, [[1, 2, 1, 2], [3, 4, 3, 4]]),
        ("Reshape", [SQUARE], {"shape": [0, 1, -1]}, [[[1, 2]], [[3, 4]]]),
        ("Flatten", [SQUARE], {"axis": 2}, [[1], [2], [3], [4]]),
        ("Shape", [CHANNELS], {"start": -9, "end": -2}, [1, 8]),
        ("Size", [np.int8(0)], {}, 1),
        ("ConstantOfShape", [np.zeros(0, np.int64)], {"value": np.array([LOWEST])}, LOWEST),
        ("Range", [LOWEST, HIGHEST, HIGHEST], {}, [LOWEST, -1, HIGHEST - 1]),
        ("Range", list(np.int16([30000, -30000, -25000])), {}, [30000, 5000, -20000]),
        ("Range", list(np.float32([-3, 3, 2]) * 2.0**126), {}, [-3 * 2.0**126, -(2.0**126), 2.0**126]),
        ("Range", list(np.float32([-3, 4, 3]) * 2.0**-149), {}, [-3 * 2.0**-149, 0, 3 * 2.0**-149]),
        ("Range", list(np.float32([1, 0, 1])), {}, []),
        ("Pack", [u8(range(8))], {"bits": 3}, [136, 198, 250]),
        ("Pack", [u8([1, 2, 3])], {"bits": 5, "output_type": "uint32"}, [3137]),
        ("Pack", [u8([2, 2, 2, 2, 2, 1, 2])], {"radix": 3, "group_size": 5}, [242, 7]),
        ("Unpack", [u8([255])], {"bits": 3, "count": 2}, [7, 7]),
        ("Unpack", [u8([102])], {"radix": 3, "group_size": 5, "count": 5}, [0, 1, 2, 0, 1]),
    ],
)
def test_known_answers(op, inputs, keywords, want, adapter):
    for result in results_of_every_variant(op, adapter, *inputs, **keywords):
        assert result.tolist() == want


def test_several_outputs(adapter):
    assert [part.tolist() for part in wl.run("Split", ROW, num_outputs=2, adapter=adapter)] == [[1, 2], [3]]
    assert [part.tolist() for part in wl.run("Split", ROW, split=[0, 3], adapter=adapter)] == [[], [1, 2, 3]]
    for opset, mask_type in ((7, np.float32), (22, np.bool_)):
        y, mask = wl.run("Dropout", [1.5, 2.0], outputs=2, opset=opset, adapter=adapter)
        assert (y.tolist(), mask.tolist(), mask.dtype) == ([1.5, 2], [1, 1], mask_type)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_nan_keeps_its_payload(dtype, adapter):
    nans = (bits_of(np.full((4, 8), -np.inf, dtype)) + np.arange(1, 33, dtype=np.uint8).reshape(4, 8)).view(dtype)
    for result in results_of_every_variant("Transpose", adapter, nans):
        assert result.tobytes() == nans.T.tobytes()


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "float64"])
@pytest.mark.parametrize(
    "line",
    [
        "Transpose shape=2x68x36 perm=0,2,1",
        "Transpose shape=67x2x35",
        "Transpose shape=3x5x16 perm=1,0,2",
        "Slice shape=3x48 starts=2,16 ends=-9,32 steps=-1,1",
        "Slice shape=3x48 starts=2 ends=34 axes=1",
        "Concat 'shape=3x16;3x0;3x32' axis=1",
        "Pad shape=3x32 pads=1,16,0,-16",
        "Pad shape=3x16 pads=4,0,1,0 mode=reflect",
        "Expand shape=3x1x1 attrs.shape=2,3,5,7",
    ],
)
def test_items_of_every_size_and_tiles_with_edges(line, dtype, adapter):
    assert_every_variant_right(line, adapter, dtype=dtype)


@pytest.mark.parametrize(
    "line",
    [
        "Transpose shape=2x3x2x2x3x2x2x2",
        "Tile shape=2x1x2x1x2x1x2x2 repeats=2,2,1,2,1,2,2,2",
        "Pad shape=2x1x2x1x2x1x2x2 pads=1,1,0,0,1,0,0,1,0,1,1,0,0,1,0,0 mode=edge",
        f"Concat 'shape={';'.join(f'2x{k % 3 + 1}' for k in range(52))}' axis=1 dtype=bool",
        "Pack shape=3x100x2 radix=3 group_size=39 axis=1 output_type=uint32",
        "Pack shape=2x200 radix=2 group_size=62",
        "Unpack shape=3x1x2 radix=3 group_size=39 axis=1 count=100 dtype=uint32",
        "Unpack shape=2x50 radix=256 group_size=7 dtype=uint8",
    ],
    ids=lambda line: line[:40],
)
def test_high_ranks_many_inputs_and_wide_groups(line, adapter):
    assert_every_variant_right(line, adapter)


@pytest.mark.parametrize("shape", ["scalar", "0", "2x0x3", "0x4x2x2", "1x4x0x2", "1x1"])
def test_scalar_and_empty_inputs_are_right_or_refused_for_their_rank(shape, adapter):
    ran = 0
    for op in OPS.values():
        if op.kernels.name in ("move", "transpose", "generate", "gather"):
            try:
                case = make_case(op.name, [], {"shape": shape})
                op.expect(case.node)
            except wl.Error:
                continue
            assert_right(case, adapter)
            ran += 1
    assert ran >= 16


@pytest.mark.parametrize("tile", [(16, 64), (64, 16)])
def test_other_tile_sizes(tile, adapter, plan_as):
    knobs = tuple(zip(("tile_height", "tile_width"), tile, strict=True))
    plan_as(knobs=knobs)
    assert assert_every_variant_right("Transpose shape=72x3x76", adapter) == ["rows", "tiled", "blocks"]
    assert assert_every_variant_right("Transpose shape=131x3x70 dtype=int8", adapter) == ["rows", "tiled"]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_a_range_of_floats_is_rounded_once(dtype, adapter):
    info = ml_dtypes.finfo(dtype)
    tiny, eps = float(info.smallest_subnormal), float(info.eps)
    # 3 * (1 + eps) is a tie, which the start decides however small it is.
    for start, delta in [(0.1, 0.3), (7, -0.7), (-tiny, 1 + eps), (tiny, 1 + eps), (0, 1 + eps), (-9 * tiny, 5 * tiny)]:
        inputs = np.array([start, start + 40 * delta, delta], dtype)
        got = wl.run("Range", *inputs, adapter=adapter)
        assert len(got) in (40, 41)
        for i, (value, pattern) in enumerate(zip(got, bits_of(got), strict=True)):
            exact = Fraction(float(inputs[0])) + i * Fraction(float(inputs[2]))
            error = abs(Fraction(float(value)) - exact)
            for way in (-np.inf, np.inf):
                other = abs(Fraction(float(np.nextafter(value, dtype(way)))) - exact)
                assert error < other or (error == other and pattern % 2 == 0), (start, delta, i)


def test_range_and_constant_of_shape_can_be_steps_on_constants():
    steps = Steps(Capabilities())
    assert steps.run("Range", 1, 8, 3).shape == (3,)
    assert steps.run("ConstantOfShape", [2, 3]).shape == (2, 3)
    assert len(steps.dispatches) == 2


@pytest.mark.parametrize("line", ["Reshape", "Identity", "Shape", "Dropout", "Transpose shape=1x9", "Tile repeats=1,1"])
def test_nothing_is_dispatched_when_nothing_moves(line):
    case = make_case(line, [], {})
    assert not case.declaration.plan(case.node, Capabilities())[1].dispatches


def test_an_output_element_names_the_input_element_that_it_is():
    def feeds(line, index):
        case = make_case(line, [], {})
        return {at: offsets.tolist() for at, offsets in case.declaration.feeds(case.node, index).items()}

    assert feeds("Transpose shape=2x3", (2, 1)) == {0: [5]}
    assert feeds("Concat 'shape=2;3'", (3,)) == {1: [1]}
    assert feeds("Pad shape=3 pads=1,0", (0,)) == {1: [0]}
    assert feeds("Trilu shape=2x2", (1, 0)) == {}


def test_naive_loses_the_high_word(adapter):
    assert wl.check("Transpose dtype=int64 pattern=large variant=naive", adapter=adapter).verdict == "wrong"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Reshape attrs.shape=-1,-1", "may have one -1"),
        ("Reshape attrs.shape=7,-1", "40 elements, which do not fit"),
        ("Reshape attrs.shape=0,0,0", "copies a dimension"),
        ("Reshape shape=0x3 attrs.shape=0,-1", "could be any size"),
        ("Flatten axis=4", "from -3 to 3"),
        ("Squeeze axes=0", "has size 8"),
        ("Unsqueeze axes=0,-4", "names an axis twice"),
        ("Dropout training_mode=1", "training mode is random"),
        ("Dropout training_mode=1 ratio=1", "below 1"),
        ("Transpose perm=0,0", "each of the input's axes"),
        ("Transpose shape=5x8 variant=blocks", "5, is not a multiple of 4"),
        ("Transpose perm=0,1 variant=tiled", "no rows become columns"),
        ("DepthToSpace blocksize=3", "no multiple of blocksize squared"),
        ("SpaceToDepth blocksize=3", "does not divide"),
        ("SpaceToDepth blocksize=0", "1 or more"),
        ("Slice steps=0", "no 0"),
        ("Slice ends=1,2", "ends has 2 entries"),
        ("Expand attrs.shape=3,1", "does not broadcast"),
        ("Expand attrs.shape=8,1000000000", "too large"),
        ("Tile repeats=2", "has 2 axes"),
        ("Tile repeats=1,-1", "no negative entry"),
        ("Concat 'shape=2x3;3x2'", "Input 1 has shape"),
        ("Split split=3,3", "adds up to 6"),
        ("Split split=4,4 num_outputs=2", "not both"),
        ("Split num_outputs=7", "does not split into 7"),
        ("Split outputs=3 opset=13", "does not split into 3"),
        ("Pad pads=1,1", "two for each of 2 axes"),
        ("Pad pads=-9,0,0,0", "remove more than"),
        ("Pad pads=-8,0,1,0 mode=edge", "no elements left"),
        ("Pad mode=wrap opset=18", "allows: constant, reflect, edge"),
        ("CenterCropPad attrs.shape=3", "one for each of 2 axes"),
        ("Trilu shape=3", "rank 2 or more"),
        ("ConstantOfShape input=int64:2:2,-1", "no negative entry"),
        ("ConstantOfShape value=int8:2:1,2", "one element"),
        ("Range input=int32:scalar:0 input=int32:scalar:4 input=int32:scalar:0", "delta must not be 0"),
        ("Range input=float32:scalar:0 input=float32:scalar:nan input=float32:scalar:1", "limit must be finite"),
        ("Range input=float32:scalar:0 input=float32:scalar:1 input=float32:scalar:1e-30", "has over"),
        ("Pack input=uint8:3:1,8,9 bits=3", r"X\[1\] is 8, out of range for a code of radix 8"),
        ("Pack bits=3 radix=3 group_size=2", "either bits, or both"),
        ("Pack radix=3 group_size=40", r"below 2\^63"),
        ("Unpack input=uint8:2:0,0 bits=3 count=8", "take 3 words"),
    ],
)
def test_errors_name_the_cause(line, message, adapter):
    with pytest.raises(wl.Error, match=message):
        wl.check(line, adapter=adapter)


@pytest.mark.parametrize(("opset", "shape"), [(11, (2,)), (13, (1, 2, 1))])
def test_squeeze_with_empty_axes(opset, shape, adapter):
    for y in results_of_every_variant("Squeeze", adapter, np.zeros((1, 2, 1), np.float32), axes=[], opset=opset):
        assert y.shape == shape
