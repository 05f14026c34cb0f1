"""Ops that choose among their inputs: Where, Max, Min and Clip."""

import numpy as np

from ...dtypes import BOOL
from ...numerics.bounds import Expected
from .declare import elementwise, formula, sample_operands, to_map

OPS = [
    elementwise(
        "Where",
        lambda node: to_map(node, formula("choose", node.dtype)),
        lambda node: Expected(np.where(*node.inputs), has_freedoms=False),
        nan_rule="A NaN is moved like any value.",
        sample=lambda sampling: sample_operands(sampling, [BOOL, None, None]),
    ),
]
