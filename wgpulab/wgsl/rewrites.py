"""Changes to a shader's text. None moves a line, so errors keep their numbers."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..core.errors import InputError, brief
from . import types
from .module import Module
from .source import Edit


def with_overrides(module: Module, values: Mapping[str, Any]) -> str:
    """Make these values the overrides' defaults, each in the override's own type."""
    edits = []
    for name, value in values.items():
        override = module.declarations[name]
        if not isinstance(override.type, types.Scalar):
            raise next(module.problems(), module.source.error(override.start, f"`{name}` needs a scalar type"))
        text = f"override {name}: {override.type} = {_literal(name, value, override.type)}"
        edits.append(Edit(override.start, override.end, text))
    return module.source.edited(edits)


def _literal(name: str, value: Any, scalar: types.Scalar) -> str:
    given = np.asarray(value)
    if given.ndim or given.dtype.kind not in "biuf" or not np.isfinite(given):
        raise InputError(f"The override {name} must be one finite number or a bool.", "inputs")
    with np.errstate(all="ignore"):
        held = given.astype(scalar.numpy).item()
    if not (math.isfinite(held) if scalar.is_float else held == given.item()):
        raise InputError(f"The override {name} is {scalar}, which cannot hold {brief(value)}.", "inputs")
    return repr(held).lower()


def without_directives(module: Module, kept: Collection[str]) -> str:
    """Blank every `enable` and `requires`, but for these extensions."""
    edits = []
    for each in module.directives:
        names = [name for name in each.names if name in kept]
        edits.append(
            Edit(each.start, each.end, (f"enable {', '.join(names)};" if names else "").ljust(each.end - each.start))
        )
    return module.source.edited(edits)
