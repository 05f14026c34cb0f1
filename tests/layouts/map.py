"""Twelve rows give each of a pattern's forms to both operands. The last of three inputs is broadcast over them."""

LAYOUTS = {
    **{op: ["shape=12x9"] for op in ("Add", "Sub", "Mul", "Div", "Mod")},
    **{op: ["'shape=12x9;12x9;9'"] for op in ("Max", "Min", "Sum", "Mean")},
}
