"""A taint stands for a whole word, so an experiment decides whether a mask has dropped all of a word's junk."""

from collections.abc import Hashable

import numpy as np

from ..values import Data

JUNK_BYTES = (0x00, 0xFF, 0x7B, 0xC3)  # As floats these are zero, NaN, huge and negative.


class Masked:
    """This keeps the results of masks and shifts, over runs that differ only in their junk."""

    def __init__(self) -> None:
        self._seen: dict[Hashable, tuple[Data, Data, int]] = {}

    def taint(self, step: Hashable, result: Data, taint: Data) -> Data:
        """In the last run, take the taint off each result that has been the same in all."""
        first, is_same, runs = self._seen.get(step, (result, True, 0))
        is_same = is_same & (first == result) if first.shape == result.shape else False
        self._seen[step] = first, is_same, runs + 1
        return np.where(is_same, 0, taint) if runs == len(JUNK_BYTES) else taint
