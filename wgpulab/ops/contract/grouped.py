"""GroupedMatMul: each row is multiplied by the matrices that it picks."""

from collections.abc import Hashable, Sequence

import numpy as np

from ...core.dtypes import INT64, UINT32, Array
from ...core.errors import InputError
from ...numerics.bounds import Expected
from ...program import Tensor, atomic, read, u32, write
from ...program.tensor import Buffer
from ..common import indices as checked
from ..spec.node import Node
from ..spec.sampling import Sampling
from ..spec.variants import per_thread
from .kernels import declare
from .problem import Finish, Gather, Operand, Problem, Step, Unfolded
from .references import sum_of_products

# Tiles are so much faster than dot products that it pays to multiply by this many groups for each that is picked.
_MOST_WASTE = 16
_NAMES = ("input", "weights", "group_indices", "bias")


def _axis_labels(node: Node) -> list[str]:
    return ["mk", "gnk" if node.attrs["transB"] else "gkn", "ms", "gn"][: len(node.tensors)]


def _sizes(node: Node) -> dict[Hashable, int]:
    sizes: dict[Hashable, int] = {}
    for name, labels, x in zip(_NAMES, _axis_labels(node), node.tensors, strict=False):
        wanted = ", ".join(f"{label.upper()}={sizes[label]}" if label in sizes else label.upper() for label in labels)
        pairs = zip(labels, x.shape, strict=False)
        if len(x.shape) != len(labels) or any(sizes.setdefault(label, size) != size for label, size in pairs):
            raise InputError(f"{name} has shape {x.shape}, but must be [{wanted}].", "shape")
    if not sizes["g"] and sizes["m"] * sizes["s"]:
        raise InputError("weights has no groups for group_indices to pick.", "shape")
    return sizes


def _target(groups: int) -> str:
    return f"the {groups} groups of weights"


def _lower(node: Node) -> Problem:
    sizes, (x, w, indices) = _sizes(node), node.tensors[:3]
    y = Tensor(node.dtype, (sizes["m"], sizes["s"], sizes["n"]))
    return product(x, w, indices, node.optional_tensor(3), y, _axis_labels(node)[1])


def product(rows: Tensor, weights: Tensor, indices: Tensor, bias: Tensor | None, y: Tensor, order: str) -> Problem:
    """Sum in y's dtype, which may be wider than that of the weights. `order` names their axes, as in "gkn"."""
    dtype, sizes = y.dtype, dict[Hashable, int](zip(f"ms{order}", (*indices.shape, *weights.shape), strict=True))
    x, w = Operand.over(rows, "mk", sizes), Operand.over(weights, order, sizes)
    groups = Tensor(UINT32, y.shape[:2])
    picked_bias = Tensor(bias.dtype, y.shape) if bias and y.size else None
    fault = checked.bad_index("group_indices", indices, lambda where: _target(sizes["g"]))
    bindings = {"indices": read(indices), "groups": write(groups), "bad_index": atomic(fault.flag)}
    if bias and picked_bias:
        bindings |= {"bias": read(bias), "picked": write(picked_bias)}
    pick_groups = per_thread(
        "contract/pick_groups.wgsl",
        (picked_bias or groups).size,
        bindings,
        {"N": u32(sizes["n"] if picked_bias else 1), "group_count": u32(sizes["g"])},
        index_bits=indices.dtype.bits,
        adds_bias=picked_bias is not None,
    )

    def only(labels: str) -> dict[Hashable, int]:
        return {label: sizes[label] for label in labels}

    def picking(a: Operand, b: Operand, labels: str) -> Step:
        picks, uniforms = Operand.over(groups, "ms", sizes).strides, {"group_stride": u32(b.strides.get("g", 0))}
        gather = Gather("contract/grouped.wgsl", [picks], uniforms, {"groups": read(groups)})
        finish = Finish(Operand.over(picked_bias, "msn", sizes) if picked_bias else None)
        return Step.of(a, b, Operand.over(y, "msn", sizes), only(labels), finish, gather)

    def by_every_group(buffer: Buffer) -> list[Step]:
        products = Operand.over(buffer, "mgn", sizes)
        return [Step.of(x, w, products, only("mgnk")), picking(Operand.one(dtype), products, "msn")]

    pays = sizes["g"] <= _MOST_WASTE * sizes["s"]
    return Problem(
        dtype,
        lambda scratch: [picking(x, w, "msnk")],
        [y],
        [pick_groups],
        unfolded=Unfolded(sizes["m"] * sizes["g"] * sizes["n"], by_every_group) if pays else None,
        faults=[fault],
    )


def _reference(node: Node) -> Sequence[Expected]:
    x, w, indices, *bias = node.inputs
    if (bad := np.flatnonzero((indices < 0) | (indices >= len(w)))).size:
        raise checked.out_of_range("group_indices", node.tensors[2], bad[0], lambda where: _target(len(w)))

    def formula(x: Array, w: Array, bias: Array | None = None) -> Array:
        y = np.zeros_like(x, shape=(*indices.shape, w.shape[2]))
        for group in np.unique(indices):
            picks = np.nonzero(indices == group)
            y[picks] = x[picks[0]] @ w[group]
        return y if bias is None else y + bias[indices]

    return [
        sum_of_products(node.dtype, formula, [x, w.swapaxes(1, 2) if node.attrs["transB"] else w, *bias], x.shape[1])
    ]


def _sample(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(3, "those of input, weights and group_indices")
    x, transposed = sampling.shapes[0], sampling.attrs["transB"]
    w = sampling.shape(1, (3, 5, *x[-1:]) if transposed else (3, *x[-1:], 5))
    if len(x) != 2 or len(w) != 3:
        raise InputError(f"GroupedMatMul needs an input of rank 2 and weights of rank 3, not {x} and {w}.", "shape")
    indices = sampling.rng.integers(max(w[0], 1), size=sampling.shape(2, (x[0], 2)), dtype=INT64.numpy)
    bias = sampling.make((w[0], w[1 if transposed else 2]))
    return [sampling.make(x), sampling.make(w, [2 if transposed else 1]), indices, bias]


def _cuttable_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    """Cutting groups away would leave indices out of range."""
    return [[None if label == "g" else label for label in labels] for labels in _axis_labels(node)]


OP = declare(
    "GroupedMatMul",
    _lower,
    reference=_reference,
    sample=_sample,
    example_shape="8x4",
    axis_labels=_cuttable_labels,
    test_cases=["shape=9x6;3x6x5"],
)
