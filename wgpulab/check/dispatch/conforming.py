"""The arithmetics of conforming GPUs. Each takes some of the freedoms in WGSL's section on floating-point accuracy."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...core import dtypes
from ...core.dtypes import DType
from ...numerics import verdicts
from ...numerics.accuracy import INHERITED, Accuracy, Driver, roundoff, ulp
from ...numerics.arithmetics import signs
from ...simulator.arithmetic import is_subnormal
from ...simulator.machine import Machine, Operation
from ...simulator.values import Data, each_leaf
from ...wgsl import syntax, types

_LN_2 = math.log(2)
# WGSL gives these the accuracy of a formula. `f` takes one step of it, and names the function as NumPy does.
_FORMULAS: dict[str, Callable[..., Data]] = {
    **{name: lambda f, x, name=name: f(name, x) for name in ("exp", "log", "sqrt", "sin", "cos", "tanh")},
    **{f"a{name}": lambda f, x, name=name: f(f"arc{name}", x) for name in ("sin", "cos", "tan")},
    "/": lambda f, x, y: f("divide", x, y),
    "%": lambda f, x, y: x - f("multiply", y, np.trunc(f("divide", x, y))),
    "atan2": lambda f, y, x: f("arctan2", y, x),
    "exp2": lambda f, x: f("exp", x * _LN_2),
    "log2": lambda f, x: f("log", x) / _LN_2,
    "pow": lambda f, x, y: f("exp", f("multiply", y, f("log", x))),
    "inverseSqrt": lambda f, x: f("reciprocal", np.sqrt(x)),
    "tan": lambda f, x: f("divide", f("sin", x), f("cos", x)),
    "sinh": lambda f, x: (f("exp", x) - f("exp", -x)) / 2,
    "cosh": lambda f, x: (f("exp", x) + f("exp", -x)) / 2,
    "asinh": lambda f, x: f("log", x + f("sqrt", x * x + 1)),
    "acosh": lambda f, x: f("log", x + f("sqrt", x * x - 1)),
    "atanh": lambda f, x: f("log", f("divide", 1 + x, 1 - x)) / 2,
}
# These take several steps. Each is given with the roundings that it may be off by.
_OF_TERMS = {"fma": 2, "dot": 8, "matrix product": 8, "length": 12, "normalize": 16, "degrees": 2, "radians": 2}
_OF_TERMS |= {f"subgroup{scan}{step}": 32 for scan in ("", "Inclusive", "Exclusive") for step in ("Add", "Mul")}
_OF_TERMS |= {"subgroupMatrixMultiply": 32, "subgroupMatrixMultiplyAccumulate": 32}
_OF_OPERANDS = {"mix": 1, "distance": 1, "smoothstep": 0, "cross": 2, "reflect": 3, "refract": 3, "determinant": 4}
_NORMALISED = re.compile(r"(un)?pack\w+norm")
_NARROWING = ("quantizeToF16", "pack2x16float")


def name_of(operation: Operation) -> str:
    """Give the built-in's name or the operator. A conversion has neither."""
    node = operation.node
    if isinstance(node, syntax.Call):
        return "" if operation.is_conversion else node.callee.text
    assert isinstance(node, syntax.Binary | syntax.Assignment)
    sides = (node.left, node.right) if isinstance(node, syntax.Binary) else (node.target, node.value)
    has_matrix = any(isinstance(each.type, types.Matrix) for each in sides)
    return "matrix product" if node.operator == "*" and has_matrix else node.operator


def _widened(operands: Sequence[Data]) -> list[Data]:
    return [x.astype(np.float64) if x.dtype.kind == "f" else x for x in operands]


def _float_dtype(operation: Operation) -> DType | None:
    return dtypes.of_numpy(operation.result.numpy) if operation.result and operation.result.is_float else None


def fusing(machine: Machine, operation: Operation, operands: Sequence[Data]) -> Data:
    """Leave each product unrounded until it is added, as a GPU with a fused multiply-add does."""
    dtype, name = _float_dtype(operation), name_of(operation)
    if dtype is None or name not in ("*", "+", "-"):
        narrow = np.float32 if dtype is None or operation.is_conversion else dtype.numpy
        return operation.compute(*(x.astype(narrow) if x.dtype == np.float64 else x for x in operands))
    if name == "*":
        a, b = (x.astype(dtype.numpy, copy=False) for x in operands)
        return np.asarray(operation.compute(a.astype(np.float64), b))
    return np.asarray(operation.compute(*operands).astype(dtype.numpy, copy=False))


def unfusing(machine: Machine, operation: Operation, operands: Sequence[Data]) -> Data:
    """Round the product inside `fma`, as a GPU without that instruction does."""
    return operands[0] * operands[1] + operands[2] if name_of(operation) == "fma" else operation.compute(*operands)


def flushing(machine: Machine, operation: Operation, operands: Sequence[Data]) -> Data:
    """Take every subnormal for zero, in f16 too."""

    def flushed(x: Data) -> Data:
        return np.where(is_subnormal(x), np.copysign(0, x), x) if x.dtype.kind == "f" else x

    if (name := name_of(operation)) in _NARROWING:
        operands = [np.where(np.abs(x) < np.finfo(np.float16).tiny, np.copysign(0, x), x) for x in operands]
    result = each_leaf(flushed, operation.compute(*map(flushed, operands)))
    return flushed(result.astype(np.float16)).astype(result.dtype) if name == "unpack2x16float" else result


