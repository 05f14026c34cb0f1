"""An error model for a user's reference function, which is taken to be the formula that their kernel follows."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array
from ...core.errors import Error
from ...numerics import bits, bounds
from ...numerics.accuracy import Accuracy, roundoff
from ...numerics.bounds import Expected
from ...numerics.stepwise import Arithmetic, Honest, Stepwise

_TIGHT_ULPS = 4
_DRAWS = 8
_WORST_OVER_USUAL = 16


@dataclass(frozen=True)
class UserFormula:
    compute: Callable[[Sequence[Array]], Array]  # one output, from wide inputs
    inputs: Sequence[Array]
    value: Array

    def expected(self) -> Expected:
        tight = bounds.tolerating(self.value, ulps=_TIGHT_ULPS)
        return replace(tight, slack=lambda: self._slack, steps=self._steps)

    @cached_property
    def _plain(self) -> Array:
        return np.asarray(self.compute([x.astype(np.float64) if dtypes.of(x).is_float else x for x in self.inputs]))

    @cached_property
    def _is_traceable(self) -> bool:
        """Whether its steps can be followed, as they cannot through np.asarray, Python's floats or PyTorch."""
        with suppress(Error):
            traced = self.compute(list(map(Arithmetic().load, self.inputs)))
            if isinstance(traced, Stepwise) and traced.shape == self._plain.shape:
                near = 1e-9 * np.abs(self._plain).max(initial=0, where=np.isfinite(self._plain))
                return np.allclose(np.asarray(traced), self._plain, 0, near, equal_nan=True)
        return False

    def _steps(self, arithmetic: Arithmetic) -> Array:
        if self._is_traceable:
            with suppress(Error):
                result = np.asarray(self.compute(list(map(arithmetic.load, self.inputs))))
                return result if result.shape == self._plain.shape else self._plain
        longest = max((size for x in self.inputs for size in x.shape), default=1)
        return arithmetic.unseen(self._plain, self._change, longest)

    def _change(self, rng: np.random.Generator) -> Array:
        """How the result moves when each input moves by a rounding, with a rounding of the result's usual size."""
        unit = roundoff(dtypes.of(self.value))
        inputs = [
            bits.widen(x).astype(np.float64) * (1 + unit * rng.standard_normal(x.shape)) if dtypes.of(x).is_float else x
            for x in self.inputs
        ]
        sizes = np.abs(self._plain[np.isfinite(self._plain)])
        change = unit * (np.abs(self._plain) + (np.median(sizes) if sizes.size else 0))
        with suppress(Error):
            if (moved := np.asarray(self.compute(inputs))).shape == self._plain.shape:
                change = np.hypot(change, moved - self._plain)
        return np.asarray(change)

    @cached_property
    def _slack(self) -> Array:
        dtype = dtypes.of(self.value)
        draws = (self._steps(Honest(Accuracy(dtype), seed)) - self._plain for seed in range(1, _DRAWS + 1))
        usual = np.sqrt(sum(map(np.square, draws)) / _DRAWS)
        return np.asarray(usual * (_WORST_OVER_USUAL * bounds.unit_roundoff(dtype) / roundoff(dtype)))
