"""Follows a formula in plain NumPy step by step, so that another arithmetic can take the steps.

A formula asks an `Arithmetic` to load its inputs. A `Tracer` gives it arrays that hand each of NumPy's operations
back to the tracer. So one formula gives the answer, an honest kernel's error, and the result of a known fault.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.dtypes import Array
from . import bits

# These round nothing. So do all functions whose result is not a float.
_EXACT = {"absolute", "fabs", "negative", "positive", "sign", "copysign", "conjugate", "heaviside", "ldexp", "clip"}
_EXACT |= {"maximum", "minimum", "fmax", "fmin", "floor", "ceil", "rint", "trunc", "floor_divide"}
_CONTRACTIONS = (np.einsum, np.tensordot, np.dot, np.inner, np.vdot, np.convolve, np.correlate)
# These only move values, although NumPy gives their result as a plain array.
_MOVES = {"where", "select", "concatenate", "stack", "hstack", "vstack", "append", "pad", "tril", "triu", "diag"}
_MOVES |= {"broadcast_to", "copy", "sliding_window_view"}


class Arithmetic:
    """Computes in float64, or in long double for float64 inputs. This one gives the answer."""

    def load(self, x: Array) -> Any:
        """Give the formula one of its inputs."""
        return self.hold(bits.widen(x)) if dtypes.of(x).is_float else x

    def hold(self, value: Any) -> Any:
        """Give the formula a value that it has made itself, such as a position, so that steps on it are followed."""
        return value

    def zeros(self, shape: tuple[int, ...], dtype: dtypes.DType) -> Any:
        """Make an output that the formula fills piece by piece."""
        return self.hold(bits.widen(np.zeros(shape, dtype.numpy)))

    def off_by(self, exact: Any, roundings: Any) -> Any:
        """Say that a kernel has this value with an RMS error of so many roundings of the number 1."""
        return exact

    def note_sum(self, length: int, results: int) -> None:
        """Say that the formula adds up `results` sums of `length` terms."""

    def chained(self, length: int) -> "Arithmetic":
        """Say that the formula's products are pieces of sums that have this many terms in all."""
        return self

    def restarted(self) -> "Arithmetic":
        """Get ready to run the same formula on the next slab."""
        return self


REFERENCE = Arithmetic()


@dataclass(frozen=True)
class Formula:
    """The mathematics of one output."""

    run: Callable[[Arithmetic], Any]
    # An elementwise op's kernels all take these very steps. Any other formula may be rearranged.
    is_fixed: bool = False
    is_users: bool = False  # It has no hand-derived bound to say how much its sums may cancel.


