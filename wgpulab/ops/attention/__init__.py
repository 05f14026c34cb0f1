"""Attention, its linear form, and the rotary embedding."""

from . import dot_product, grouped_query, linear, multi_head, rotary, rotary_offsets

OPS = [dot_product.OP, linear.OP, rotary.OP, grouped_query.OP, *multi_head.OPS, rotary_offsets.OP]
