"""The host's copy of a key-value cache that grows on the GPU."""

from collections.abc import Mapping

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
    return x.view(f"u{x.itemsize}")


class Cache:
    """Each array is batch x heads x capacity x size, as on the GPU, and holds zeros after its first `length` tokens.

    It tells whether a caller has handed back what the GPU still holds, and it saves reading that back in every step.
    """

    def __init__(self, past: Mapping[str, Array], capacity: int) -> None:
        self.arrays = {name: padded(x, 2, capacity) for name, x in past.items()}
        self.length = next(iter(past.values())).shape[2]
        self._views: dict[str, Array] = {}  # the last that were shared

    def holds(self, past: Mapping[str, Array]) -> bool:
        return all(
            x is self._views.get(name) or np.array_equal(_bits(x), _bits(self.arrays[name][:, :, : self.length]))
            for name, x in past.items()
        )

    def append(self, name: str, new: Array, lengths: list[int]) -> bool:
        """Put new tokens last in sequences of these lengths. Give False if older ones lie beyond them."""
        tokens, array = new.shape[2], self.arrays[name]
        if min(lengths) == self.length + tokens:
            array[:, :, self.length : self.length + tokens] = new
            return True
        if name in self._views:  # These rows show in an earlier result.
            array = self.arrays[name] = array.copy()
        for sequence, own, end in zip(array, new, lengths, strict=True):
            sequence[:, end - tokens : end] = own
        return not any(_bits(x[:, end : self.length]).any() for x, end in zip(array, lengths, strict=True))

    def present(self, name: str, shares: bool) -> Array:
        view = self.arrays[name][:, :, : self.length]
        if not shares:
            return view.copy()
        view.flags.writeable = False
        self._views[name] = view
        return view
