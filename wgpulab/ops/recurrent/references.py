"""The recurrent layers on the CPU, as ONNX's equations on values that carry their error bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

from ...core.dtypes import Array, DType
from ...numerics import balls
from ...numerics.balls import Ball, Collector
from ...numerics.bounds import Expected
from ..common import indices
from ..spec import slabs
from ..spec.node import Node
from .activations import Activation
from .problem import Layer

_ACTIVATION_ULPS = 8


def _times_recurrent(state: Ball, weights: Ball) -> Ball:
    """state @ weights, with the state's errors taken to be independent, or else all of one sign.

    The worst case lines every error up with its weight at every step, and would soon let any result pass.
    """
    product = replace(state, error=np.zeros_like(state.error)) @ weights
    independent = np.sqrt(np.square(state.error) @ np.square(weights.value))
    carried = np.maximum(independent, np.abs(state.error @ weights.value))
    return product.rounded(product.value, product.error + np.where(np.isnan(carried), np.inf, carried), 0)


@dataclass(frozen=True)
class _Direction:
    layer: Layer
    working: DType
    activations: Sequence[Activation]
    recurrent: Ball  # [units, gates x units]
    recurrent_bias: Ball
    peepholes: Ball | None

    @property
    def _tiniest(self) -> float:
        return float(ml_dtypes.finfo(self.working.numpy).smallest_subnormal)

    def _in_range(self, x: Array) -> Array:
        held = x.astype(self.working.numpy)
        return np.where(np.isinf(held) | (held == 0), held, x)

    def _stored(self, x: Ball) -> Ball:
        """Gates and states are held in the working type, so they overflow and underflow as it does."""
        return x.rounded(self._in_range(x.value), x.error + self._tiniest * ((x.value != 0) | (x.error != 0)), 0)

    def _activate(self, slot: int, x: Ball) -> Ball:
        # clip bounds the gates' sums, and not the memory that an LSTM's third activation reads.
        activation, clip = self.activations[slot], (slot < 2 and self.layer.clip) or np.inf
        # alpha * x is rounded before beta is added.
        x = x.rounded(x.value, x.error + self._tiniest * (x.value != 0))
        return self._stored(x.through(lambda v: activation(np.clip(self._in_range(v), -clip, clip)), _ACTIVATION_ULPS))

    def _gate(self, sums: Ball, k: int) -> Ball:
        units = self.layer.state_shape[2]
        return sums[..., k * units : (k + 1) * units]

    def _from_state(self, h: Ball, k: int) -> Ball:
        return _times_recurrent(h, self._gate(self.recurrent, k)) + self._gate(self.recurrent_bias, k)

    def step(self, from_input: Ball, h: Ball, c: Ball) -> tuple[Ball, Ball]:
        def total(k: int, state: Ball = h) -> Ball:
            return self._gate(from_input, k) + self._from_state(state, k)

        def peeping(k: int, memory: Ball) -> Ball:
            return self._activate(0, total(k) + self._gate(self.peepholes, k) * memory if self.peepholes else total(k))

        if self.layer.op == "RNN":
            return self._activate(0, total(0)), c
        if self.layer.op == "GRU":
            update, reset = self._activate(0, total(0)), self._activate(0, total(1))
            if self.layer.linear_before_reset:
                candidate = self._activate(1, self._gate(from_input, 2) + reset * self._from_state(h, 2))
            else:
                candidate = self._activate(1, total(2, self._stored(reset * h)))
            return self._stored((1 - update) * candidate + update * h), c
        admit = peeping(0, c)
        forget = 1 - admit if self.layer.couples_gates else peeping(2, c)
        c = self._stored(forget * c + admit * self._activate(1, total(3)))
        return self._stored(peeping(1, c) * self._activate(2, c)), c


def _run(
    layer: Layer, given: Mapping[str, Array], direction: int, rows: slice, dtype: DType, outputs: Sequence[Collector]
) -> None:
    """Some sequences in one direction, into Y as [steps, directions, batch, units], and into the last h and c."""
    w, r, bias = (Ball.of(given[name][direction].T, dtype) for name in "WRB")
    h, c = (Ball.of(given[name][direction, rows], dtype) for name in ("initial_h", "initial_c"))
    peepholes = Ball.of(given["P"][direction], dtype) if "P" in layer.given else None
    (y, *ends), lengths, width = outputs, given["sequence_lens"][rows], w.shape[1]
    cell = _Direction(layer, dtype.arithmetic, layer.activations[direction], r, bias[width:], peepholes)

    for part in slabs.parts(layer.steps, layer.steps * len(lengths) * _step_elements(layer), shared=w.value.size):
        steps, batch = np.ogrid[part, rows]
        # The time that each step reads. Reversing a sequence within its length is its own inverse.
        times = np.where(layer.reversed[direction] & (steps < lengths), lengths - 1 - steps, steps)
        from_input, states = Ball.of(given["X"][times, batch], dtype) @ w + bias[:width], []
        for at, running in enumerate((steps < lengths)[..., None]):
            next_h, next_c = cell.step(from_input[at], h, c)
            h, c = next_h.where(running, h), next_c.where(running, c)
            states.append(h.where(running, 0))
        y[times, direction, batch] = balls.joined(np.stack, states)
    for collector, end in zip(ends, (h, c), strict=True):
        collector[direction, rows] = end.where(lengths[:, None] > 0, 0)


def _step_elements(layer: Layer) -> int:
    """What one step of one sequence works on. A step's Python objects take as much as some 16 elements."""
    return sum(layer.shapes["W"][1:]) + 16


def reference(node: Node) -> Sequence[Expected]:
    layer, dtype = Layer.of(node), node.dtype
    arrays = {name: np.broadcast_to(0.0, shape) for name, shape in layer.shapes.items()}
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
    outputs = [Collector(shape, dtype) for shape in ((layer.steps, *state), state, state)]
    for direction in range(directions):
        for rows in slabs.parts(batch, batch * _step_elements(layer), shared=arrays["R"].size):
            _run(layer, arrays, direction, rows, dtype, outputs)

    def laid_out(array: Array) -> Array:
        return np.moveaxis(array, -2, 0) if layer.batch_first else array

    return [each.expected(laid_out) for each in outputs[: layer.output_count]]
