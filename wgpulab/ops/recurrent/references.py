"""The recurrent layers on the CPU, as ONNX's equations."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, singledispatch
from typing import Any

import numpy as np

from ...core.dtypes import Array
from ...numerics import balls, bounds
from ...numerics.balls import Ball
from ...numerics.bounds import Expected
from ...numerics.tracing import Arithmetic
from ..common import indices
from ..common.formulas import smallest_step
from ..spec import slabs
from ..spec.node import Node
from .activations import Activation
from .problem import GATES, Layer

_ACTIVATION_ULPS = 8
_CHUNK, _FEWEST_CHUNKS, _MOST_SWEEPS = 64, 8, 5
_SETTLED = 1e-8  # A state that moves by this share of its error bound has settled.


@singledispatch
def _times_recurrent(state: Any, weights: Any) -> Any:
    return state @ weights


@_times_recurrent.register
def _(state: Ball, weights: Ball) -> Ball:
    """The state's errors are taken to be independent, or else all of one sign.

    The worst case lines every error up with its weight at every step, and would soon let any result pass.
    """
    relative = bounds.chained_roundings(state.shape[-1]) * state.roundoff
    product = state.rounded(state.value @ weights.value, state.sizes @ weights.sizes * relative, 0)
    independent = np.sqrt(np.square(state.error) @ weights.squares)
    carried = np.maximum(independent, np.abs(state.error @ weights.value))
    return product.rounded(product.value, product.error + np.where(np.isnan(carried), np.inf, carried), 0)


def _in_range(x: Array) -> Array:
    held = x.astype(np.float64 if x.dtype == np.longdouble else np.float32)
    return np.where(np.isinf(held) | (held == 0), held, x)


@singledispatch
def _held(x: Any) -> Any:
    return x


@_held.register
def _(x: Ball) -> Ball:
    """Gates and states are held in the working type, so they overflow and underflow as it does."""
    return x.rounded(_in_range(x.value), x.error + smallest_step(x) * ((x.value != 0) | (x.error != 0)), 0)


@singledispatch
def _activated(x: Any, activation: Callable[[Array], Array]) -> Any:
    return activation(x)


@_activated.register
def _(x: Ball, activation: Callable[[Array], Array]) -> Any:
    # alpha * x is rounded before beta is added.
    x = x.rounded(x.value, x.error + smallest_step(x) * (x.value != 0))
    return _held(x.through(lambda each: activation(_in_range(each)), _ACTIVATION_ULPS))


@dataclass(frozen=True)
class _Direction:
    layer: Layer
    activations: Sequence[Activation]
    recurrent: Any  # [units, gates x units]
    recurrent_bias: Any
    peepholes: Any

    def _activate(self, slot: int, x: Any) -> Any:
        # clip bounds the gates' sums, and not the memory that an LSTM's third activation reads.
        activation, clip = self.activations[slot], (slot < 2 and self.layer.clip) or np.inf
        return _activated(x, lambda each: activation(np.clip(each, -clip, clip)))

    def _gate(self, sums: Any, k: int) -> Any:
        units = self.layer.state_shape[2]
        return sums[..., k * units : (k + 1) * units]

    @cached_property
    def _weights(self) -> list[Any]:
        return [self._gate(self.recurrent, k) for k in range(GATES[self.layer.op])]

    def _from_state(self, h: Any, k: int) -> Any:
        return _times_recurrent(h, self._weights[k]) + self._gate(self.recurrent_bias, k)

    def step(self, from_input: Any, h: Any, c: Any) -> tuple[Any, Any]:
        def total(k: int, state: Any = h) -> Any:
            return self._gate(from_input, k) + self._from_state(state, k)

        def peeping(k: int, memory: Any) -> Any:
            if self.peepholes is None:
                return self._activate(0, total(k))
            return self._activate(0, total(k) + self._gate(self.peepholes, k) * memory)

        if self.layer.op == "RNN":
            return self._activate(0, total(0)), c
        if self.layer.op == "GRU":
            update, reset = self._activate(0, total(0)), self._activate(0, total(1))
            if self.layer.linear_before_reset:
                candidate = self._activate(1, self._gate(from_input, 2) + reset * self._from_state(h, 2))
            else:
                candidate = self._activate(1, total(2, _held(reset * h)))
            return _held((1 - update) * candidate + update * h), c
        admit = peeping(0, c)
        forget = 1 - admit if self.layer.couples_gates else peeping(2, c)
        c = _held(forget * c + admit * self._activate(1, total(3)))
        return _held(peeping(1, c) * self._activate(2, c)), c


def _in_order(cell: _Direction, from_input: Any, running: Array, h: Any, c: Any) -> tuple[Any, Any, Any]:
    """Give the state after each step, and the last h and c. A sequence that has ended keeps them."""
    states = []
    for at, runs in enumerate(running):
        next_h, next_c = cell.step(from_input[at], h, c)
        h, c = (next_h, next_c) if runs.all() else (np.where(runs, next_h, h), np.where(runs, next_c, c))
        states.append(h)
    return np.where(running, np.stack(states), 0), h, c


def _has_settled(new: Ball, old: Ball) -> Array:
    moves = np.maximum(np.abs(new.value - old.value), np.abs(new.error - old.error))
    return np.asarray(moves <= _SETTLED * new.error)


def _in_chunks(cell: _Direction, from_input: Ball, running: Array, h: Any, c: Any) -> tuple[Any, Any, Any] | None:
    """Run all chunks of a long sequence side by side, each from the state that the one before it last ended in.

    Most networks forget their start, so a few sweeps settle every state. If they do not, this gives None.
    """
    count = len(running) // _CHUNK
    inputs, runs = (x.reshape(count, _CHUNK, *x.shape[1:]).swapaxes(0, 1) for x in (from_input, running))
    starts: list[Any] = [np.stack([each] * count) for each in (h, c)]
    for _ in range(_MOST_SWEEPS):
        states, *ends = _in_order(cell, inputs, runs, *starts)  # type: ignore[arg-type]
        earlier, starts = starts, [np.concatenate([x[:1], end[:-1]]) for x, end in zip(starts, ends, strict=True)]
        if all((_has_settled(new, old) | ~runs[0]).all() for new, old in zip(starts, earlier, strict=True)):
            last = np.maximum(runs[0].sum(0)[:, 0] - 1, 0), np.arange(h.shape[0])
            return states.swapaxes(0, 1).reshape(-1, *h.shape), ends[0][last], ends[1][last]
    return None


def _spans(layer: Layer, sequences: int, shared: int) -> Iterator[slice]:
    """Cut the time into slabs, and each of those into whole chunks and a rest."""
    for part in slabs.parts(layer.steps, layer.steps * sequences * _step_elements(layer), shared):
        cut = part.stop - (part.stop - part.start) % _CHUNK
        yield from (each for each in (slice(part.start, cut), slice(cut, part.stop)) if each.start < each.stop)


def _run(
    arithmetic: Arithmetic,
    layer: Layer,
    given: Mapping[str, Array],
    direction: int,
    rows: slice,
    outputs: Sequence[Any],
) -> None:
    """Run some sequences in one direction, into Y as [steps, directions, batch, units], and into the last h and c."""
    w, r, bias = (arithmetic.load(given[name][direction].T) for name in "WRB")
    h, c = (arithmetic.load(given[name][direction, rows]) for name in ("initial_h", "initial_c"))
    peepholes = arithmetic.load(given["P"][direction]) if "P" in layer.given else None
    (y, *ends), lengths, width = outputs, given["sequence_lens"][rows], w.shape[1]
    cell = _Direction(layer, layer.activations[direction], r, bias[width:], peepholes)

    forgets = isinstance(h, Ball)
    for part in _spans(layer, len(lengths), math.prod(w.shape)):
        steps, batch = np.ogrid[part, rows]
        # The time that each step reads. Reversing a sequence within its length is its own inverse.
        times = np.where(layer.reversed[direction] & (steps < lengths), lengths - 1 - steps, steps)
        from_input = arithmetic.load(given["X"][times, batch]) @ w + bias[:width]
        running, result = (steps < lengths)[..., None], None
        if forgets and len(steps) >= _FEWEST_CHUNKS * _CHUNK:
            forgets = bool(result := _in_chunks(cell, from_input, running, h, c))
        y[times, direction, batch], h, c = result or _in_order(cell, from_input, running, h, c)
    for collector, end in zip(ends, (h, c), strict=True):
        collector[direction, rows] = np.where(lengths[:, None] > 0, end, 0)


def _step_elements(layer: Layer) -> int:
    """What one step of one sequence works on. A step's Python objects take as much as some 16 elements."""
    return sum(layer.shapes["W"][1:]) + 16


