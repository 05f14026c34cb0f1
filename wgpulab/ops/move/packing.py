"""Pack and Unpack: small codes as the digits of groups, and the groups' bits end to end in words."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core import dtypes, shapes
from ...core.dtypes import UINT8, UINT32, Array, DType
from ...core.errors import InputError
from ...core.shapes import Shape, ceil_div
from ...numerics.bounds import Expected
from ...program import Binding, Dispatch, Tensor, atomic, read, u32
from ..common.indices import bad_index, out_of_range
from ..common.moving import Items
from ..common.steps import Recipe, Steps
from ..spec import slabs
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Example, Sampling
from .kernels import KERNELS, replaced


@dataclass(frozen=True)
class _Format:
    radix: int
    group_size: int
    word: DType
    axis: int

    @classmethod
    def of(cls, attrs: Mapping[str, Any], word: DType, shape: Shape) -> "_Format":
        bits, radix, group_size = attrs["bits"], attrs["radix"], attrs["group_size"]
        if (radix is None) != (group_size is None) or (bits is None) == (radix is None):
            raise InputError("Give either bits, or both radix and group_size.", "bits")
        if bits is not None:
            if not 1 <= bits <= 8:
                raise InputError(f"bits must be from 1 to 8, not {bits}.", "bits")
            radix, group_size = 2**bits, 1
        if not 2 <= radix <= 256:
            raise InputError(f"radix must be from 2 to 256, not {radix}.", "radix")
        if not 1 <= group_size < 63 or radix**group_size >= 2**63:
            raise InputError(f"group_size must be 1 or more and keep {radix}^{group_size} below 2^63.", "group_size")
        return cls(radix, group_size, word, shapes.normalize_axis(attrs["axis"], len(shape)))

    @property
    def width(self) -> int:
        """The bits of one group."""
        return int(self.radix**self.group_size - 1).bit_length()

    @property
    def place_values(self) -> Array:
        return self.radix ** np.arange(self.group_size, dtype=np.int64)

    def words_for(self, codes: int) -> int:
        return ceil_div(ceil_div(codes, self.group_size) * self.width, self.word.bits)

    def describe(self, where: Sequence[int]) -> str:
        return f"a code of radix {self.radix}"

    def dispatch(self, steps: Steps, source: str, x: Tensor, y: Tensor, **others: Binding) -> Dispatch:
        sizes = {"length": x.shape[self.axis], "inner": math.prod(x.shape[self.axis + 1 :]), "width": self.width}
        sizes |= {"radix": self.radix, "group_size": self.group_size}
        return Items(y.dtype, naive=steps.naive).dispatch(
            f"move/sources/{source}.wgsl",
            y,
            math.prod(y.shape[self.axis :]),
            {"x": read(x.reshaped((x.size,))), **others},
            {name: u32(size) for name, size in sizes.items()},
            word_bits=self.word.bits,
        )

    def pack(self, codes: Array) -> Array:
        groups = _in_rows_of(self.group_size, np.moveaxis(codes, self.axis, -1)).astype(np.int64) @ self.place_values
        words = _regrouped(groups, self.width, self.word.bits)
        return np.ascontiguousarray(np.moveaxis(words, -1, self.axis), self.word.numpy)

    def unpack(self, words: Array, count: int) -> Array:
        groups = _regrouped(np.moveaxis(words, self.axis, -1), self.word.bits, self.width)
        codes = _end_to_end(groups[..., None] // self.place_values % self.radix)[..., :count]
        return np.ascontiguousarray(np.moveaxis(codes, -1, self.axis), np.uint8)


def _in_rows_of(length: int, values: Array) -> Array:
    """The last axis cut into rows, the last of them filled with zeros."""
    *outer, size = values.shape
    return np.pad(values, [*[(0, 0)] * len(outer), (0, -size % length)]).reshape(*outer, ceil_div(size, length), length)


def _end_to_end(rows: Array) -> Array:
    return rows.reshape(*rows.shape[:-2], rows.shape[-2] * rows.shape[-1])


def _regrouped(numbers: Array, old_bits: int, new_bits: int) -> Array:
    """The stream of bits along the last axis, lowest first, cut into numbers of another width."""
    stream = np.stack([(numbers >> bit & 1).astype(np.uint8) for bit in range(old_bits)], -1)
    rows = _in_rows_of(new_bits, _end_to_end(stream))
    return np.asarray(sum(rows[..., bit].astype(np.int64) << bit for bit in range(new_bits)))


def _pack_format(attrs: Mapping[str, Any], shape: Shape) -> _Format:
    if str(attrs["output_type"]) not in (UINT8.name, UINT32.name):
        raise InputError(f"output_type must be uint8 or uint32, not {attrs['output_type']}.", "output_type")
    return _Format.of(attrs, dtypes.parse(str(attrs["output_type"])), shape)


def _lower_pack(node: Node) -> Recipe:
    x = node.tensors[0]
    form = _pack_format(node.attrs, x.shape)
    y = Tensor(form.word, replaced(x.shape, form.axis, form.words_for(x.shape[form.axis])))

    def recipe(steps: Steps) -> Sequence[Tensor]:
        steps.faults.append(fault := bad_index("X", x, form.describe))
        steps.add(form.dispatch(steps, "packed", x, y, bad_code=atomic(fault.flag)))
        return [y]

    return recipe


def _pack(node: Node) -> Sequence[Expected]:
    form = _pack_format(node.attrs, node.inputs[0].shape)
    if len(bad := np.flatnonzero(node.inputs[0] > form.radix - 1)):
        raise out_of_range("X", node.tensors[0], int(bad[0]), form.describe)
    return [Expected(form.pack(node.inputs[0]), has_freedoms=False)]


def _unpacked_shape(attrs: Mapping[str, Any], form: _Format, shape: Shape) -> Shape:
    if attrs["count"] < 0:
        raise InputError(f"count must be 0 or more, not {attrs['count']}.", "count")
    return replaced(shape, form.axis, attrs["count"])


def _lower_unpack(node: Node) -> Recipe:
    x, count = node.tensors[0], node.attrs["count"]
    form = _Format.of(node.attrs, x.dtype, x.shape)
    y = Tensor(UINT8, _unpacked_shape(node.attrs, form, x.shape))
    if (needed := form.words_for(count)) != x.shape[form.axis]:
        raise InputError(f"{count} codes take {needed} words, but X has {x.shape[form.axis]} along axis.", "count")

    def recipe(steps: Steps) -> Sequence[Tensor]:
        steps.add(form.dispatch(steps, "unpacked", x, y))
        return [y]

    return recipe


def _unpack(node: Node) -> Sequence[Expected]:
    form = _Format.of(node.attrs, node.dtype, node.inputs[0].shape)
    return [Expected(form.unpack(node.inputs[0], node.attrs["count"]), has_freedoms=False)]


def _split_axes(node: Node) -> list[slabs.SplitAxis]:
    return slabs.across(node, [shapes.normalize_axis(node.attrs["axis"], len(node.tensors[0].shape))])


def _codes(sampling: Sampling, form: _Format, shape: Shape) -> Array:
    sampling.allow_shapes(1, "one, that of the codes")
    return (sampling.make(shape, [form.axis], UINT8).astype(np.uint16) % form.radix).astype(np.uint8)


def _sample_pack(sampling: Sampling) -> Sequence[Array]:
    return [_codes(sampling, _pack_format(sampling.attrs, sampling.shapes[0]), sampling.shapes[0])]


def _sample_unpack(sampling: Sampling) -> Sequence[Array]:
    form = _Format.of(sampling.attrs, sampling.dtype, sampling.shapes[0])
    return [form.pack(_codes(sampling, form, _unpacked_shape(sampling.attrs, form, sampling.shapes[0])))]


def _example(example: Example) -> Mapping[str, Any]:
    count = {"count": math.prod(example.shapes[0][-1:])}
    return count if {"radix", "group_size"} & set(example.given) else {"bits": 3, **count}


OPS = [
    Op(
        name,
        KERNELS,
        lower,
        reference,
        sample,
        "exact",
        "There are no floats.",
        "8x11",
        _example,
        split_axes=_split_axes,
        host_inputs=host_inputs,
    )
    for name, lower, reference, sample, host_inputs in (
        ("Pack", _lower_pack, _pack, _sample_pack, {}),
        ("Unpack", _lower_unpack, _unpack, _sample_unpack, {"count": "INT"}),
    )
]
