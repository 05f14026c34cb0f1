"""For an Op's `formula`: the textbook's steps on values that carry their error, with a driver's built-ins."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ...core.dtypes import Array
from ...numerics.accuracy import Accuracy, Driver, roundoff, ulp
from ...numerics.balls import Ball
from ..spec.node import Node


@dataclass(frozen=True)
class BuiltIns:
    node: Node
    accuracy: Accuracy

    def ball(self, values: Array) -> Ball:
        # A step that may round either way is off by twice as much.
        unit = roundoff(self.accuracy.dtype) * (2 if self.accuracy.has_poor_built_ins else 1)
        return replace(Ball.of(values, self.accuracy.dtype), roundoff=unit)

    def number(self, value: float) -> Ball:
        """A constant, which the shader holds rounded."""
        exact = self.ball(np.asarray(value))
        return exact.rounded(exact.value, 0)

    def setting(self, name: str) -> Ball:
        return self.number(float(np.float32(self.node.attrs[name])))

    def call(self, function: Callable[[Array], Array], x: Ball, name: str = "") -> Ball:
        """A monotonic function, or any function of an input."""
        y = x.through(function, 0, lowest=0 if function is np.log else -np.inf)
        return y.rounded(y.value, y.error + self.accuracy.error(name or function.__name__, x.value, y.value), 0)

    def exp(self, x: Ball) -> Ball:
        return self.call(np.exp, x)

    def log(self, x: Ball) -> Ball:
        return self.call(np.log, x)

    def tanh(self, x: Ball) -> Ball:
        return self.call(np.tanh, x)

    def within_ulps(self, precise: Array, ulps: float) -> Ball:
        return replace(self.ball(precise), error=ulps * ulp(precise, self.accuracy.dtype))

    def either_way(self, precise: Ball) -> Ball:
        """One correctly rounded step, whose direction WGSL leaves to the driver."""
        return self.within_ulps(precise.value, 0 if self.accuracy.driver == Driver.DECENT else 0.4999)


Steps: TypeAlias = Callable[..., Ball]  # of the built-ins, and then each input


def textbook_formula(steps: Steps) -> Callable[[Node, Accuracy], Ball]:
    def formula(node: Node, accuracy: Accuracy) -> Ball:
        built_ins = BuiltIns(node, accuracy)
        return steps(built_ins, *map(built_ins.ball, np.broadcast_arrays(*node.inputs)))

    return formula
