"""Runs a formula that is written in plain NumPy as a kernel would compute it: honestly, or with a known fault.

The formula gets wide arrays that hand each of NumPy's operations on them to an `Arithmetic`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.dtypes import Array, DType
from . import bits
from .accuracy import Accuracy, roundoff, ulp

_EXACT = {"absolute", "fabs", "negative", "positive", "sign", "copysign", "conjugate", "heaviside", "ldexp", "clip"}
_EXACT |= {"maximum", "minimum", "fmax", "fmin", "floor", "ceil", "rint", "trunc", "fmod", "remainder", "floor_divide"}
_ROUNDED = frozenset(("add", "subtract", "multiply", "square", "divide", "reciprocal", "sqrt"))
_CONTRACTIONS = (np.einsum, np.tensordot, np.dot, np.inner, np.vdot, np.convolve, np.correlate)
_RMS_ROUNDING = 0.43  # of a rounding to nearest, in units of the roundoff
_MOST_SAMPLED_TERMS = 2**21  # of a matrix product, that are really added one by one


@dataclass(eq=False)
class Arithmetic:
    """Exact. It notes the length of each sum that it meets, and the fewest results that a long one has."""

    lengths: list[int] = field(default_factory=list, init=False)
    fewest_sums: float = field(default=math.inf, init=False)
    chain: int = field(default=0, init=False)  # a kernel's terms, where the formula adds them in several products

    def restarted(self) -> "Arithmetic":
        """For the same formula on the next slab."""
        self.lengths.clear()
        return self

    def load(self, x: Array) -> Array:
        """An input for a formula."""
        return self.hold(bits.widen(x)) if dtypes.of(x).is_float else x

    def hold(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray | np.floating) or value.dtype.kind != "f":
            return value
        held = np.asarray(value).view(Stepwise)
        held.arithmetic = self
        return held

    def note(self, length: int, results: int) -> None:
        self.lengths.append(length)
        self.fewest_sums = min(self.fewest_sums, results)

    def step(self, function: str, operands: Sequence[Any], result: Array) -> Array:
        return result

    def unseen(self, exact: Array, change: Callable[[np.random.Generator], Array], length: int) -> Array:
        """For a formula whose steps cannot be followed: a rounding's `change` to it, and its longest possible sum."""
        return exact

    def off_by(self, exact: Array, size: Array) -> Array:
        """For a step whose honest error has a known size."""
        return exact

    def total(self, terms: Array) -> Array:
        """Along the last axis."""
        return np.asarray(terms.sum(-1))

    def prefixes(self, terms: Array) -> Array:
        return np.cumsum(terms, -1)

    def contract(self, function: Callable[..., Array], operands: Sequence[Array], length: int) -> Array:
        return np.asarray(function(*operands))

    def matmul(self, a: Array, b: Array) -> Array:
        """Of matrices, or stacks of them."""
        return self.contract(np.matmul, (a, b), a.shape[-1])


class Stepwise(np.ndarray[Any, Any]):
    arithmetic: Arithmetic

    def __array_finalize__(self, source: Any) -> None:
        self.arithmetic = getattr(source, "arithmetic", None)  # type: ignore[assignment]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = (), **options: Any) -> Any:
        operands, arithmetic = list(map(_plain, inputs)), self.arithmetic
        options = {name: _plain(value) for name, value in options.items()}
        is_real = all(np.asarray(x).dtype.kind in "fiub" for x in operands) and self.dtype.kind == "f"
        if options.get("where", True) is not True and out:
            getattr(ufunc, method)(*operands, out=tuple(map(_plain, out)), **options)
            return out[0]
        if is_real and ufunc is np.matmul and method == "__call__":
            result = _matmul(arithmetic, *map(np.asarray, operands))
        elif is_real and ufunc is np.add and method in ("reduce", "accumulate") and "initial" not in options:
            result = _summed(arithmetic, method, np.where(options.get("where", True), operands[0], 0), options)
        else:
            result = getattr(ufunc, method)(*operands, **options)
            if self.dtype == object:  # from np.vectorize
                operands, result = [np.asarray(x, float) for x in operands], np.asarray(result, float)
            name = ufunc.__name__.removesuffix(" (vectorized)")
            if isinstance(result, np.ndarray | np.floating) and result.dtype.kind == "f" and name not in _EXACT:
                result = arithmetic.step(name, operands if method == "__call__" else [result], np.asarray(result))
        if out:
            _plain(out[0])[...] = result
        return arithmetic.hold(_plain(out[0]) if out else result)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function is np.dot and all(0 < np.ndim(x) <= 2 for x in arguments):
            return np.matmul(*arguments)
        if function not in _CONTRACTIONS:
            return self.arithmetic.hold(super().__array_function__(function, types, arguments, options))
        places = [at for at, x in enumerate(arguments) if isinstance(x, np.ndarray)]

        def contract(*operands: Array) -> Array:
            given = dict(enumerate(arguments)) | dict(zip(places, operands, strict=True))
            return np.asarray(function(*given.values(), **options))

        operands = [_plain(arguments[at]) for at in places]
        ones = contract(*(np.ones(x.shape) for x in operands))
        self.arithmetic.note(length := int(ones.max(initial=0)), ones.size)
        return self.arithmetic.hold(self.arithmetic.contract(contract, operands, length))

    def dot(self, other: Any) -> Any:  # type: ignore[override]
        return np.dot(self, other)


