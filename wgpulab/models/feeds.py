"""A graph's inputs: checking those that are given, and making up the others."""

import os
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import onnx

from ..core import dtypes, shapes
from ..core.dtypes import Array
from ..core.errors import InputError, brief, unknown
from ..numerics import bits
from ..ops.spec.attributes import Attribute
from ..program.tensor import Resident
from . import decoder_feeds
from .graph import Graph
from .protos import to_array

_FIRST_SIZE, _OTHER_SIZE = 1, 16  # for axes that the model leaves open; the first is usually the batch
_MOST_GENERATED_ID = 1000
_FACTORS = ("speed", "scales", "temperature")  # which make no sense below 0, and near it a speech model talks for hours
_PLAIN_DTYPES = {int(onnx.helper.np_dtype_to_tensor_dtype(x)): x for x in map(np.dtype, ("f2", "f4", "i4", "i8"))}
_PLAIN_INPUTS: WeakKeyDictionary[Graph, Mapping[str, Callable[[Any], bool]]] = WeakKeyDictionary()


def by_name(graph: Graph, given: Any) -> dict[str, Any]:
    """`given` maps names to arrays, or lists the arrays in the graph's order."""
    if not isinstance(given, Mapping):
        listed = list(given) if isinstance(given, list | tuple) else ([given] if given is not None else [])
        if len(listed) != len(graph.input_names):
            raise InputError(f"The model takes inputs {graph.input_names}, but got a list of {len(listed)}.", "inputs")
        given = dict(zip(graph.input_names, listed, strict=True))
    if not set(graph.input_names) <= given.keys() <= graph.inputs.keys():
        raise InputError(f"The model takes inputs {graph.input_names}, but got {brief(list(given), 200)}.", "inputs")
    # Reading a declaration takes long beside a decoder's step, which has dozens of inputs.
    if (plain := _PLAIN_INPUTS.get(graph)) is None:
        plain = _PLAIN_INPUTS[graph] = {name: _plain(each) for name, each in graph.inputs.items()}
    return {name: x if plain[name](x) else _checked(graph.inputs[name], x) for name, x in given.items()}


def _plain(declared: onnx.ValueInfoProto) -> Callable[[Any], bool]:
    """Make a quick test for an array that is just as declared."""
    dtype, sizes = _PLAIN_DTYPES.get(declared.type.tensor_type.elem_type), declared_sizes(declared)
    return lambda x: dtype is not None and type(x) is np.ndarray and x.dtype == dtype and fits(x.shape, sizes)


def _checked(declared: onnx.ValueInfoProto, value: Any) -> Any:
    name, element_type = f"Input {declared.name!r}", declared.type.tensor_type.elem_type
    if value is None or isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be an array, not {brief(value)}. wl.load reads one from a file.", "inputs")
    value = to_array(value) if isinstance(value, onnx.TensorProto) else value
    if declared.type.HasField("sequence_type") or element_type == onnx.TensorProto.STRING:
        # Only other runtimes' nodes read these.
        return np.array(value, object) if element_type else [np.asarray(each) for each in value]
    array = value if isinstance(value, Resident) else dtypes.as_array(value, name)
    if element_type not in (onnx.TensorProto.UNDEFINED, onnx.helper.np_dtype_to_tensor_dtype(array.dtype)):
        wanted = onnx.helper.tensor_dtype_to_np_dtype(element_type).name
        raise InputError(f"{name} is {array.dtype.name}, but the model declares {wanted}.", "dtype")
    if not fits(array.shape, sizes := declared_sizes(declared)):
        raise InputError(f"{name} has shape {array.shape}, but the model declares {list(sizes or ())}.", "shape")
    return array


@lru_cache(maxsize=64)
def fits(shape: shapes.Shape, sizes: tuple[int | str, ...] | None) -> bool:
    if sizes is None:
        return True
    return len(sizes) == len(shape) and all(isinstance(a, str) or a == b for a, b in zip(sizes, shape, strict=True))


def declared_sizes(declared: onnx.ValueInfoProto) -> tuple[int | str, ...] | None:
    if not declared.type.tensor_type.HasField("shape"):
        return None
    return tuple(x.dim_value if x.dim_value > 0 else x.dim_param or "?" for x in declared.type.tensor_type.shape.dim)


def generated(graph: Graph, sizes: Mapping[str, Any], seed: int) -> dict[str, Array]:
    """Seeded inputs. `sizes` gives the length of each named axis."""
    declared = {name: declared_sizes(graph.inputs[name]) for name in graph.input_names}
    axes = {size: at for each in declared.values() for at, size in enumerate(each or ()) if isinstance(size, str)}
    for name in sizes.keys() - axes.keys():
        raise unknown("axis", name, axes, "sizes")
    lengths = {axis: _OTHER_SIZE if at else _FIRST_SIZE for axis, at in axes.items() if axis != "?"} | {
        axis: Attribute(f"The length of {axis}", "INT", None, False, "").coerce(length)
        for axis, length in sizes.items()
    }
    lengths |= decoder_feeds.lengths(graph, declared, lengths, sizes)
    rng, feeds = np.random.default_rng(seed), {}
    for name, own in declared.items():
        element_type = graph.inputs[name].type.tensor_type.elem_type
        if own is None or element_type in (onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING):
            raise InputError(f"{name!r} is not declared as numbers of a known shape. Give it feeds.", "feeds")
        shape = shapes.parse(
            [
                size if isinstance(size, int) else lengths.get(size, _OTHER_SIZE if at else _FIRST_SIZE)
                for at, size in enumerate(own)
            ]
        )
        dtype = dtypes.parse(onnx.helper.tensor_dtype_to_np_dtype(element_type))
        shapes.check_size(shape, dtype.size)
        if (agreeing := decoder_feeds.value(name, shape, lengths)) is not None:
            feeds[name] = agreeing.astype(dtype.numpy)
        elif dtype.is_float and name.lower() in _FACTORS:
            feeds[name] = np.ones(shape, dtype.numpy)
        elif dtype.is_float:
            feeds[name] = bits.round_to(rng.standard_normal(shape), dtype)
        elif "mask" in name.lower():
            feeds[name] = np.ones(shape, dtype.numpy)
        elif name.lower().endswith("lengths") and (rows := [x.shape[1] for x in feeds.values() if x.ndim > 1]):
            feeds[name] = np.full(shape, rows[0], dtype.numpy)
        else:
            feeds[name] = np.asarray(rng.integers(_id_count(graph, name, dtype), size=shape), dtype.numpy)
    return feeds


def _id_count(graph: Graph, name: str, dtype: dtypes.DType) -> int:
    """Integers stay inside the tables that they index. Of the others, bytes are pixels, and the rest 0 or 1."""
    lengths = []
    for step in graph.steps:
        if (
            not (step.bodies or step.refusal)
            and (axis_of := step.declaration.table_axis)
            and step.inputs[1:2] == (name,)
            and (table := next(filter(graph.is_constant, step.inputs[::2]), None))  # or its scales
        ):
            lengths += graph.value(table, {}).shape[axis_of(step.attrs) :][:1]
        elif step.op == "com.microsoft.EmbedLayerNormalization" and step.inputs[0] == name:
            lengths += graph.value(step.inputs[2], {}).shape[:1] if graph.is_constant(step.inputs[2]) else ()
    return (
        max(min(*lengths, _MOST_GENERATED_ID), 1)
        if lengths
        else 128
        if dtype.value_bits == 8 and dtype.kind != "bool"
        else 2
    )
