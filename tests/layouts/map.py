"""A first layout of rows that are not whole quads, with an input broadcast over them where the op has two."""

_VARIADIC = ("Max", "Min", "Sum", "Mean")

LAYOUTS = {
    **{op: ["'shape=12x9;12x9;9'"] for op in _VARIADIC},
    **{op: ["shape=12x9"] for op in ("Add", "Sub", "Mul", "Div", "Mod")},
}
