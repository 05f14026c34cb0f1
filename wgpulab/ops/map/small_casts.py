"""Cast's part for the small types, which go through a type of 32 bits."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...core.dtypes import FLOAT8_E8M0, FLOAT32, INT32, Array, DType
from ...numerics import bits
from ...program import Tensor, Uniform, f32, u32
from ..spec.node import Node
from .declare import formula
from .problem import Form, Map

# What each way of rounding to a power of two adds to a float32's bits before it drops their fraction.
ROUND_MODES = {"up": 0x7FFFFF, "down": 0, "nearest": 0x400000}
_INFINITY_SATURATES_SINCE = 24  # in the types that have no -0


@dataclass(frozen=True)
class Narrowing:
    """How a value becomes a small float."""

    to: DType
    saturates: bool = True
    saturates_infinity: bool = True
    round_mode: str = "up"

    @classmethod
    def of(cls, node: Node, to: DType) -> "Narrowing":
        saturates = node.flag("saturate") or "saturate" not in node.attrs
        spares_infinity = to.name.endswith("uz") and node.version < _INFINITY_SATURATES_SINCE
        mode = node.choice("round_mode", ROUND_MODES) if "round_mode" in node.attrs else "up"
        return cls(to, saturates, saturates and not spares_infinity, mode)

    @property
    def uniforms(self) -> dict[str, Uniform]:
        reach = FLOAT32.infinity_bits - (not self.saturates_infinity) if self.saturates else 0
        return {"limit": f32(self.to.limits[1]), "reach": u32(reach), "carry": u32(ROUND_MODES[self.round_mode])}

    def map(self, x: Tensor) -> Map:
        """Narrow from a type whose values float32 holds."""
        return _map("power" if self.to == FLOAT8_E8M0 else "limited", x, self.to, FLOAT32, "values", self.uniforms)

    def on_cpu(self, precise: Array) -> Array:
        low, high = self.to.limits
        if self.to == FLOAT8_E8M0:
            inside = np.clip(np.abs(precise), low, high)
            fraction, exponent = np.frexp(inside)
            is_raised = {"up": fraction > 0.5, "nearest": fraction >= 0.75, "down": False}[self.round_mode]
            is_held = (inside == np.abs(precise)) | (self.saturates & ~np.isnan(precise))
            return bits.from_bits(np.where(is_held, exponent + 126 + is_raised, 0xFF), self.to)
        if not self.to.has_nan:
            precise = np.where(np.isnan(precise), -0.0, precise)
        saturates = self.saturates & (np.isfinite(precise) | self.saturates_infinity)
        return bits.round_to(np.where(saturates, np.clip(precise, low, high), precise), self.to)


def _map(name: str, x: Tensor, to: DType, dtype: DType, form: Form, uniforms: Mapping[str, Uniform]) -> Map:
    return Map(formula(name, dtype, "small_casts", form=form), [x], Tensor(to, x.shape), dtype, uniforms)


def carrier(dtype: DType) -> DType:
    return FLOAT32 if dtype.is_float else INT32


def same_value(x: Tensor, to: DType) -> Map:
    """Convert between a small type and its carrier. An integer that does not fit keeps its low bits."""
    return _map("same_value", x, to, carrier(to), "values", {})


def held_or_zero(x: Tensor, to: DType) -> Map:
    """Narrow an int32 that was a float. ONNX leaves one that does not fit undefined, and its own tests expect 0."""
    return _map("held_or_zero", x, to, INT32, "values", {})


def rounded_to_odd(x: Tensor) -> Map:
    return _map("rounded_to_odd", x, FLOAT32, x.dtype, "bits", {})
