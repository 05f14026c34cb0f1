"""The recurrent family's passes: for each span of time, a projection of its inputs, then a loop over its steps."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core import shapes
from ...core.dtypes import UINT32
from ...core.errors import UnsupportedError
from ...core.shapes import Shape, ceil_div, power_of_two_above
from ...program import (
    Binding,
    Capabilities,
    Dispatch,
    Plan,
    Records,
    Struct,
    Tensor,
    Uniform,
    View,
    array,
    atomic,
    f32,
    read,
    repeated,
    u32,
    write,
)
from ..common import folds
from ..common.copy import clear
from ..common.tiling import RESIDENT_THREADS
from ..spec.variants import NAIVE, Kernels, Variant, per_thread
from .problem import GATES, Layer

_WORKGROUP = 128  # its threads' float64 totals must fit the baseline's workgroup memory
_MOST_TERMS = 8192  # for one lane; with a retry, well under Mesa 22's 65,535 iterations
_FEWEST_TO_TILE = 64  # columns
_SPAN_SUMS = 2**21  # the projected inputs that are held at a time


def _lanes(teams: int, depth: int, capabilities: Capabilities) -> int:
    # Eight lanes read whole memory sectors. More only pay while they leave the GPU short of threads.
    wanted = min(max(capabilities.cores * RESIDENT_THREADS // max(teams, 1), 8), 32, max(depth // 8, 1))
    chosen = capabilities.knob("lanes", 1 if capabilities.software else power_of_two_above(wanted))
    if depth > _WORKGROUP * _MOST_TERMS:
        raise UnsupportedError(f"A recurrent layer takes up to {_WORKGROUP * _MOST_TERMS:,} features.", "shape")
    return max(chosen, power_of_two_above(ceil_div(depth, _MOST_TERMS)))


def _reordered(shape: Shape, order: tuple[int, ...]) -> View:
    strides = shapes.strides(shape)
    return View(tuple(shape[axis] for axis in order), tuple(strides[axis] for axis in order))


@dataclass(frozen=True)
class _Builder:
    layer: Layer
    capabilities: Capabilities
    naive: bool

    def plan(self) -> Plan:
        layer, dtype = self.layer, self.layer.given["X"].dtype
        directions, batch, units = layer.state_shape
        given_lengths = layer.given.get("sequence_lens") or Tensor.holding(np.full(batch, layer.steps, np.int32))
        fault = layer.bad_length(given_lengths)
        checking = {"given": read(given_lengths), "lengths": write(self._lengths), "bad_length": atomic(fault.flag)}
        passes = [per_thread("recurrent/lengths.wgsl", batch, checking, {"longest": u32(layer.steps)})]

        states = {"initial_h": self._hidden} | ({"initial_c": self._cell} if layer.op == "LSTM" else {})
        callers = _reordered(layer.shapes["initial_h"], (1, 0, 2) if layer.batch_first else (0, 1, 2))
        passes += [self._move(read(self._operand(name), view=callers), write(state)) for name, state in states.items()]

        y_shape = (batch, layer.steps, directions, units) if layer.batch_first else (layer.steps, *layer.state_shape)
        y = Tensor(dtype, y_shape)
        by_time = write(y, view=_reordered(y_shape, (1, 2, 0, 3) if layer.batch_first else (0, 1, 2, 3)))
        passes.append(clear(clock=self._clock))
        for first in range(0, layer.steps if y.size else 0, self._span):
            span = range(first, min(first + self._span, layer.steps))
            passes += [self._project_inputs(span), *repeated(self._one_step(by_time, span), len(span))]

        finals = [Tensor(dtype, layer.shapes["initial_h"]) for _ in range(layer.output_count - 1)]
        passes += [
            self._move(read(state), write(end, view=callers))
            for state, end in zip(states.values(), finals, strict=False)
        ]
        return Plan(passes, [y, *finals], [fault])

    def _one_step(self, y: Binding, span: range) -> list[Dispatch]:
        layer = self.layer
        if layer.op != "GRU" or layer.linear_before_reset:
            return [self._project_state(self._hidden, range(GATES[layer.op])), self._update(y, span)]
        return [
            self._project_state(self._hidden, range(2)),
            self._update(y, span, resets=True),
            self._project_state(self._cell, range(2, 3)),
            self._update(y, span),
        ]

    def _operand(self, name: str) -> Tensor:
        zeros = np.zeros(self.layer.shapes[name], self.layer.given["X"].dtype.numpy)
        return self.layer.given.get(name) or Tensor.holding(zeros)

    @cached_property
    def _bias(self) -> Tensor:
        return self._operand("B")

    @cached_property
    def _lengths(self) -> Tensor:
        return Tensor(UINT32, self.layer.shapes["sequence_lens"])

    @cached_property
    def _hidden(self) -> Tensor:
        return Tensor(self.layer.given["X"].dtype.arithmetic, self.layer.state_shape)

    @cached_property
    def _cell(self) -> Tensor:
        """An LSTM's memory, or a GRU's state times its reset gate."""
        return Tensor(self._hidden.dtype, self._hidden.shape)

    @cached_property
    def _clock(self) -> Tensor:
        return Tensor(UINT32, self._hidden.shape)

    @cached_property
    def _span(self) -> int:
        return max(min(_SPAN_SUMS // max(self._from_state.size, 1), self.layer.steps), 1)

    @cached_property
    def _from_state(self) -> Records:
        wide = Struct.of("Wide", mantissa=self._hidden.dtype.value_type, exponent="i32")
        return Records(wide, GATES[self.layer.op] * self._hidden.size)

    @cached_property
    def _from_input(self) -> Records:
        return Records(self._from_state.struct, self._span * self._from_state.size)

    @property
    def _plugins(self) -> tuple[str, ...]:
        return ("recurrent/textbook.wgsl",) if self.naive else ()

    def _timing(self, span: range) -> dict[str, Uniform]:
        return {"first_step": u32(span.start), "first_reversed": u32(self.layer.reversed.count(False))}

    def _move(self, source: Binding, target: Binding) -> Dispatch:
        bindings = {"x": source, "y": target, "lengths": read(self._lengths)}
        return per_thread("recurrent/state.wgsl", self._hidden.size, bindings, dtype=self._hidden.dtype)

    def _project_inputs(self, span: range) -> Dispatch:
        x = self.layer.given["X"]
        by_time = _reordered(x.shape, (1, 0) if self.layer.batch_first else (0, 1))
        view = View((len(self.layer.reversed), *by_time.shape), (0, *by_time.strides))
        return self._project(read(x, view=view), span, "W", self._from_input, range(GATES[self.layer.op]))

    def _project_state(self, state: Tensor, gates: range) -> Dispatch:
        directions, batch, units = state.shape
        view = View((directions, 1, batch), (batch * units, 0, units))
        return self._project(read(state, view=view), range(1), "R", self._from_state, gates)

    def _project(self, vectors: Binding, span: range, matrix: str, sums: Records, gates: range) -> Dispatch:
        """The view of `vectors` gives where each one starts, by direction, time and sequence."""
        directions, width, depth = self.layer.shapes[matrix]
        _, batch, units = self.layer.state_shape
        rows, columns = batch * len(span), len(gates) * units
        block = 1 if self.naive or rows < 4 or (self.capabilities.software and columns < _FEWEST_TO_TILE) else 4
        # A software driver loads one word at a time, so there each load has to serve more sums.
        is_alone = self.capabilities.knob("lanes", 1) == 1 and depth <= _MOST_TERMS
        across = 4 if self.capabilities.software and is_alone and not self.naive and columns >= _FEWEST_TO_TILE else 1
        teams = directions * ceil_div(rows, block) * ceil_div(columns, across)
        lanes = 1 if self.naive else _lanes(teams, depth, self.capabilities)
        sizes = {
            "teams": teams,
            "blocks": ceil_div(rows, block),
            "rows": rows,
            "columns": columns,
            "first_column": gates.start * units,
            "width": width,
            "depth": depth,
            "bias_half": matrix == "R",
        }
        return Dispatch(
            "recurrent/project.wgsl",
            ceil_div(teams * lanes, _WORKGROUP),
            {
                "vectors": vectors,
                "matrix": read(self.layer.given[matrix]),
                "bias": read(self._bias),
                "lengths": read(self._lengths),
                "sums": write(sums),
            },
            {name: u32(size) for name, size in sizes.items()} | self._timing(span),
            self._hidden.dtype,
            {"workgroup": _WORKGROUP, "lanes": lanes, "rows": block, "columns": across, "naive": self.naive},
            self._plugins,
            (folds.plain_first(self._hidden.dtype),),
        )

    def _update(self, y: Binding, span: range, resets: bool = False) -> Dispatch:
        layer = self.layer
        activations = [each for direction in layer.activations for each in direction]
        clips = layer.clip is not None and np.isfinite(layer.clip)
        bindings = {
            "from_input": read(self._from_input),
            "from_state": read(self._from_state),
            "lengths": read(self._lengths),
            "clock": write(self._clock),
            "hidden": write(self._hidden),
            "y": y,
            **({"cell": write(self._cell)} if resets or layer.op == "LSTM" else {}),
            **({"peepholes": read(self._operand("P"))} if layer.op == "LSTM" else {}),
        }
        uniforms = {
            **self._timing(span),
            "span": u32(len(span)),
            "alphas": array("f32", (each.alpha or 0 for each in activations)),
            "betas": array("f32", (each.beta or 0 for each in activations)),
            "clips": u32(bool(clips)),
            "clip": f32(layer.clip or 0),
            "couples": u32(layer.couples_gates),
            "peeps": u32("P" in layer.given),
        }
        return per_thread(
            "recurrent/cell.wgsl",
            self._hidden.size,
            bindings,
            uniforms,
            self._hidden.dtype,
            self._plugins,
            op=layer.op,
            gates=GATES[layer.op],
            resets=resets,
            linear_before_reset=layer.linear_before_reset,
            activations=tuple(tuple(each.function for each in slot) for slot in zip(*layer.activations, strict=True)),
        )


KERNELS = Kernels[Layer](
    "recurrent",
    [
        Variant(
            "stepped",
            "Projects many steps' inputs at once. Each step is then a projection of the state and a cell pass.",
            lambda layer, capabilities: _Builder(layer, capabilities, naive=False).plan(),
            knobs={"lanes": (1, 4, 8, 16, 32)},
        ),
        Variant(
            NAIVE,
            "The same passes with one thread to a sum, plain floats and WGSL's built-ins.",
            lambda layer, capabilities: _Builder(layer, capabilities, naive=True).plan(),
        ),
    ],
    choose=lambda layer, capabilities: "stepped",
)
