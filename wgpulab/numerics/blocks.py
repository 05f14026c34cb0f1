"""Elementwise work on large arrays, a block at a time.

A chain of NumPy steps on a large array waits mostly for memory, since each step makes a new array. On a block, the
temporaries stay in the cache, and blocks can go to several cores.
"""

import contextvars
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

_BLOCK = 2**16
_FEWEST_BLOCKS = 8
_MOST_THREADS = 8  # More would only queue for the interpreter.
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def blockwise(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Split a function that treats each element alone, and gives an array or a tuple of them. No result changes."""

    @wraps(function)
    def split(*arguments: Any) -> Any:
        arrays = [x for x in arguments if isinstance(x, np.ndarray) and x.ndim]
        is_large = arrays and arrays[0].size >= _FEWEST_BLOCKS * _BLOCK
        if is_large and all(type(x) is np.ndarray and x.shape == arrays[0].shape for x in arrays):
            return _in_blocks(function, arguments, arrays[0].shape)
        return function(*arguments)  # type: ignore[call-arg]

    return split  # type: ignore[return-value]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """A fork has none of its parent's threads, and so gets its own."""
    return ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))


def _in_blocks(function: Callable[..., Any], arguments: tuple[Any, ...], shape: tuple[int, ...]) -> Any:
    flat = {at: x.reshape(-1) for at, x in enumerate(arguments) if isinstance(x, np.ndarray) and x.ndim}

    def block(start: int, stop: int) -> Any:
        return function(*(flat[at][start:stop] if at in flat else x for at, x in enumerate(arguments)))

    is_tuple = isinstance(first := block(0, 1), tuple)
    results = [np.empty(shape, x.dtype) for x in (first if is_tuple else [first])]

    def fill(start: int) -> None:
        pieces = block(start, start + _BLOCK)
        for result, piece in zip(results, pieces if is_tuple else [pieces], strict=True):
            result.reshape(-1)[start : start + _BLOCK] = piece

    # The context holds np.errstate.
    starts, pool = range(0, results[0].size, _BLOCK), _pool(os.getpid())
    for task in [pool.submit(contextvars.copy_context().run, fill, start) for start in starts]:
        task.result()
    return tuple(results) if is_tuple else results[0]
