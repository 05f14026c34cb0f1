"""Elementwise ops: each output element is a function of one element of each input, after broadcasting."""

from . import activations, arithmetic, casts, logic, quantization, selection, variadic

OPS = [op for module in (activations, arithmetic, casts, logic, quantization, selection, variadic) for op in module.OPS]
