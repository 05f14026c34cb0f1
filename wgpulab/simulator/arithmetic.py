"""Other ways to compute with floats than IEEE 754's. Each takes the place of the machine's own."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import TypeAlias

import numpy as np

from ..program.job import Job
from ..wgsl import syntax
from .lines import line_in_words, users_line
from .machine import Machine, Operation, Thread
from .values import Data, each_leaf

NAN, INFINITY, SUBNORMAL = "NaN", "infinity", "subnormal"
Site: TypeAlias = tuple[int, int]  # a pass, and a line of its source


def is_subnormal(x: Data) -> Data:
    return (x != 0) & (np.abs(x) < np.finfo(x.dtype).tiny)


def _flushed(x: Data) -> Data:
    return np.where(is_subnormal(x), np.copysign(0, x), x) if x.dtype == np.float32 else x


def flushing(machine: Machine, operation: Operation, operands: Sequence[Data]) -> Data:
    """Compute as most GPUs do: a subnormal f32 counts as zero, going in and coming out."""
    return each_leaf(_flushed, operation.compute(*map(_flushed, operands)))


@dataclass
class Wide:
    """Computes in float64. Only the results of the `rounded` lines get the precision and range of their types."""

    rounded: Collection[Site] = ()
    sites: dict[Site, None] = field(default_factory=dict)  # those that compute floats, in the order of first use

    def __call__(self, machine: Machine, operation: Operation, operands: Sequence[Data]) -> Data:
        wide = [x.astype(np.float64, copy=False) if x.dtype.kind == "f" else x for x in operands]
        if (result := operation.result) is None or not result.is_float:
            return operation.compute(*wide)
        site = machine.batch.pass_index, machine.line(operation.node)
        self.sites[site] = None
        if site in self.rounded:
            return each_leaf(lambda x: x.astype(result.numpy), operation.compute(*wide))
        only_rounds = operation.is_conversion or _quantizes(operation)
        return wide[0].astype(np.float64) if only_rounds else operation.compute(*wide)


def _quantizes(operation: Operation) -> bool:
    return isinstance(operation.node, syntax.Call) and operation.node.callee.text == "quantizeToF16"


@dataclass
class OnlyNarrowing(Wide):
    """Computes in float64, but for the conversions to f16 that the shader spells out."""

    narrowed: dict[Site, None] = field(default_factory=dict)  # where one has changed a value

    def __call__(self, machine: Machine, operation: Operation, operands: Sequence[Data]) -> Data:
        result = super().__call__(machine, operation, operands)
        if _quantizes(operation) or (
            operation.is_conversion and operation.result and operation.result.numpy == np.float16
        ):
            result, before = result.astype(np.float16).astype(np.float64), result
            if (result != before).any():
                self.narrowed[machine.batch.pass_index, machine.line(operation.node)] = None
        return result


@dataclass(frozen=True)
class Special:
    """The place where a shader first makes a NaN or an infinity from ordinary numbers, or first meets a subnormal.

    Attributes:
        kind: Which of the three it is.
        line: The line.
        pass_index: The pass, counting from 0.
        thread: The thread.
        message: All of it in a sentence.

    Examples:
        >>> trace = wl.trace(wl.check("Softmax", [1000.0, 1000.0], variant="naive"))
        >>> [special.kind for special in trace.specials]
        ['infinity', 'NaN']
    """

    kind: str
    line: int
    pass_index: int
    thread: Thread
    message: str

    def __repr__(self) -> str:
        return self.message


def _anywhere(test: Callable[[Data], Data], arrays: Sequence[Data]) -> Data:
    """Say for each thread whether any of its floats meets the test."""
    found = [test(x).reshape(len(x), -1).any(1) for x in arrays if x.dtype.kind == "f"]
    return reduce(np.logical_or, found, np.zeros(1, bool))


def _is_flushed(x: Data) -> Data:
    return is_subnormal(x) & (x.dtype == np.float32)


def _not_finite(x: Data) -> Data:
    return ~np.isfinite(x)


class Specials:
    """Computes as usual, and keeps the first of each kind of special value."""

    def __init__(self, job: Job, flush: bool = False) -> None:
        self._job, self._flush = job, flush
        self.found: dict[str, Special] = {}
        self.meets_non_finite = False

    def __call__(self, machine: Machine, operation: Operation, operands: Sequence[Data]) -> Data:
        result, running = operation.compute(*operands), machine.active.mask
        results = result if isinstance(result, tuple) else [result]
        made = {} if SUBNORMAL in self.found else {SUBNORMAL: _anywhere(_is_flushed, [*operands, *results])}
        if self._flush:
            result = flushing(machine, operation, operands)
            results = result if isinstance(result, tuple) else [result]
        if (_anywhere(_not_finite, [*operands, *results]) & running).any():
            self.meets_non_finite = True
            made[INFINITY] = _anywhere(np.isinf, results) & ~_anywhere(_not_finite, operands)
            made[NAN] = _anywhere(np.isnan, results) & ~_anywhere(np.isnan, operands)
        for kind, where in made.items():
            if kind not in self.found and (where := where & running).any():
                self.found[kind] = self._special(machine, kind, operation.node, operands, int(where.argmax()))
        return result

    def _special(self, machine: Machine, kind: str, node: syntax.Node, operands: Sequence[Data], row: int) -> Special:
        at, line, thread = machine.batch.pass_index, machine.line(node), machine.batch.thread(row)
        values = [x[row % len(x)].ravel() for x in operands]
        given = " and ".join(f"{x[0]:.6g}" if len(x) == 1 else f"({', '.join(f'{y:.6g}' for y in x)})" for x in values)
        what = "subnormal, which most GPUs flush to zero, is met" if kind == SUBNORMAL else f"{kind} is made"
        message = (
            f"The first {what} at {line_in_words(self._job, at, line)}: `{machine.text(node)}` of {given}, in {thread}."
        )
        return Special(kind, users_line(self._job.passes[at], line)[1], at, thread, message)
