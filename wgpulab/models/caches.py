"""The host's copy of a key-value cache that grows on the GPU."""

import operator
from collections.abc import Sequence

import numpy as np

from ..core.dtypes import Array


def padded(x: Array, axis: int, length: int) -> Array:
    """Give a copy that zeros make so long."""
    shape = list(x.shape)
    shape[axis] = length
    longer = np.zeros(shape, x.dtype)
    longer[tuple(map(slice, x.shape))] = x
    return longer


def _bits(x: Array) -> Array:
    """View the vectors of a cache as the widest integers that divide them, which compare fastest."""
    return x.view(f"u{np.gcd(x.shape[-1] * x.itemsize, 8)}")


class Cache:
    """It tells whether a caller has handed back what the GPU still holds, and saves reading that back in every step.

    `array` holds each layer's keys and values as batch x heads x room x size, with zeros after `length` tokens.
    """

    def __init__(self, past: Sequence[Array], room: int, is_shared: bool) -> None:
        self.array, self.length = padded(np.stack(past), 3, room), past[0].shape[2]
        self._is_shared = is_shared
        self._given = self.array  # All that the caller last got are parts of this one array.
        self._parts: list[Array] = []

    def holds(self, past: Sequence[Array]) -> bool:
        is_returned = len(past) == len(self._parts) and all(map(operator.is_, past, self._parts))
        if is_returned and self._is_shared:
            return True
        stacked = self._given if is_returned else np.ascontiguousarray(np.stack(past))
        return np.array_equal(_bits(stacked), _bits(self.array[..., : self.length, :]))

    def append(self, new: Array, lengths: Sequence[int]) -> bool:
        """Put new tokens last in sequences of these lengths. Give False if older tokens lie beyond them."""
        tokens, before = new.shape[3], self.length
        self.length += tokens
        if self._is_shared and min(lengths) < self.length:  # The rows that change show in an earlier result.
            self.array = self.array.copy()
        for sequence, end in enumerate(lengths):
            self.array[:, sequence, :, end - tokens : end] = new[:, sequence]
        return not any(_bits(self.array[:, at, :, end:before]).any() for at, end in enumerate(lengths) if end < before)

    def present(self) -> list[Array]:
        filled = self.array[..., : self.length, :]
        self._given = filled if self._is_shared else filled.copy()
        self._given.flags.writeable = not self._is_shared
        self._parts = list(self._given)
        return self._parts