@dataclass(eq=False)
class Tracer(Arithmetic):
    """Takes each step exactly, and notes what the formula is made of. Subclasses take the steps in other ways."""

    lengths: list[int] = field(default_factory=list, init=False)  # of its sums, in order
    fewest_sums: float = field(default=math.inf, init=False)  # that one step adds up
    functions: set[str] = field(default_factory=set, init=False)
    is_lost: bool = field(default=False, init=False)  # Some steps were taken out of its sight.
    chain: int = field(default=0, init=False)
    is_naive = False  # The formula leaves out its guards against overflow.

    def chained(self, length: int) -> "Tracer":
        self.chain = length
        return self

    def restarted(self) -> "Tracer":
        self.lengths.clear()
        return self

    def hold(self, value: Any) -> Any:
        if isinstance(value, tuple) and type(value) is tuple:
            return tuple(map(self.hold, value))
        if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in "fiubO":
            return value
        held = np.asarray(value).view(Traced)
        held.tracer = self
        return held

    def off_by(self, exact: Any, roundings: Any) -> Any:
        return self.hold(exact)

    def note_sum(self, length: int, results: int) -> None:
        self.lengths.append(length)
        self.fewest_sums = min(self.fewest_sums, results)

    def operand(self, value: Any) -> Any:
        """Take in an operand of a step."""
        if isinstance(value, Traced):
            return plain(value)
        if not isinstance(value, float | np.floating | np.ndarray) or np.asarray(value).dtype.kind != "f":
            return value
        if isinstance(value, np.ndarray | np.floating):
            # NumPy has computed it somewhere, unless it has as few digits as a mask or an input.
            some = np.asarray(value).flat[:: max(value.size // 64, 1)]
            self.is_lost |= not np.array_equal(some.astype(np.float32), some, equal_nan=True)
        return self.constant(value)

    def constant(self, value: Any) -> Any:
        return value

    def step(self, function: str, operands: Sequence[Any], result: Array, repeats: Any = 1) -> Array:
        """Take an elementwise step whose exact result is known. A product of many factors `repeats` its step."""
        return result

    def total(self, terms: Array) -> Array:
        """Add along the last axis."""
        return np.asarray(terms.sum(-1))

    def prefixes(self, terms: Array) -> Array:
        return np.cumsum(terms, -1)

    def contract(self, function: Callable[..., Array], operands: Sequence[Array], lengths: Any) -> Array:
        """Apply a function whose every result is a sum of `lengths` products of the operands."""
        return np.asarray(function(*operands))

    def matmul(self, a: Array, b: Array) -> Array:
        """Multiply matrices, or stacks of them."""
        return self.contract(np.matmul, (a, b), a.shape[-1])


class Traced(np.ndarray[Any, Any]):
    """An array that hands NumPy's operations on it to a Tracer."""

    tracer: Tracer

    def __array_finalize__(self, source: Any) -> None:
        self.tracer = getattr(source, "tracer", None)  # type: ignore[assignment]

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, self.tracer.operand(value))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = (), **options: Any) -> Any:
        tracer, options = self.tracer, {name: plain(value) for name, value in options.items()}
        operands = list(map(tracer.operand, inputs))
        if method == "at":
            return _scattered(tracer, ufunc, plain(inputs[0]), *operands[1:])
        if out and (options.get("where", True) is not True or len(out) > 1):
            tracer.is_lost = True
            return getattr(ufunc, method)(*operands, out=tuple(map(plain, out)), **options)
        kinds = {np.asarray(x).dtype.kind for x in operands}
        is_real = "f" in kinds and kinds <= set("fiub")
        if is_real and ufunc is np.matmul and method == "__call__":
            result = _matmul(tracer, *map(np.asarray, operands))
        elif is_real and ufunc is np.add and method in ("reduce", "accumulate") and "initial" not in options:
            result = _summed(tracer, method, np.where(options.get("where", True), operands[0], 0), options)
        else:
            result = _stepped(tracer, ufunc, method, operands, getattr(ufunc, method)(*operands, **options))
        if out:
            plain(out[0])[...] = result
        return tracer.hold(plain(out[0]) if out else result)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function is np.dot and all(0 < np.ndim(x) <= 2 for x in arguments):
            return np.matmul(*arguments)
        if function in _CONTRACTIONS:
            return self.tracer.hold(_contracted(self.tracer, function, arguments, options))
        result = super().__array_function__(function, types, arguments, options)
        is_plain = type(result) in (np.ndarray, np.float64) and result.dtype.kind in "fc"
        self.tracer.is_lost |= "linalg" in function.__module__ or (is_plain and function.__name__ not in _MOVES)
        return self.tracer.hold(result) if isinstance(result, np.ndarray | np.floating) else result

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return np.dot(self, other)


def plain(value: Any) -> Any:
    """Give the same values in an array whose steps are not followed."""
    return value.view(np.ndarray) if isinstance(value, Traced) else value


def arithmetic_of(value: Any) -> Arithmetic:
    return value.tracer if isinstance(value, Traced) else REFERENCE


