"""Attention, its linear form, and the rotary embedding.

Grouped heads share their keys and values without copies. In `steps`, logits have an unbounded exponent, so huge inputs
give finite weights, and many scores are worked out in pieces.

In LinearAttention each column of a head's state evolves by itself. Under the delta rule a column's error grows by at
most the norm of I − β k kᵀ in a step, which gives its bound.
"""

from . import dot_product, gates, grouped_query, linear, multi_head, rotary, rotary_offsets, rotary_sections

OPS = [dot_product.OP, *linear.OPS, rotary.OP, grouped_query.OP, *multi_head.OPS, rotary_offsets.OP]
OPS += [rotary_sections.OP, *gates.OPS]
