"""The recurrent family's passes: one projection of all inputs, then a projection and a cell for each time step."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ... import shapes
from ...dtypes import UINT32
from ...errors import UnsupportedError
from ...program import (
    Binding,
    Capabilities,
    Dispatch,
    Plan,
    Records,
    Struct,
    Tensor,
    View,
    array,
    atomic,
    f32,
    read,
    u32,
    write,
)
from ...program.render import value_type
from ...shapes import Shape, ceil_div, power_of_two_above
from .. import folds
from ..declarations import NAIVE, Family, Variant, per_thread
from .problem import GATES, Layer

_WORKGROUP = 128  # its threads' float64 totals must fit the baseline's workgroup memory
_MOST_TERMS = 8192  # for one lane; with a retry, well under Mesa 22's 65,535 turns
_BUSY_THREADS = 2**17  # enough to fill a large GPU


def _lanes(teams: int, depth: int, capabilities: Capabilities) -> int:
    # Eight lanes read whole memory sectors. More only pay while they leave the GPU short of threads.
    wanted = min(max(_BUSY_THREADS // max(teams, 1), 8), 32, max(depth // 8, 1))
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
        passes.append(self._project(layer.given["X"], "W", self._from_input, range(GATES[layer.op])))

        y_shape = (batch, layer.steps, directions, units) if layer.batch_first else (layer.steps, *layer.state_shape)
        y = Tensor(dtype, y_shape)
        one_step = self._one_step(
            write(y, view=_reordered(y_shape, (1, 2, 0, 3) if layer.batch_first else (0, 1, 2, 3)))
        )
        for step in range(layer.steps if y.size else 0):
            passes += [replace(each, uniforms={**each.uniforms, "step": u32(step)}) for each in one_step]

        finals = [Tensor(dtype, layer.shapes["initial_h"]) for _ in range(layer.output_count - 1)]
        passes += [
            self._move(read(state), write(end, view=callers))
            for state, end in zip(states.values(), finals, strict=False)
        ]
        return Plan(passes, [y, *finals], [fault])

    def _one_step(self, y: Binding) -> list[Dispatch]:
        layer = self.layer
        if layer.op != "GRU" or layer.linear_before_reset:
            return [self._project(self._hidden, "R", self._from_state, range(GATES[layer.op])), self._update(y)]
        return [
            self._project(self._hidden, "R", self._from_state, range(2)),
            self._update(y, resets=True),
            self._project(self._cell, "R", self._from_state, range(2, 3)),
            self._update(y),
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
    def _from_state(self) -> Records:
        wide = Struct.of("Wide", mantissa=value_type(self._hidden.dtype), exponent="i32")
        return Records(wide, GATES[self.layer.op] * self._hidden.size)

    @cached_property
    def _from_input(self) -> Records:
        return Records(self._from_state.struct, self.layer.steps * self._from_state.size)

    def _helpers(self, careful: str) -> tuple[str, ...]:
        return (careful, "recurrent/textbook.wgsl") if self.naive else (careful,)

    def _move(self, source: Binding, target: Binding) -> Dispatch:
        bindings = {"x": source, "y": target, "lengths": read(self._lengths)}
        return per_thread("recurrent/state.wgsl", self._hidden.size, bindings, dtype=self._hidden.dtype)

    def _project(self, vectors: Tensor, matrix: str, sums: Records, gates: range) -> Dispatch:
        directions, width, depth = self.layer.shapes[matrix]
        _, batch, units = self.layer.state_shape
        of_state = matrix == "R"
        rows, columns = batch if of_state else batch * self.layer.steps, len(gates) * units
        block = 1 if self.naive or self.capabilities.software or rows < 4 else 4
        teams = directions * ceil_div(rows, block) * columns
        lanes = 1 if self.naive else _lanes(teams, depth, self.capabilities)
        sizes = {
            "teams": teams,
            "blocks": ceil_div(rows, block),
            "rows": rows,
            "columns": columns,
            "first_column": gates.start * units,
            "width": width,
            "depth": depth,
            "direction_stride": rows * depth * of_state,
            "bias_half": of_state,
        }
        return Dispatch(
            "recurrent/project.wgsl",
            ceil_div(teams * lanes, _WORKGROUP),
            {
                "vectors": read(vectors),
                "matrix": read(self.layer.given[matrix]),
                "bias": read(self._bias),
                "sums": write(sums),
            },
            {name: u32(size) for name, size in sizes.items()},
            self._hidden.dtype,
            {"workgroup": _WORKGROUP, "lanes": lanes, "rows": block, "naive": self.naive},
            self._helpers("boxes/plain_first.wgsl"),
            (folds.plain_first(self._hidden.dtype),),
        )

    def _update(self, y: Binding, resets: bool = False) -> Dispatch:
        layer, batch = self.layer, self.layer.state_shape[1]
        activations = [each for direction in layer.activations for each in direction]
        clips = layer.clip is not None and np.isfinite(layer.clip)
        bindings = {
            "from_input": read(self._from_input),
            "from_state": read(self._from_state),
            "lengths": read(self._lengths),
            "hidden": write(self._hidden),
            "y": y,
            **({"cell": write(self._cell)} if resets or layer.op == "LSTM" else {}),
            **({"peepholes": read(self._operand("P"))} if layer.op == "LSTM" else {}),
        }
        uniforms = {
            "first_reversed": u32(layer.reversed.count(False)),
            "time_stride": u32(1 if layer.batch_first else batch),
            "batch_stride": u32(layer.steps if layer.batch_first else 1),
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
            self._helpers("recurrent/activations.wgsl"),
            op=layer.op,
            gates=GATES[layer.op],
            resets=resets,
            linear_before_reset=layer.linear_before_reset,
            activations=tuple(tuple(each.function for each in slot) for slot in zip(*layer.activations, strict=True)),
        )


FAMILY = Family[Layer](
    "recurrent",
    [
        Variant(
            "stepped",
            "Projects every input at once, then takes a projection of the state and a cell pass for each time step.",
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
