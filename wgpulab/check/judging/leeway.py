"""The error that a shader's own constants and positions explain, which a user's function does not show.

A function computes an angle from a position in float64, out of the error model's sight, while a kernel must round it.
So the simulator runs the shader in float64, with its inexact constants and the integers that it converts moved by a
few ULP. The shader's own roundings are left out, so a step that loses digits needlessly is not excused.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array, DType
from ...core.errors import Error
from ...numerics import bits
from ...numerics.accuracy import roundoff
from ...numerics.arithmetics import Nudged, is_short, signs
from ...numerics.bounds import rms
from ...numerics.error_model import ErrorModel, Leeway
from ...numerics.verdicts import poison_for
from ...program.job import Job
from ...simulator.arithmetic import Wide
from ...simulator.machine import Machine, Operation
from ...simulator.simulation import Budget, Options, Simulation
from ...wgsl import syntax

_ROUNDINGS = 8  # Each value moves by 4 to 8 ULP, which is what a built-in or a few steps cost.
_DRAWS = 8
# What a draw may move. Data means inexact values on their way into arithmetic, and all data means any use.
_CONSTANTS, _POSITIONS, _DATA, _ALL_DATA = "constants", "positions", "data", "all data"
_STEPS = ("floor", "ceil", "trunc", "round", "fract", "step")
_SAMPLE, _WHOLE = Budget(2**24, 2**15, 2**29), Budget(most_work=2**31)
_HOPELESS = 16  # An error of so many times what two draws explain will not be explained by more.


@dataclass
class _Moving(Wide):
    """Two draws in a row differ in one bit of each site's number, so any two sites pull together in some draw."""

    precision: DType | None = None
    draw: int = 0
    moves: Collection[str] = ()
    places: dict[object, int] = field(default_factory=dict)

    def _moved(self, x: Array, place: object) -> Array:
        assert self.precision
        number = self.places.setdefault(place, len(self.places))
        reach = _ROUNDINGS / (1 if place else 2)  # Data moves less, so that it cannot cancel a constant's move.
        sign = -1 if self.draw % 2 and (_POSITIONS not in self.moves or (number + 1) >> self.draw // 2 & 1) else 1
        return np.asarray(x * (1 + sign * reach * roundoff(self.precision) * signs(x, self.draw // 2)))

    def _operand(self, x: Array, decides: bool) -> Array:
        if x.dtype.kind != "f":
            return x
        if x.dtype == np.float64:  # The shader has computed it.
            return self._snapped(x) if decides and _POSITIONS in self.moves else x
        wide, is_constant = x.astype(np.float64), len(x) == 1
        if _ALL_DATA in self.moves and not is_constant:
            return self._moved(wide, _ALL_DATA)
        if not (_CONSTANTS in self.moves if is_constant else _DATA in self.moves and not decides):
            return x
        is_exact = is_short(x, dtypes.of(x))
        return wide if is_exact.all() else np.where(is_exact, wide, self._moved(wide, is_constant and x.tobytes()))

    def _snapped(self, x: Array) -> Array:
        """Put a moved position back where it is compared or rounded, since a kernel does that exactly."""
        mantissa, exponent = np.frexp(x)
        short = np.ldexp(np.rint(np.ldexp(mantissa, 16)), exponent - 16)
        return np.where(np.abs(x - short) <= np.abs(x) * 2 * _ROUNDINGS * roundoff(dtypes.FLOAT32), short, x)

    def __call__(self, machine: Machine, operation: Operation, operands: Sequence[Array]) -> Array:
        node = operation.node
        is_step = isinstance(node, syntax.Call) and node.callee.text in _STEPS
        decides = is_step or operation.result is None or not operation.result.is_float
        result = super().__call__(machine, operation, [self._operand(x, decides) for x in operands])
        is_position = operation.is_conversion and operands[0].dtype.kind in "iu" and _POSITIONS in self.moves
        return self._moved(result, node) if is_position and not decides else result


class ShaderDraws:
    def __init__(self, job: Job) -> None:
        self._job = job

    def leeway(self, output: int, model: ErrorModel, got: Array, wrong: Array) -> Leeway | None:
        """Give what the shader explains, if that may be all that is `wrong`."""
        with suppress(Error):  # The simulator cannot run this shader, or not all of it.
            # A sample is enough to give up on most faults. A later pass would need all of an earlier one.
            for budget in (_SAMPLE, _WHOLE)[len(self._job.passes) > 1 :]:
                found, is_whole = self._within(budget, output, model, got.astype(model.want.dtype), wrong)
                if found is None or is_whole:
                    return found
        return None

    def _within(
        self, budget: Budget, at: int, model: ErrorModel, got: Array, wrong: Array
    ) -> tuple[Leeway | None, bool]:
        def run(arithmetic: Wide) -> tuple[Array, Simulation]:
            simulation = Simulation(self._job, Options(), arithmetic=arithmetic, budget=budget).run()
            return simulation.outputs()[at].array, simulation

        def draw(number: int, *moves: str) -> Array:
            moving = _Moving(precision=model.precision, draw=number, moves=moves)
            return run(moving)[0].astype(got.dtype)

        exact, simulation = run(Wide())
        if not simulation.is_whole:
            wrong = wrong & ~bits.same_bits(exact, poison_for(model.value))
        exact, own, limit = exact.astype(got.dtype), model.limit, np.zeros(got.shape)
        error = np.maximum(np.abs(got - model.want), np.abs(exact - model.want))
        for number in range(_DRAWS if model.dtype.is_float else 0):
            change = np.abs(draw(number, _CONSTANTS, _POSITIONS) - exact)
            limit = np.fmax(limit, np.where(change <= model.gross, change, 0))
            # The change in a sum can be small by chance, so each element gets some of the others' too.
            reach = limit + rms(limit[limit > 0]) / 2
            if number % 2 and (error <= own + reach / 2)[wrong].all():
                return Leeway(reach, []), simulation.is_whole
            if number == 1 and 2 * np.count_nonzero(wrong & ~(error <= own + _HOPELESS * reach)) > wrong.sum():
                break
        reach = limit + rms(limit[limit > 0]) / 2
        if not (left := wrong & ~(error <= own + reach)).any():
            return Leeway(reach, []), simulation.is_whole
        # What is left may lie at a threshold. Then one draw gives the answer, and another the result.
        # One that the data can cross must be the function's too, so that `floor` cannot pass for `round`.
        draws, near, share = [exact], own + reach, _ROUNDINGS * roundoff(model.precision)
        is_steady = np.all([np.abs(draw(number, _ALL_DATA) - exact) <= near for number in range(2)], 0)
        nudged = (model.run(Nudged(sign * share, seed)) for seed in range(_DRAWS) for sign in (1, -1))
        left = left & np.any([is_steady, *(np.abs(each - got) <= near for each in nudged if each is not None)], 0)
        if not left.any():
            return Leeway(reach, []), simulation.is_whole
        for number in range(_DRAWS):
            draws.append(draw(number, _CONSTANTS, _DATA))
            gives_answer, gives_result = (
                np.any([np.abs(each - x) <= near for each in draws], 0) for x in (model.want, got)
            )
            if (gives_answer & gives_result)[left].all():
                return Leeway(
                    reach, [np.where(gives_answer & left, each, np.nan) for each in draws]
                ), simulation.is_whole
            if number == 1 and 2 * np.count_nonzero(left & ~(gives_answer & gives_result)) > max(left.sum(), 16):
                break
        return None, simulation.is_whole
