"""Whether subgroup matrices can be relied on. They are experimental, and WGSL lets them flush subnormals."""

from functools import cache

import numpy as np

from ...core.errors import CompileError
from ...ops import OPS
from ...runtime.executor import Adapter


@cache
def are_exact(adapter: Adapter) -> bool:
    """Try the adapter's tensor cores on exact sums, subnormals, the largest values, infinity and NaN."""
    a, b = np.zeros((2, 16, 16), np.float16)
    a[:7, 0], a[6, 1:4] = [2.0**-24, 3 * 2.0**-20, 1024, np.inf, np.nan, -3, 60000], [60000, -60000, -59968]
    b[0, :4], b[:4, 4] = [1024, 2.0**-24, 1, np.inf], 2
    with np.errstate(all="ignore"):
        wanted = (a.astype(np.float64)[:, :, None] * b).sum(1).astype(np.float16)
    op = OPS["MatMul"]
    _, plan = op.plan(op.bind([a, b], {}), adapter.capabilities, "tensor_cores")
    try:
        return np.array_equal(adapter.executor().run(plan.job(trusted=True))[0].array, wanted, equal_nan=True)
    except CompileError:  # another version of the extension
        return False
