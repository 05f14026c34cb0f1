"""Seeded shapes and settings of the ops that move data, against ONNX Runtime."""

import numpy as np
import pytest
from checking import FLAG, SIZES, assert_matches_oracle, shapes
from hypothesis import given, settings
from hypothesis import strategies as st


def axis_of(draw, rank):
    return draw(st.integers(-rank, rank - 1))


def some_axes(draw, rank):
    axes = draw(st.permutations(range(rank)))[: draw(st.integers(1, rank))]
    return [axis - rank * draw(FLAG) for axis in axes]


def with_size(shape, axis, size):
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


def transpose(draw, shape):
    return {"perm": draw(st.permutations(range(len(shape))))}


def slices(draw, shape):
    axes, places = some_axes(draw, len(shape)), st.integers(-9, 9)
    steps = [draw(st.sampled_from([1, 1, 2, 3, -1, -2])) for _ in axes]
    ends = [draw(st.just(99 * step) | places) for step in steps]
    return {"axes": axes, "starts": [draw(places) for _ in axes], "ends": ends, "steps": steps}


def expand(draw, shape):
    return {"attrs": {"shape": [2, *(draw(SIZES if size == 1 else st.sampled_from([1, size])) for size in shape)]}}


def tile(draw, shape):
    return {"repeats": [draw(st.integers(1, 3)) for _ in shape]}


def concat(draw, shape):
    axis = axis_of(draw, len(shape))
    return {"axis": axis, "shape": [with_size(shape, axis, n) for n in draw(st.lists(SIZES, min_size=2, max_size=9))]}


def split(draw, shape):
    axis, sizes = axis_of(draw, len(shape)), draw(st.lists(SIZES, min_size=1, max_size=4))
    return {"axis": axis, "split": sizes, "shape": with_size(shape, axis, sum(sizes))}


def pad(draw, shape):
    axes, mode = some_axes(draw, len(shape)), draw(st.sampled_from(["constant", "reflect", "edge", "wrap"]))
    # ONNX Runtime mirrors and wraps only once. Each axis keeps an element.
    margins = [st.integers(-((shape[axis] - 1) // 2) * (mode == "constant"), shape[axis] - 1) for axis in axes]
    return {"axes": axes, "mode": mode, "pads": [draw(margin) for margin in margins * 2], "opset": 19}


def trilu(draw, shape):
    return {"shape": (*shape, draw(SIZES)), "k": draw(st.integers(-9, 9)), "upper": draw(FLAG), "dtype": "float32"}


def depth_to_space(draw, shape):
    (n, depth, *image), block = draw(shapes(4, 4)), draw(st.integers(1, 3))
    mode = draw(st.sampled_from(["DCR", "CRD"]))
    return {"shape": (n, depth * block**2, *image), "blocksize": block, "mode": mode, "dtype": "float32"}


def space_to_depth(draw, shape):
    (n, depth, *image), block = draw(shapes(4, 4)), draw(st.integers(1, 3))
    return {"shape": (n, depth, *(size * block for size in image)), "blocksize": block, "dtype": "float32"}


def gather(draw, shape):
    return {"shape": [shape, draw(shapes(0, 2))], "axis": axis_of(draw, len(shape))}


def gather_elements(draw, shape):
    axis, within = axis_of(draw, len(shape)), [draw(st.integers(1, size)) for size in shape]
    return {"shape": [shape, with_size(within, axis, draw(SIZES))], "axis": axis}


def gather_nd(draw, shape):
    batch = draw(st.integers(0, len(shape) - 1))
    indices = (*shape[:batch], *draw(shapes(0, 2)), draw(st.integers(1, len(shape) - batch)))
    return {"shape": [shape, indices], "batch_dims": batch}


def one_hot(draw, shape):
    return {"depth": draw(SIZES), "axis": axis_of(draw, len(shape) + 1), "dtype": "int64"}


def reverse_sequence(draw, shape):
    time_axis = draw(FLAG)
    return {"shape": (draw(SIZES), *shape), "time_axis": time_axis, "batch_axis": 1 - time_axis}


DRAWS = {
    "Transpose": transpose,
    "Slice": slices,
    "Expand": expand,
    "Tile": tile,
    "Concat": concat,
    "Split": split,
    "Pad": pad,
    "Trilu": trilu,
    "DepthToSpace": depth_to_space,
    "SpaceToDepth": space_to_depth,
    "Gather": gather,
    "GatherElements": gather_elements,
    "GatherND": gather_nd,
    "OneHot": one_hot,
    "ReverseSequence": reverse_sequence,
}


@pytest.mark.parametrize("op", DRAWS)
@settings(max_examples=20)
@given(data=st.data())
def test_shapes_and_settings(op, data, adapter):
    shape, dtype = data.draw(shapes(1, 4)), data.draw(st.sampled_from(["float32", "uint8", "int64"]))
    keywords = {"shape": shape, "dtype": dtype, "opset": 18} | DRAWS[op](data.draw, shape)
    assert_matches_oracle(op, data.draw, adapter, **keywords)


@settings(max_examples=20)
@given(data=st.data())
def test_range(data, adapter):
    dtype, numbers = data.draw(st.sampled_from([np.int16, np.int64, np.float32, np.float64])), st.integers(-40, 40)
    inputs = np.array([data.draw(each) for each in (numbers, numbers, numbers.filter(bool))], dtype)
    assert_matches_oracle("Range", data.draw, adapter, *inputs / 8 if inputs.dtype.kind == "f" else inputs, opset=11)
