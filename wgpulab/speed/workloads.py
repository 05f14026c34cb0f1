"""The workloads that `wgpulab bench --suite` times, each with the same work in PyTorch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..check.arguments import make_case
from ..check.case import Case
from ..core import shapes
from ..core.dtypes import Array

# What becomes of an axis. The short ones, such as a filter's, stay.
SIZES: Mapping[str, Callable[[int], int]] = {
    "full": lambda n: n,
    "ragged": lambda n: n - 3 if n >= 32 else n,
    "small": lambda n: min(max(n // 32, 8), 512) if n >= 32 else min(n, 4),
}


@dataclass(frozen=True)
class Workload:
    op: str
    shape: str
    in_torch: Callable[..., Any]  # takes the module, and then the inputs
    attrs: Mapping[str, Any] = field(default_factory=dict)
    dtype: str = "float32"
    indices: int | None = None  # which input indexes the first one's first axis, with repeats

    def case(self, size: str) -> Case:
        rng, inputs = np.random.default_rng(0), list[Array]()
        for position, shape in enumerate(shapes.parse_several(self.shape)):
            shape = tuple(map(SIZES[size], shape))
            if position == self.indices:
                inputs.append(rng.integers(len(inputs[0]), size=shape))
            elif self.dtype == "int8":
                inputs.append(rng.integers(-128, 128, shape, np.int8))
            else:
                inputs.append(rng.standard_normal(shape, np.float32).astype(self.dtype, copy=False))
        return make_case(self.op, inputs, {"attrs": self.attrs})


def _transpose(shape: str, *perm: int) -> Workload:
    return Workload("Transpose", shape, lambda _, x: x.permute(perm).contiguous(), {"perm": perm})


def _hardmax(shape: str, axis: int) -> Workload:
    def in_torch(torch: Any, x: Any) -> Any:
        return torch.zeros_like(x).scatter_(axis, x.argmax(axis, keepdim=True), 1.0)

    return Workload("Hardmax", shape, in_torch, {"axis": axis})


def _einsum(equation: str, shape: str) -> Workload:
    return Workload("Einsum", shape, lambda torch, *xs: torch.einsum(equation, *xs), {"equation": equation})


def _matmul(shape: str, dtype: str = "float32") -> Workload:
    return Workload("MatMul", shape, lambda _, a, b: a @ b, dtype=dtype)


WORKLOADS = {
    "add": Workload("Add", "4096x4096; 4096x4096", lambda _, a, b: a + b),
    "add_row": Workload("Add", "4096x4096; 4096", lambda _, a, b: a + b),
    "gelu": Workload("Gelu", "4096x4096", lambda torch, x: torch.nn.functional.gelu(x)),
    "transpose": _transpose("4096x4096", 1, 0),
    "transpose_5d": _transpose("16x32x32x32x32", 0, 3, 1, 4, 2),
    "softmax": Workload("Softmax", "16384x512", lambda _, x: x.softmax(-1)),
    "softmax_vocab": Workload("Softmax", "64x151936", lambda _, x: x.softmax(-1)),
    "layernorm": Workload(
        "LayerNormalization", "4096x4096; 4096; 4096", lambda torch, x, w, b: torch.layer_norm(x, w.shape, w, b)
    ),
    "hardmax": _hardmax("16384x1025", -1),
    "hardmax_axis0": _hardmax("4096x4096", 0),
    "argmax": Workload("ArgMax", "64x262144", lambda _, x: x.argmax(1), {"axis": 1}),
    "reducesum_all": Workload("ReduceSum", "4096x4096", lambda _, x: x.sum()),
    "reducesum_rows": Workload("ReduceSum", "4096x4096", lambda _, x: x.sum(1), {"axes": [1]}),
    "reducemax_cols": Workload("ReduceMax", "4096x4096", lambda _, x: x.amax(0), {"axes": [0]}),
    "reducemax_int8": Workload("ReduceMax", "8192x8192", lambda _, x: x.amax(1), {"axes": [1]}, "int8"),
    "matmul": _matmul("2048x2048; 2048x2048"),
    "matmul_f16": _matmul("2048x2048; 2048x2048", "float16"),
    "matvec": _matmul("1x4096; 4096x4096"),
    "einsum_attention": _einsum("bhqd,bhkd->bhqk", "8x16x512x64; 8x16x512x64"),
    "einsum_5d": _einsum("abcij,abcjk->abcik", "4x8x8x128x128; 4x8x8x128x128"),
    "scatternd_add": Workload(
        "ScatterND",
        "65536x128; 65536x1; 65536x128",
        lambda _, x, indices, updates: x.index_add(0, indices[:, 0], updates),
        {"reduction": "add"},
        indices=1,
    ),
    "gather": Workload("Gather", "32000x768; 16384", lambda _, x, indices: x.index_select(0, indices), indices=1),
    "cumsum": Workload("CumSum", "4096x4096", lambda _, x: x.cumsum(1), {"axis": 1}),
    "topk": Workload("TopK", "64x151936", lambda _, x: x.topk(50), {"k": 50}),
    "conv3x3": Workload(
        "Conv", "8x128x56x56; 128x128x3x3", lambda torch, x, w: torch.conv2d(x, w, padding=1), {"pads": [1, 1, 1, 1]}
    ),
}
# PyTorch runs it on tensor cores, which wgpu cannot reach.
LEFT_OUT_OF_MEANS = ("matmul_f16",)
