"""Attention, its linear form, and the rotary embedding."""

from . import dot_product, linear, rotary

OPS = [dot_product.OP, linear.OP, rotary.OP]
