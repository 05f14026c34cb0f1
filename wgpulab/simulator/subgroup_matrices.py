"""The built-ins of subgroup matrices. As on a GPU, each thread of a subgroup holds a share of a matrix's elements."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..core.errors import UnsupportedError
from ..wgsl import syntax, types
from ..wgsl.subgroup_matrices import transfer
from ..wgsl.types import SubgroupMatrix
from .machine import Access, Machine, Operation, OutOfBounds
from .references import Shared
from .values import Data, Lanes, Tree, chosen, collapsed, share_of

_WITH_A_SCALAR = {"ScalarAdd": np.add, "ScalarSubtract": np.subtract, "ScalarMultiply": np.multiply}


def builtin(node: syntax.Call) -> Callable[..., Tree]:
    """Give what a call does, given the machine and its arguments."""
    name = node.callee.text.removeprefix("subgroupMatrix")
    if name in _WITH_A_SCALAR:
        return partial(_with_a_scalar, node, _WITH_A_SCALAR[name])
    if name == "Store":
        return partial(_store, node)
    return partial(_load, node) if name == "Load" else partial(_multiply, node)


def filled(matrix: SubgroupMatrix, machine: Machine, value: Lanes) -> Lanes:
    value = Lanes(value.data.astype(matrix.item.numpy), value.taint, value.from_data)
    return value.moved(lambda x: x.repeat(share_of(matrix, machine.batch.subgroup_size), 1))


def _type_of(node: syntax.Expression | None) -> SubgroupMatrix:
    assert node and isinstance(node.type, SubgroupMatrix)
    return node.type


def _subgroups(machine: Machine, matrix: SubgroupMatrix) -> int:
    size, threads = machine.batch.subgroup_size, machine.batch.size
    if threads % size or matrix.values % size:
        raise UnsupportedError(f"A {matrix} in a workgroup of {threads} cannot be shared by subgroups of {size}.")
    return len(machine.batch.rows) // size


# The shares go to the lanes backwards, so that a shader which takes a lane's share for granted is not right by luck.
def _whole(machine: Machine, matrix: SubgroupMatrix, shares: Data) -> Data:
    count, every = _subgroups(machine, matrix), np.broadcast_to(shares, (len(machine.batch.rows), shares.shape[1]))
    return every.reshape(count, machine.batch.subgroup_size, -1)[:, ::-1].reshape(count, matrix.rows, matrix.columns)


def _shares(machine: Machine, whole: Data) -> Data:
    return whole.reshape(len(whole), machine.batch.subgroup_size, -1)[:, ::-1].reshape(len(machine.batch.rows), -1)


def _computed(machine: Machine, node: syntax.Call, compute: Callable[..., Data], *operands: Data) -> Data:
    if machine.arithmetic and (scalar := _type_of(node).item).is_float:
        return machine.arithmetic(machine, Operation(node, compute, scalar), operands)
    return compute(*operands)


def _with_a_scalar(node: syntax.Call, combine: np.ufunc, machine: Machine, matrix: Lanes, scalar: Lanes) -> Lanes:
    data = _computed(machine, node, lambda a, b: combine(a, b).astype(a.dtype), matrix.data, scalar.data)
    value = Lanes(data, matrix.taint, matrix.from_data or scalar.from_data)
    return value.also_tainted(scalar.taint, machine.watcher.join)


def _multiply(node: syntax.Call, machine: Machine, left: Lanes, right: Lanes, sums: Lanes | None = None) -> Lanes:
    (first, second), result = map(_type_of, node.arguments[:2]), _type_of(node)
    join, start = machine.watcher.join, sums or filled(result, machine, Lanes(np.zeros((1, 1))))

    def compute(a: Data, b: Data, c: Data) -> Data:
        dtype = np.result_type(a, b, c) if result.item.is_float else result.item.numpy
        wide = np.promote_types(dtype, np.float32) if result.item.is_float else dtype
        product = _whole(machine, first, a).astype(wide) @ _whole(machine, second, b).astype(wide)
        return (_shares(machine, product) + c).astype(dtype)

    value = Lanes(_computed(machine, node, compute, left.data, right.data, start.data), start.taint, True)
    if left.taint is None and right.taint is None:
        return value
    # A taint spoils only its own row or column of the product, so a tile may hang over the edge.
    rows, columns = _whole(machine, first, left.taints), _whole(machine, second, right.taints).swapaxes(1, 2)
    by_row, by_column = (collapsed(x.reshape(-1, x.shape[2]), join).reshape(x.shape[:2]) for x in (rows, columns))
    return value.also_tainted(_shares(machine, join(by_row[:, :, None], by_column[:, None, :])), join)


def _located(
    node: syntax.Call, matrix: SubgroupMatrix, machine: Machine, array: Shared, offset: Lanes, stride: Lanes
) -> tuple[Access, Data, Data]:
    """Give the access to each thread's share, which of its elements are out of bounds, and the taint of those."""
    parts, count = transfer(node), _subgroups(machine, matrix)
    assert isinstance(parts.pointer.type, types.Pointer) and isinstance(parts.pointer.type.target, types.Array)
    held = parts.pointer.type.target
    row, column = np.indices((matrix.rows, matrix.columns))
    major, minor = (column, row) if parts.is_column_major else (row, column)
    major, minor = (_shares(machine, np.broadcast_to(x, (count, *x.shape))) for x in (major, minor))
    first, step = (machine.steer(node, x, "an address").astype(np.int64)[:, None] for x in (offset, stride))
    places = (first + major * step) * held.item.stride + minor * matrix.item.size
    length, taint = held.count or array.length(), None
    outside = ((places < 0) | (places >= length * held.item.stride)) & machine.active.mask[:, None]
    if outside.any():
        index = places[machine.batch.rows, outside.argmax(1)] // held.item.stride
        found = OutOfBounds(node, parts.pointer, index, length, outside.any(1))
        taint = machine.watcher.out_of_bounds(machine, found, parts.value is not None)
    access = array.access(node, [matrix.item, np.where(outside, 0, places)], machine.active)
    return access, outside, None if taint is None else taint[:, None] * outside


def _load(node: syntax.Call, machine: Machine, array: Shared, offset: Lanes, *others: Lanes) -> Lanes:
    access, outside, taint = _located(node, _type_of(node), machine, array, offset, others[-1])
    value = array.read(machine, access)
    return chosen(outside, Lanes(np.zeros_like(value.data), taint), value) if outside.any() else value


def _store(node: syntax.Call, machine: Machine, array: Shared, offset: Lanes, value: Lanes, *others: Lanes) -> None:
    access, outside, _ = _located(node, _type_of(transfer(node).value), machine, array, offset, others[-1])
    if not outside.any():
        return array.write(machine, access, value)
    for at in range(outside.shape[1]):
        if inside := machine.active.split(outside[:, at])[1]:
            part = access._replace(addresses=access.addresses[:, [at]], active=inside)
            array.write(machine, part, value.moved(partial(np.take, indices=[at], axis=1)))
