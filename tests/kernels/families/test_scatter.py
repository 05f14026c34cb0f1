"""Scatters, with answers worked out from the spec."""

import numpy as np
import pytest
from checking import assert_all_are, results_of_every_variant, typed

NAN, BIG, TINY = np.nan, float(np.finfo(np.float32).max), 2.0**-140

# reduction, dtype, data, indices, updates, the answer
SCATTERS = [
    ("none", "f64", [1, 2, 3], [-1, 0, 2], [7, 5e-324, 9], [5e-324, 2, 9]),
    ("add", "f32", [BIG, -0.0, TINY], [0, 0, 2], [BIG, -BIG, TINY], [BIG, -0.0, 2 * TINY]),
    ("add", "f16", [2048, 0], [0] * 100, [1] * 100, [2148, 0]),
    ("add", "i8", [127, 1, 2], [0, 1, 1], [1, -5, -5], [-128, -9, 2]),
    ("add", "i64", [2**32 - 1], [0, 0], [1, -(2**40)], [2**32 - 2**40]),
    ("add", "bool", [1, 0, 0], [0, 1, 1], [1, 1, 1], [1, 1, 0]),
    ("mul", "f32", [2.0**100, 3], [0, 0], [2.0**100, TINY], [2.0**60, 3]),
    ("mul", "u16", [3, 5], [1, 1], [256, 257], [3, 1280]),
    ("max", "f32", [1, NAN, 0, -0.0], [0, 1, 2, 3], [NAN, 1, 1e-45, 0], [NAN, NAN, 1e-45, 0]),
    ("max", "i8", [-100, -100], [1, 1], [-7, -128], [-100, -7]),
    ("min", "u64", [2**63], [0, 0], [2**62 + 1, 2**63 + 5], [2**62 + 1]),
    ("mean", "i32", [-1, 5], [0], [-2], [-2, 5]),
    ("mean", "f32", [1, 2], [0, 0], [3, 5], [3, 2]),
]


@pytest.mark.parametrize(("reduction", "dtype", "data", "indices", "updates", "answer"), SCATTERS)
def test_scatter_answer(reduction, dtype, data, indices, updates, answer, adapter):
    for op, index_array in (("ScatterElements", np.int32(indices)), ("ScatterND", np.int64(indices)[:, None])):
        inputs = typed(data, dtype), index_array, typed(updates, dtype)
        assert_all_are(results_of_every_variant(op, adapter, *inputs, reduction=reduction), typed(answer, dtype))
