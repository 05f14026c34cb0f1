"""The text of names, types and constants, and of the helper functions that stand in for what wgpu gets wrong."""

import numpy as np

from .. import operators, types
from ..module import Module
from ..syntax import Declaration, Value
from ..types import Scalar, Type

_MOST_ZEROS = 64
_SUFFIXES = {scalar: suffix for suffix, scalar in types.SUFFIXES.items()}


def name_of(declaration: Declaration) -> str:
    """A name that nothing else has, so that nothing is shadowed."""
    return f"{declaration.name}_{declaration.start}"


class Spelling:
    def __init__(self, module: Module) -> None:
        self._structs = {each.type: name_of(each) for each in module.declarations.values() if each.kind == "struct"}
        self.helpers: dict[str, str] = {}  # each declaration, by its text without its name

    def type(self, held: Type) -> str:
        if isinstance(held, types.Array):
            return f"array<{self.type(held.item)}{f', {held.count}' if held.count else ''}>"
        return self._structs.get(held) or str(held)

    def constant(self, held: Type, value: Value) -> str:
        """Raises ValueError for one that WGSL cannot spell. A table is declared once, however often it is used."""
        text = self._literal(held, value)
        return self._declared("const", f" = {text};") if isinstance(value, tuple) else text

    def zero(self, held: Type) -> str:
        """A small one is spelled out, since SwiftShader can find a swizzle of `vec3i()` unequal to zero."""
        return self._literal(held, operators.zero(held)) if held.values <= _MOST_ZEROS else f"{self.type(held)}()"

    def _literal(self, held: Type, value: Value) -> str:
        if isinstance(held, types.Array):
            items = [self._literal(held.item, each) for each in value]
        elif isinstance(held, types.Struct) and held in self._structs:
            items = list(map(self._literal, held.members.values(), value))
        elif isinstance(held, types.Struct) or not held.scalar or not np.isfinite(value).all():
            raise ValueError
        else:
            items = [_number(held.scalar, each) for each in value.ravel().tolist()]
        return items[0] if isinstance(held, Scalar) else f"{self.type(held)}({', '.join(items)})"

    def _declared(self, keyword: str, rest: str) -> str:
        declaration = self.helpers.setdefault(rest, f"{keyword} wgpulab_h{len(self.helpers)} {rest}")
        return declaration.split(maxsplit=2)[1]

    def remainder(self, held: Type) -> str:
        """wgpu leaves a negative operand of `%` to Vulkan, where NVIDIA makes `-1 % 8` come out as 7."""
        body = f"return select(a - a / b * b, {held}(0), b == {held}(0));"
        return self._declared("fn", f"(a: {held}, b: {held}) -> {held} {{ {body} }}")

    def bitcast(self, given: Type, wanted: Type) -> str:
        """wgpu ignores a change in the number of lanes, so this goes by way of 32-bit words."""
        assert given.scalar and wanted.scalar
        lanes = [f"a[{at}]" for at in range(given.values)] if given.values > 1 else ["a"]
        if given.scalar.size == 2:
            words = [f"pack2x16float(vec2(f32({x}), f32({y})))" for x, y in zip(lanes[::2], lanes[1::2], strict=True)]
        elif given.scalar.size == 8:
            words = [f"u32(bitcast<u64>({each}) >> {shift}u)" for each in lanes for shift in (0, 32)]
        else:
            words = [f"bitcast<u32>({each})" for each in lanes]
        if wanted.scalar.size == 2:
            # Mesa 22 loses the high half when it unpacks a constant.
            items = [f"f16(unpack2x16float({each} >> {shift}u).x)" for each in words for shift in (0, 16)]
        elif wanted.scalar.size == 8:
            pairs = zip(words[::2], words[1::2], strict=True)
            items = [f"bitcast<{wanted.scalar}>(u64({low}) | (u64({high}) << 32u))" for low, high in pairs]
        else:
            items = [f"bitcast<{wanted.scalar}>({each})" for each in words]
        return self._declared("fn", f"(a: {given}) -> {wanted} {{ return {wanted}({', '.join(items)}); }}")


def _number(scalar: Scalar, number: float) -> str:
    if scalar is types.BOOL:
        return str(number).lower()
    suffix = _SUFFIXES[scalar]
    if scalar.numpy.kind == "i" and number == np.iinfo(scalar.numpy).min:  # a literal has no sign, so it overflows
        return f"({number + 1}{suffix} - 1{suffix})"
    text = f"{number!r}{suffix}"
    return f"({text})" if text.startswith("-") else text
