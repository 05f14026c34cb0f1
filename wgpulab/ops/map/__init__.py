"""Elementwise ops: each output element is a function of one element of each input, after broadcasting.

Each op is a formula in shaders/map/formulas/, inside a kernel that broadcasts. Comparing, choosing and rounding work on
bits. Arithmetic uses the driver's floats where flushing cannot matter, and settles the last bit of a quotient or a root
with an integer remainder. Other elements go through soft_float.wgsl, which is IEEE arithmetic on integers.
"""

from . import activations, arithmetic, casts, logic, quantization, selection, variadic

OPS = [op for module in (activations, arithmetic, casts, logic, quantization, selection, variadic) for op in module.OPS]
