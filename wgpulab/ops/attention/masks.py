"""What a kernel is given for shaders/attention/masks.wgsl and logits.wgsl."""

from collections.abc import Hashable
from dataclasses import dataclass

from ...core import shapes
from ...core.dtypes import BOOL, DType
from ...program import Binding, Uniform, View, i32, read, u32
from ..common import precision
from ..common.steps import Steps
from .problem import Attention

# Beyond every key, yet small enough that sums of positions stay inside an i32.
FAR = 2**29


@dataclass(frozen=True)
class Masks:
    bindings: dict[str, Binding]
    uniforms: dict[str, Uniform]
    options: dict[str, Hashable]

    @classmethod
    def of(cls, problem: Attention, steps: Steps, working: DType) -> "Masks":
        bindings, mask, (left, right) = {}, problem.mask, problem.window
        if mask:
            padded = (1,) * (4 - len(mask.shape)) + mask.shape
            strides = tuple(step * (size != 1) for size, step in zip(padded, shapes.strides(padded), strict=True))
            entries = mask if mask.dtype == BOOL else precision.readable(steps, mask, working)
            bindings["mask"] = read(entries, view=View(padded, strides))
        if problem.lengths:
            bindings["lengths"] = read(problem.lengths)
        uniforms = {
            "heads": u32(problem.q.heads),
            "group": u32(problem.group),
            "queries": u32(problem.q.length),
            "keys": u32(problem.keys),
            "masked_keys": u32(mask.shape[-1] if mask else problem.keys),
            "past": u32(problem.past),
            "left": i32(min(left, FAR)),
            "right": i32(min(right, FAR)),
            "scale": precision.real(problem.scale, working),
            "softcap": precision.real(problem.softcap, working),
        }
        options: dict[str, Hashable] = {
            "mask": mask and ("bool" if mask.dtype == BOOL else "added"),
            "has_lengths": bool(problem.lengths),
            "caps": problem.softcap > 0,
            "far": FAR,
        }
        return cls(bindings, uniforms, options)