def _plain(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, Stepwise) else value


def _summed(arithmetic: Arithmetic, method: str, x: Array, options: dict[str, Any]) -> Array:
    axis = options.get("axis", 0)
    axes = tuple(range(x.ndim)) if axis is None else tuple(int(each) % x.ndim for each in np.ravel(axis))
    kept = [size for at, size in enumerate(x.shape) if at not in axes]
    terms = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(*kept, math.prod(x.shape[at] for at in axes))
    arithmetic.note(terms.shape[-1], math.prod(kept))
    if method == "accumulate":
        return np.moveaxis(arithmetic.prefixes(terms), -1, axes[0])
    result = arithmetic.total(terms) if terms.size else np.zeros(kept, x.dtype)
    return np.expand_dims(result, axes) if options.get("keepdims") else result


def _matmul(arithmetic: Arithmetic, a: Array, b: Array) -> Array:
    if not (a.size and b.size):
        return np.asarray(a @ b)
    left, right = a[None] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b
    arithmetic.note(a.shape[-1], max(left.size * right.shape[-1], right.size * left.shape[-2]) // a.shape[-1])
    result = arithmetic.matmul(left, right)
    return result.squeeze(tuple(axis for axis, x in ((-2, a), (-1, b)) if x.ndim == 1))


def _sampled_terms(a: Array, b: Array) -> tuple[Any, Array]:
    """Some evenly spread elements of a @ b, as an index, and the terms of each."""
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, a.shape[-2], b.shape[-1])
    count = min(math.prod(shape), max(_MOST_SAMPLED_TERMS // a.shape[-1], 16))
    index = np.unravel_index(np.linspace(0, math.prod(shape) - 1, count).round().astype(int), shape)
    rows, columns = (np.broadcast_to(x, (*batch, *x.shape[-2:])) for x in (a, b.swapaxes(-1, -2)))
    return index, rows[index[:-1]] * columns[(*index[:-2], index[-1])]


def _one_by_one(terms: Array, dtype: DType) -> Array:
    return np.cumsum(terms.astype(dtype.numpy), -1, dtype.numpy).astype(terms.dtype)


@dataclass(eq=False)
class Honest(Arithmetic):
    """Each step errs at random by as much as a rounding does, and each sum by as much as adding one by one does.

    A sum's error has its expected size, or its real one if that is larger, so that luck cannot make it small.
    """

    accuracy: Accuracy
    seed: int = 0
    accumulator: DType | None = None  # if not the type that kernels compute in

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    @property
    def _adds_in(self) -> DType:
        return self.accumulator or self.accuracy.dtype.arithmetic

    def step(self, function: str, operands: Sequence[Any], result: Array) -> Array:
        dtype = self.accuracy.dtype
        if function in _ROUNDED or (function == "power" and np.all(np.asarray(operands[1]) == 2)):
            size = np.abs(result) * (bits.round_to(result, dtype) != result)
            for constant in (np.asarray(x, np.float64) for x in operands if np.ndim(x) == 0):
                if bits.round_to(constant, dtype) != constant:  # the shader holds it rounded
                    size = np.hypot(size, constant if function in ("add", "subtract") else result)
            size = size * (_RMS_ROUNDING * roundoff(dtype))
        else:
            size = self.accuracy.error(function, np.asarray(operands[0], result.dtype), result) / 3
        return _moved(result, size * self.rng.standard_normal(result.shape, np.float32))

    def unseen(self, exact: Array, change: Callable[[np.random.Generator], Array], length: int) -> Array:
        growth = math.sqrt(length) / 4 * roundoff(self._adds_in) / roundoff(self.accuracy.dtype)
        return _moved(exact, change(self.rng) * max(growth, 0.5) * self.rng.choice([-1, 1], exact.shape))

    def off_by(self, exact: Array, size: Array) -> Array:
        return self.step("add", (), _moved(exact, size * self.rng.choice([-1, 1], exact.shape)))

    def total(self, terms: Array) -> Array:
        exact, partial_sums = super().total(terms), _one_by_one(terms, self._adds_in)
        usual = np.sqrt(np.square(partial_sums[..., 1:]).sum(-1)) * (_RMS_ROUNDING * roundoff(self._adds_in))
        return self.off_by(exact, np.maximum(usual, np.abs(partial_sums[..., -1] - exact)))

    def prefixes(self, terms: Array) -> Array:
        exact = super().prefixes(terms)
        usual = np.sqrt(np.cumsum(np.square(exact), -1)) * (_RMS_ROUNDING * roundoff(self._adds_in))
        return self.off_by(exact, np.maximum(usual, np.abs(_one_by_one(terms, self._adds_in) - exact)))

    def _usual(self, function: Callable[..., Array], operands: Sequence[Array], length: int) -> tuple[Array, Array]:
        """The sums, and their errors if the terms come in no special order."""
        exact, squares = np.asarray(function(*operands)), function(*map(np.square, operands))
        adding = np.sqrt((max(length, self.chain) - 1) * (squares / 2 + np.square(exact) / 3)) * roundoff(self._adds_in)
        return exact, _RMS_ROUNDING * np.hypot(adding, np.sqrt(squares) * roundoff(self.accuracy.dtype) * (length > 1))

    def contract(self, function: Callable[..., Array], operands: Sequence[Array], length: int) -> Array:
        exact, usual = self._usual(function, operands, max(length, 1))
        if all(map(has_few_values, operands)):
            usual = np.maximum(usual, np.abs(exact) * (roundoff(self._adds_in) * (length - 1) / 8))
        return self.off_by(exact, usual)

    def matmul(self, a: Array, b: Array) -> Array:
        exact, usual = self._usual(np.matmul, (a, b), a.shape[-1])
        index, terms = _sampled_terms(a, b)
        # Equal or sorted terms make the roundings add up.
        ratios = np.square((_one_by_one(terms, self._adds_in)[..., -1] - exact[index]) / usual[index])
        ratios = ratios[np.isfinite(ratios)]
        return self.off_by(exact, usual * np.sqrt(max(ratios.mean(), 1) if ratios.size else 1))


def has_few_values(x: Array) -> bool:
    """Then a long sum's roundings repeat, and add up instead of cancelling."""
    return np.unique(x.flat[:4096]).size <= min(16, x.size // 4)


def _moved(values: Array, by: Array) -> Array:
    return np.asarray(values + np.where(np.isfinite(by), by, 0))


@dataclass(eq=False)
class Narrowing(Arithmetic):
    """Both operands of every matrix product are narrowed, as tensor cores narrow them."""

    narrow: Callable[[Array], Array]

    def contract(self, function: Callable[..., Array], operands: Sequence[Array], length: int) -> Array:
        return super().contract(function, list(map(self.narrow, operands)), length)


@dataclass(eq=False)
class Reweighted(Arithmetic):
    """The terms of some sums are multiplied by weights, so that some are left out or all count for more."""

    weights: Callable[[int], Array]  # for a sum of this length
    only: int | None = None  # which of the formula's sums, if not all

    def _weighed(self, terms: Array) -> Array:
        applies = self.only in (None, len(self.lengths) - 1)
        return terms * self.weights(terms.shape[-1]) if applies else terms

    def total(self, terms: Array) -> Array:
        return super().total(self._weighed(terms))

    def prefixes(self, terms: Array) -> Array:
        return super().prefixes(self._weighed(terms))

    def matmul(self, a: Array, b: Array) -> Array:
        return super().matmul(self._weighed(a), b)


@dataclass(eq=False)
class Accumulating(Arithmetic):
    """Sums come from a function for their running totals. A large matrix product is sampled, and NaN elsewhere."""

    running: Callable[[Array], Array]

    @classmethod
    def in_dtype(cls, dtype: DType) -> "Accumulating":
        return cls(partial(_one_by_one, dtype=dtype))

    @classmethod
    def toward_zero(cls, dtype: DType) -> "Accumulating":
        def running(terms: Array) -> Array:
            exact = np.cumsum(terms, -1)
            return np.asarray(exact - np.cumsum(np.sign(exact) * ulp(exact, dtype), -1) / 2)

        return cls(running)

    def total(self, terms: Array) -> Array:
        return np.asarray(self.running(terms)[..., -1])

    def prefixes(self, terms: Array) -> Array:
        return self.running(terms)

    def matmul(self, a: Array, b: Array) -> Array:
        index, terms = _sampled_terms(a, b)
        result = np.full((*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]), np.nan)
        result[index] = self.total(terms)
        return result