def reference(node: Node) -> Sequence[Expected]:
    layer, dtype = Layer.of(node), node.dtype
    arrays = {name: np.broadcast_to(np.zeros((), dtype.numpy), shape) for name, shape in layer.shapes.items()}
    arrays |= {name: tensor.read() for name, tensor in layer.given.items()}
    lengths = arrays["sequence_lens"]
    if "sequence_lens" not in layer.given:
        arrays["sequence_lens"] = np.full(lengths.shape, layer.steps)
    else:
        indices.raise_at_first(layer.bad_length(layer.given["sequence_lens"]), (lengths < 0) | (lengths > layer.steps))
    arrays.setdefault("initial_c", arrays["initial_h"])
    if layer.batch_first:
        arrays |= {name: arrays[name].swapaxes(0, 1) for name in ("X", "initial_h", "initial_c")}
    directions, batch, _ = state = layer.state_shape

    def formula(arithmetic: Arithmetic) -> list[Any]:
        outputs = [arithmetic.zeros(shape, dtype) for shape in ((layer.steps, *state), state, state)]
        for direction in range(directions):
            for rows in slabs.parts(batch, batch * _step_elements(layer), shared=arrays["R"].size):
                _run(arithmetic.chained(layer.shapes["W"][2] + state[2]), layer, arrays, direction, rows, outputs)
        return outputs

    outputs = balls.expect(formula, dtype.arithmetic, [dtype] * layer.output_count)
    return [bounds.rearranged(each, lambda x: np.moveaxis(x, -2, 0)) if layer.batch_first else each for each in outputs]
