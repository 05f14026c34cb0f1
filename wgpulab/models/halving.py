"""A float32 graph's steps in float16, as a converter would leave them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from ..core import dtypes
from ..core.dtypes import FLOAT16, FLOAT32, Array
from ..numerics import bits
from .graph import Step

_RESULT_TYPES = ("to", "dtype", "output_dtype", "output_datatype")


def halved_step(step: Step) -> Step:
    changed = {
        name: onnx.TensorProto.FLOAT16 for name in _RESULT_TYPES if step.attrs.get(name) == onnx.TensorProto.FLOAT
    }
    return replace(step, attrs={**step.attrs, **changed})


def halved_arguments(step: Step, arguments: Sequence[Any], originals: Sequence[Any]) -> list[Any]:
    """Each float32 input in float16 where the op takes that. Settings, such as Resize's scales, stay as they were."""
    schema, results = step.schema, []
    for position, (value, original) in enumerate(zip(arguments, originals, strict=True)):
        formal = schema.formal(position)
        if getattr(original, "dtype", None) != np.float32:  # nor is an input that is left out, or a sequence
            results.append(value)
        else:
            results.append(original if formal.setting else _as(value, FLOAT16 if FLOAT16 in formal.dtypes else FLOAT32))
    return results


def overflowing_input(step: Step, arguments: Sequence[Any]) -> str:
    """The name of the first input that holds a number too large for float16, such as a mask's constant."""
    for name, whole, half in zip(step.inputs, arguments, halved_arguments(step, arguments, arguments), strict=True):
        if half is not whole and (np.isinf(half) & np.isfinite(whole)).any():
            return name
    return ""


def _as(array: Array, dtype: dtypes.DType) -> Array:
    return array if dtypes.of(array) == dtype else bits.round_to(bits.widen(array), dtype)
