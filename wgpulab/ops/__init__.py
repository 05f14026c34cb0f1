"""The operators. Each lowers to a problem that some kernels solve, and has a CPU reference of its own."""

import importlib
import pkgutil

from .spec.registry import FAMILY_OF, OPS, find_op, register

__all__ = ["FAMILY_OF", "OPS", "find_op"]

# Every other package here is a family, and lists its ops in OPS.
register(
    (each.name, importlib.import_module(f".{each.name}", __name__).OPS)
    for each in pkgutil.iter_modules(__path__)
    if each.ispkg and each.name not in ("spec", "common")
)