def one_step(name: str) -> Callable[[Callable[[Array], Array]], Callable[[Array], Array]]:
    """Make a function that NumPy lacks count as one step, with the accuracy that its name stands for."""

    def decorate(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
        @wraps(function)
        def stepped(x: Array) -> Any:
            if not isinstance(x, Traced):
                return function(x)
            x.tracer.functions.add(name)
            return x.tracer.hold(x.tracer.step(name, [plain(x)], np.asarray(function(plain(x)))))

        return stepped

    return decorate


def _stepped(tracer: Tracer, ufunc: np.ufunc, method: str, operands: Sequence[Any], result: Any) -> Any:
    name = ufunc.__name__.removesuffix(" (vectorized)")
    if name != ufunc.__name__:  # np.vectorize works on objects.
        operands, result = [np.asarray(x, float) for x in operands], np.asarray(result, float)
    if not isinstance(result, np.ndarray | np.floating) or result.dtype.kind != "f" or name in _EXACT:
        return result
    tracer.functions.add(name)
    tracer.is_lost |= ufunc.signature is not None or method == "reduceat"
    if method == "__call__":
        return tracer.step(name, operands, np.asarray(result))
    length = np.size(operands[0]) // max(result.size, 1) if method == "reduce" else max(result.shape, default=1)
    if method != "outer":
        tracer.note_sum(length, result.size)
    return tracer.step("add" if name == "logaddexp" else name, [], np.asarray(result), length)


def _summed(tracer: Tracer, method: str, x: Array, options: dict[str, Any]) -> Array:
    axis = options.get("axis", 0)
    axes = tuple(range(x.ndim)) if axis is None else tuple(int(each) % x.ndim for each in np.ravel(axis))
    kept = [size for at, size in enumerate(x.shape) if at not in axes]
    terms = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(*kept, math.prod(x.shape[at] for at in axes))
    tracer.note_sum(terms.shape[-1], math.prod(kept))
    if method == "accumulate":
        return np.moveaxis(tracer.prefixes(terms), -1, axes[0])
    result = tracer.total(terms) if terms.size else np.zeros(kept, x.dtype)
    return np.expand_dims(result, axes) if options.get("keepdims") else result


def _matmul(tracer: Tracer, a: Array, b: Array) -> Array:
    if not (a.size and b.size):
        return np.asarray(a @ b)
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    tracer.note_sum(a.shape[-1], max(left.size * right.shape[-1], right.size * left.shape[-2]) // a.shape[-1])
    result = tracer.matmul(*(x if x.dtype.kind == "f" else x.astype(np.float64) for x in (left, right)))
    return result.squeeze(tuple(axis for axis, x in ((-2, a), (-1, b)) if x.ndim == 1))


def _contracted(tracer: Tracer, function: Callable[..., Any], arguments: Sequence[Any], options: Any) -> Array:
    places = [at for at, x in enumerate(arguments) if isinstance(x, np.ndarray)]

    def contract(*operands: Array) -> Array:
        given = dict(enumerate(arguments)) | dict(zip(places, operands, strict=True))
        return np.asarray(function(*given.values(), **options))

    return _linear(tracer, contract, [tracer.operand(arguments[at]) for at in places])


def _scattered(tracer: Tracer, ufunc: np.ufunc, target: Array, index: Any, *values: Any) -> None:
    def scatter(start: Array, *terms: Any) -> Array:
        ufunc.at(result := start.copy(), index, *terms)
        return result

    operands = [target, *map(np.asarray, values)]
    target[...] = _linear(tracer, scatter, operands) if ufunc is np.add else scatter(*operands)


def _linear(tracer: Tracer, function: Callable[..., Array], operands: Sequence[Array]) -> Array:
    if all(x.dtype.kind != "f" for x in operands):
        return function(*operands)
    lengths = function(*(np.ones(x.shape) for x in operands))
    tracer.note_sum(int(lengths.max(initial=0)), lengths.size)
    return tracer.contract(function, operands, lengths)
