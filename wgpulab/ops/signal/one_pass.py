"""A whole FFT in one pass, for signals that fit workgroup memory."""

import itertools
import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.dtypes import FLOAT32, UINT32, UINT64, Array
from ...core.shapes import ceil_div, power_of_two_above
from ...program import Capabilities, Dispatch, Plan, Tensor, read, u32
from ..spec.variants import WORKGROUP, Variant
from .problem import Transform, radices_of

_RADICES = (16, 8, 4, 2, 3, 5, 7, 11, 13)
_POINT_BYTES = 5  # One part of each point is in workgroup memory at a time, with gaps between them.
_MOST_POINTS = 32 * WORKGROUP  # No more fit the registers.
_USUAL_WORKGROUP = 64


class _Stage(NamedTuple):
    radix: int
    done: int  # the length of the transforms that it joins
    held: int  # the points that each thread holds


def _roots(turns: Array, whole: int) -> Array:
    """e^(2 pi i turns / whole). Rounding makes zeros of the parts that should be."""
    return np.round(np.exp(2j * np.pi * turns / whole), 15)


def _table(stages: Sequence[_Stage]) -> Tensor:
    """The root for point t of a stage's butterfly at frequency f is number t * done + f. No two stages' overlap."""
    parts = [_roots(-np.outer(np.arange(1, radix), np.arange(done)).ravel(), radix * done) for radix, done, _ in stages]
    return Tensor.holding(np.concatenate([[1], *parts]).astype(np.complex64).view(np.uint64))


def _in_pairs(tensor: Tensor) -> Tensor:
    """View both parts of a complex number as one element, so that one access moves them."""
    return tensor.reshaped((tensor.size // 2,), UINT64 if tensor.dtype == FLOAT32 else UINT32)


def _build(transform: Transform, capabilities: Capabilities) -> Plan:
    points, radices = transform.length, radices_of(transform.length, _RADICES) or [1]
    share = capabilities.knob("points", 8 if capabilities.software else max(_RADICES))
    lanes = min(power_of_two_above(ceil_div(points, share)), WORKGROUP)
    workgroup = max(lanes, capabilities.knob("workgroup", _USUAL_WORKGROUP))
    signals = workgroup // lanes
    while signals * (points * _POINT_BYTES + 8) > capabilities.workgroup_bytes:
        signals //= 2
    stages = tuple(
        _Stage(radix, done, radix * ceil_div(points // radix, workgroup // signals))
        for radix, done in zip(radices, itertools.accumulate(radices, operator.mul, initial=1), strict=False)
    )
    odd = sorted({radix for radix in radices if radix % 2} - {1})
    options = {
        "workgroup": workgroup,
        "points": points,
        "signals": signals,
        "stages": stages,
        "most": max(each.held for each in stages),
        "odd_roots": tuple((radix, tuple(_roots(np.arange(radix), radix).tolist())) for radix in odd),
        "windowed": transform.window is not None,
        "inverse": transform.inverse,
        "is_half": transform.is_half,
        "is_padded": transform.x_view.shape[2] < points,
        "in_pieces": False,
    }
    bindings = transform.inputs | transform.output | {"roots": read(_table(stages))}
    sides = {"x": (transform.x, transform.x_view), "y": (transform.y, transform.y_view)}
    pairs = {name: _in_pairs(tensor) for name, (tensor, view) in sides.items() if view.shape[3] == 2}
    bindings |= {name: replace(bindings[name], buffer=tensor) for name, tensor in pairs.items()}
    options |= {"pairs": tuple(pairs), "stored": transform.x.dtype}
    uniforms = {name: u32(size) for name, size in transform.sizes.items()}
    workgroups = ceil_div(transform.signals, signals)
    dispatch = Dispatch(
        "signal/one_pass.wgsl", workgroups, bindings, uniforms, FLOAT32, options, ("signal/pairs.wgsl",)
    )
    return Plan([dispatch], [transform.y])


def _refusal(transform: Transform, capabilities: Capabilities) -> str | None:
    if transform.x.dtype.arithmetic != FLOAT32:
        return "it computes in float32"
    if transform.length * _POINT_BYTES + 8 > capabilities.workgroup_bytes or transform.length > _MOST_POINTS:
        return f"{transform.length:,} points do not fit workgroup memory"
    if not radices_of(transform.length, _RADICES):
        return f"{transform.length:,} has a prime factor above {_RADICES[-1]}"
    return None


VARIANT = Variant(
    "one_pass",
    "A mixed-radix FFT in registers, which reads and writes each signal once.",
    _build,
    _refusal,
    {"workgroup": (32, 64, 128, 256), "points": (4, 8, 16)},
)
