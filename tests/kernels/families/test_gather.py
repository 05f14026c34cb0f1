"""Reading at indices: answers worked out from the spec, and bad indices."""

import numpy as np
import pytest
from checking import assert_every_variant_right, results_of_every_variant

import wgpulab as wl

GRID = np.arange(6, dtype=np.int32).reshape(2, 3)
OFF_ON = np.array([0, 1], np.int8)
CACHE, UPDATE = np.zeros((2, 3), np.int32), np.array([[1, 2], [3, 4]], np.int32)


@pytest.mark.parametrize(
    ("op", "inputs", "keywords", "want"),
    [
        ("Gather", [GRID, np.int32(-1)], {"axis": 1}, [2, 5]),
        ("Gather", [GRID, [[1], [-2]]], {}, [[[3, 4, 5]], [[0, 1, 2]]]),
        ("GatherElements", [GRID, np.int32([[1, -2]])], {}, [[3, 1]]),
        ("GatherND", [GRID, [-1, 1]], {}, 4),
        ("GatherND", [GRID, np.int32([[2], [0]])], {"batch_dims": 1}, [2, 3]),
        ("OneHot", [[-2, 2, 2**32, -(2**32) - 1], 2, OFF_ON], {}, [[1, 0], [0, 0], [0, 0], [0, 0]]),
        ("OneHot", [[-1, 1], 2, OFF_ON], {"opset": 9, "axis": 0}, [[0, 0], [0, 1]]),
        ("OneHot", [np.uint8([255, 1]), 2, OFF_ON], {}, [[0, 0], [0, 1]]),
        ("OneHot", [[1], np.float32([2.9]), OFF_ON], {}, [[0, 1]]),
        ("OneHot", [np.int8([-1, -128]), 2, OFF_ON], {}, [[0, 1], [0, 0]]),
        ("ReverseSequence", [GRID, [2, 0, 1]], {}, [[3, 1, 2], [0, 4, 5]]),
        ("TensorScatter", [CACHE, UPDATE], {"axis": 1}, [[1, 2, 0], [3, 4, 0]]),
        # 2^62 + 1 and -1 are both 2 modulo 3.
        ("TensorScatter", [CACHE, UPDATE, [2**62 + 1, -1]], {"axis": 1, "mode": "circular"}, [[2, 0, 1], [4, 0, 3]]),
        ("Scatter", [GRID, np.int32([[1, 0]]), np.int32([[8, 9]])], {"opset": 9}, [[0, 9, 2], [8, 4, 5]]),
    ],
)
def test_known_answers(op, inputs, keywords, want, adapter):
    for result in results_of_every_variant(op, adapter, *inputs, **keywords):
        assert result.tolist() == want


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_one_hot_cuts_a_float_index_towards_zero(dtype, adapter):
    indices = np.array([-0.9, 1e-7, 1.9, -1.5, 2, 3, -4, 60000, np.inf, np.nan], dtype)
    for result in results_of_every_variant("OneHot", adapter, indices, 3, OFF_ON):
        assert [row.index(1) if 1 in row else None for row in result.tolist()] == [0, 0, 1, 2, 2, *[None] * 5]


@pytest.mark.parametrize("dtype", ["int8", "float64"])
@pytest.mark.parametrize(
    "line",
    [
        "Gather 'shape=2x7x16;3x50' axis=1",
        "Gather 'shape=5x9;7' axis=1",
        "GatherND 'shape=2x3x4x16;2x5x2' batch_dims=1",
        "GatherElements 'shape=2x3x2x2x3x2x2x3;2x2x1x5x2x2x1x2' axis=3",
        "ReverseSequence shape=3x5x16 time_axis=1 batch_axis=0",
        "TensorScatter shape=2x3x5x16 mode=circular",
        "OneHot shape=3x5 axis=1",
    ],
)
def test_wide_items_and_high_ranks(line, dtype, adapter):
    assert_every_variant_right(line, adapter, dtype=dtype)


@pytest.mark.parametrize(
    ("op", "inputs", "keywords", "message"),
    [
        ("Gather", [GRID, [0, 2, 3]], {}, r"indices\[1\] is 2, out of range for axis 0 of data, which has size 2"),
        ("Gather", [GRID, [2**32]], {}, "is 4294967296, out of range"),
        ("Gather", [np.zeros((0, 2), np.int8), [0]], {}, "which has size 0"),
        ("GatherElements", [GRID, np.int32([[0, -4]])], {"axis": 1}, r"indices\[0, 1\] is -4"),
        ("GatherND", [GRID, [[0], [3]]], {"batch_dims": 1}, "axis 1 of data, which has size 3"),
        ("GatherND", [GRID, [[0, 0, 0]]], {}, "from 1 to 2 axes"),
        ("GatherND", [GRID, [[0]]], {"batch_dims": -1}, "batch_dims must be from 0 to 1"),
        ("GatherND", [GRID, [[0]]], {"batch_dims": 1}, "must agree on their 1 batch axes"),
        (
            "ReverseSequence",
            [GRID, [1, -1, 3]],
            {},
            r"sequence_lens\[1\] is -1, out of range for a length from 0 to 2",
        ),
        ("ReverseSequence", [GRID, [1, 1]], {}, r"needs shape \(3,\)"),
        ("TensorScatter", [CACHE, UPDATE, [1, 2]], {"axis": 1}, r"write_indices\[1\] is 2, .* 2 steps in a cache of 3"),
        ("TensorScatter", [CACHE, UPDATE], {}, "is the batch axis"),
        ("TensorScatter", [UPDATE, CACHE], {"axis": 1}, "update has shape"),
        ("OneHot", [[0], 2, np.int8([0, 1, 2])], {}, "off_value, on_value"),
    ],
)
@pytest.mark.parametrize("call", [wl.run, wl.check])
def test_errors_name_the_input_and_the_cause(call, op, inputs, keywords, message, adapter):
    with pytest.raises(wl.Error, match=message):
        call(op, *inputs, adapter=adapter, **keywords)