@dataclass(frozen=True)
class Inexact:
    """Each step is off by `gain` times what WGSL allows: all up, all down, or with no `direction` at random."""

    seed: int
    gain: float
    direction: int = 0

    def _signs(self, x: Data, dtype: DType) -> Data:
        # In f16, a long sum whose roundings all went one way would have no digit left to check.
        return self.direction if self.direction and dtype.bits > 16 else signs(x, self.seed)

    def _rounded(self, exact: Data, dtype: DType) -> Data:
        """Take either neighbour of a value that the dtype does not hold."""
        nearest = exact.astype(dtype.numpy)
        moved = exact + self._signs(exact, dtype) * (self.gain / 2) * ulp(exact, dtype)
        return np.where(nearest == exact, nearest, moved.astype(dtype.numpy))

    def __call__(self, machine: Machine, operation: Operation, operands: Sequence[Data]) -> Data:
        dtype, name = _float_dtype(operation), name_of(operation)
        if name in _NARROWING:
            return operation.compute(self._rounded(_widened(operands)[0], dtypes.FLOAT16).astype(np.float32))
        if dtype is None and _NORMALISED.fullmatch(name):
            (x,) = operands
            return operation.compute(x + self._signs(x, dtypes.FLOAT32) * self.gain * ulp(x, dtypes.FLOAT32))
        if dtype is None:
            return operation.compute(*operands)
        wide = _widened(operands)
        exact = wide[0].astype(np.float64) if operation.is_conversion else operation.compute(*wide)
        if isinstance(exact, tuple):
            return operation.compute(*operands)
        if name in _FORMULAS:
            error = _error_of_formula(_FORMULAS[name], dtype, wide)
        elif name in _OF_TERMS or name in _OF_OPERANDS:
            error = _error_of_several_steps(name, operation, wide) * roundoff(dtype)
        elif _NORMALISED.fullmatch(name):
            error = 3 * ulp(exact, dtype)
        else:
            return self._rounded(exact, dtype)
        inexact = exact + self._signs(exact, dtype) * self.gain * error
        return np.where(np.isfinite(inexact), inexact, exact).astype(dtype.numpy)


def _error_of_formula(formula: Callable[..., Data], dtype: DType, operands: Sequence[Data]) -> Data:
    """Add up what the error of each step does to the result."""

    def with_error(inexact_step: int, sign: int) -> Data:
        steps = itertools.count()

        def step(function: str, *arguments: Data) -> Data:
            y = getattr(np, function)(*arguments)
            return y + sign * _error_of_step(function, dtype, arguments[0], y) if next(steps) == inexact_step else y

        return formula(step, *operands), next(steps)

    exact, count = with_error(-1, 0)
    return sum(np.fmax(*(np.abs(with_error(at, sign)[0] - exact) for sign in (1, -1))) for at in range(count))


def _error_of_step(function: str, dtype: DType, x: Data, y: Data) -> Data:
    poor = Accuracy(dtype, Driver.POOR_BUILT_INS)
    if function in ("sin", "cos"):  # A driver reduces a wide angle first, and is then as far off as within ±π.
        return poor.error(function, np.clip(x, -3, 3), y) + Accuracy(dtype).error(function, x, y)
    return ulp(y, dtype) if function == "multiply" else poor.error(function, x, y)


def _error_of_several_steps(name: str, operation: Operation, operands: Sequence[Data]) -> Data:
    """Give the error in roundings, from the size of the terms. Or else from the operands, and the degree in them."""
    sizes = [np.abs(x) for x in operands]
    if name in _OF_TERMS:
        return np.asarray(_OF_TERMS[name] * operation.compute(*sizes))
    largest = np.max(np.broadcast_arrays(*(x.reshape(len(x), -1).max(1, keepdims=True) for x in sizes)), 0)
    return np.asarray(16 * largest ** (operands[0].shape[-1] if name == "determinant" else _OF_OPERANDS[name]))


@dataclass(frozen=True)
class Indeterminate:
    """Gives `junk` wherever WGSL lets a step give anything, so that what depends on such a step shows."""

    freedom: str
    junk: float

    def __call__(self, machine: Machine, operation: Operation, operands: Sequence[Data]) -> Data:
        result, name = operation.compute(*operands), name_of(operation)
        if isinstance(result, tuple):
            return result
        if self.freedom == verdicts.WIDE_ANGLE:
            is_open: Data = name in ("sin", "cos", "tan") and np.abs(operands[0]) > np.pi
        else:
            is_open = _is_outside_domain(name, operands)
            for x in (each for each in (*operands, result) if each.dtype.kind == "f"):
                is_by_lane = x.shape[1:] == result.shape[1:]
                is_open = is_open | ~(np.isfinite(x) if is_by_lane else _in_all_lanes(np.isfinite(x), result))
        junk = ~result if result.dtype.kind != "f" else np.asarray(self.junk, result.dtype)
        return np.where(is_open, junk, result)


def _in_all_lanes(holds: Data, like: Data) -> Data:
    return np.asarray(holds.reshape(len(holds), -1).all(1).reshape(-1, *[1] * (like.ndim - 1)))


def _is_outside_domain(name: str, operands: Sequence[Data]) -> Data:
    """Find the arguments that have a finite answer, where WGSL's formula for it overflows or has none."""
    x, last = operands[0], operands[-1]
    match name:
        case "tanh":
            return np.isinf(np.exp(2 * np.abs(x)))
        case "sinh" | "cosh" | "asinh" | "acosh":
            return ~np.isfinite(INHERITED[name.replace("a", "arc")](x))
        case "pow":
            return x <= 0
        case "/" | "%":
            return np.abs(last) * np.finfo(last.dtype).tiny > 1
        case "atan2":
            return (x == 0) | (last == 0)
        case "clamp" | "smoothstep":
            return operands[1] > last if name == "clamp" else x >= operands[1]
        case "quantizeToF16" | "pack2x16float":
            return (np.abs(x) > np.finfo(np.float16).max).any(-1, keepdims=True)
    return False
