"""Fits an op's inputs and answers to the types that a kernel's buffers declare."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array, DType
from ...core.errors import InputError, ProgramError
from ...numerics import bits, bounds
from ...numerics.bounds import Expected
from ...ops.spec.node import Node
from ...ops.spec.op import Op
from ...wgsl import packing
from .signature import Signature

# Their inputs and outputs differ in dtype whatever the kernel is like.
_CASTS = ("Cast", "CastLike")


def mixed_inputs(shader: Signature, op: Op) -> dict[int, DType]:
    """If the kernel mixes floats that ONNX wants alike, give the dtype of each such input by its position."""
    schema = op.history.select()
    if not op.is_in_onnx or op.key in _CASTS:
        return {}
    with suppress(ProgramError):  # The run says what is wrong.
        formals = [
            (name, schema.operand(at)) for at, name in enumerate(shader.buffers(writable=False)) if _takes(op, at)
        ]
        alike = {
            at: dtype
            for at, (name, formal) in enumerate(formals)
            if formal.dtypes == schema.principal.dtypes and (dtype := shader.declared_dtype(name)) and dtype.is_float
        }
        return alike if len({*alike.values(), *shader.float_dtypes(shader.buffers(writable=True)[:1])}) > 1 else {}
    return {}


def _takes(op: Op, position: int) -> bool:
    operands = op.history.select().operands
    return position < len(operands) or operands[-1].variadic


def widest(shader: Signature, op: Op) -> DType | None:
    """Give the dtype that the op computes in, if the kernel mixes floats. It holds the values of all the others."""
    if not (inputs := mixed_inputs(shader, op)):
        return None
    return max([*inputs.values(), *shader.float_dtypes(shader.buffers(writable=True)[:1])], key=lambda each: each.bits)


def as_held(shader: Signature, op: Op, node: Node) -> Node:
    """Round each input of a mixed kernel to its buffer's type, so that the reference sees what the kernel does."""
    if not node.dtype.is_float or not (wide := widest(shader, op)):
        return node
    narrow = mixed_inputs(shader, op)
    held = [bits.round_to(x, narrow[at]) if at in narrow else x for at, x in enumerate(node.inputs)]
    return node.with_inputs(
        [x.astype(wide.numpy) if each.dtype == node.dtype else x for x, each in zip(held, node.tensors, strict=True)]
    )


def op_output(shader: Signature, op: Op, position: int, inputs: Sequence[Array], expected: Expected) -> Expected:
    """Give an op's answer in the type of its buffer, if that is narrower or holds ONNX's indices in 32 bits."""
    value, declared = expected.value, _declared_output(shader, position)
    if value.dtype == np.int64 and inputs[0].itemsize < 8:
        return replace(expected, value=as_output(shader, position, inputs, value))
    is_float = declared and declared.is_float and dtypes.of(value).is_float
    if declared and is_float and declared.bits < dtypes.of(value).bits and mixed_inputs(shader, op):
        value = bits.round_to(value, declared)
        return replace(expected, value=value, accepts=bounds.tolerating(value).accepts if expected.formula else None)
    return expected


def _declared_output(shader: Signature, position: int) -> DType | None:
    return next(map(shader.declared_dtype, shader.buffers(writable=True)[position:]), None)


def as_output(shader: Signature, position: int, inputs: Sequence[Array], result: Array) -> Array:
    """Give a reference's result in the type that the output's buffer declares."""
    dtype, declared = dtypes.of(result), _declared_output(shader, position)
    if declared and declared.is_float:
        return bits.round_to(result, declared)
    floats = [each for each in map(dtypes.of, inputs) if each.is_float]
    own = next(iter(floats), dtypes.FLOAT32) if dtype.is_float else dtype
    if declared is None:
        return bits.round_to(result, own)
    name = shader.buffers(writable=True)[position]
    # Words that bring another dtype in, packed or in pairs, take the same dtype out.
    sides = zip(shader.buffers(writable=False), map(dtypes.of, inputs), strict=False)
    if own in [given for buffer, given in sides if shader.declared_dtype(buffer) != given]:
        return bits.round_to(result, own)
    if (
        dtype.bits == 64
        and not dtype.is_float
        and packing.holds_pairs(shader.type_of(name))
        and inputs[0].itemsize == 8
    ):
        return result
    with np.errstate(invalid="ignore"):
        numbers = bits.widen(result) if dtype.is_float else result
        fitted = numbers.astype(declared.numpy)
    if (misfits := np.argwhere(np.atleast_1d(fitted != numbers))).size:
        raise InputError(
            f"The answer is {np.atleast_1d(result)[*misfits[0]]} at {misfits[0].tolist()}, which does not fit the "
            f"{declared} of {name}. If the kernel should wrap or truncate, say so with .astype(np.{declared}); for "
            f"packed or raw bits, use .view(np.{declared}).",
            "inputs",
        )
    return fitted
