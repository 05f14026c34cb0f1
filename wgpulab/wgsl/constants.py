"""Operations that have a result at run time, but are errors once their operands are constant."""

import operator
from collections.abc import Iterator, Sequence

import numpy as np

from . import syntax, types
from .source import Source
from .syntax import Expression, Phase, Value

_EXACT = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_LANES = {"quadBroadcast": 4, "subgroupBroadcast": 128, "subgroupShuffle": 128}
_LANES |= dict.fromkeys(("subgroupShuffleUp", "subgroupShuffleDown", "subgroupShuffleXor"), 128)


def evaluated(expressions: Sequence[Expression]) -> Sequence[Expression]:
    """Leave out what a constant `false &&` or `true ||` skips."""
    skipped = {
        inner
        for node in expressions
        if isinstance(node, syntax.Binary) and node.operator in ("&&", "||") and node.left.type is types.BOOL
        if node.left.value is not None and node.left.value[0] == (node.operator == "||")
        for inner in node.right.bottom_up()
    }
    return [each for each in expressions if each not in skipped] if skipped else expressions


def undefined(source: Source, expressions: Sequence[Expression]) -> Iterator[tuple[int, str]]:
    """The constant divisors and shift counts that every compiler refuses."""
    for node in evaluated(expressions):
        is_constant = isinstance(node, syntax.Binary) and node.right.phase is Phase.CONST
        if is_constant and (reason := bad_operand(source, node)):
            yield node.start, reason


def bad_operand(source: Source, node: Expression | syntax.Assignment) -> str:
    if isinstance(node, syntax.Binary) and node.type is not types.UNKNOWN:
        left, right = node.left, node.right
    elif isinstance(node, syntax.Assignment):
        left, right = node.target, node.value
    else:
        return ""
    if not isinstance(right.value, np.ndarray) or not (scalar := left.type.scalar) or not scalar.is_integer:
        return ""
    if node.operator in ("/", "%") and not right.value.all():
        return f"{source.quote(node)} divides by zero"
    if node.operator in ("<<", ">>") and not left.type.is_abstract and right.value.max() >= 8 * scalar.size:
        return f"{source.quote(node)} shifts by {right.value.max()}, and {scalar} has only {8 * scalar.size} bits"
    return ""


def error(source: Source, node: Expression) -> str:
    """Why a browser refuses this node, if it does. Its operands are judged on their own."""
    if node.exact is not None and node.type.scalar and (reason := _misfit(node.exact, node.type.scalar)):
        return reason
    match node:
        case syntax.Binary() if node.value is not None and _overflows(node):
            return f"{source.quote(node)} overflows"
        case syntax.Index() if node.index.value is not None and node.type is not types.UNKNOWN:
            whole = node.base.type.target if isinstance(node.base.type, types.Pointer) else node.base.type
            count = whole.count if isinstance(whole, types.Array | types.Vector | types.Matrix) else None
            if not 0 <= (at := int(node.index.value[0])) < (count or at + 1):
                return f"index {at} is outside {source.quote(node.base)}" + (f", which has {count} items" * bool(count))
        case syntax.Call() if node.type is not types.UNKNOWN and (reason := _bad_arguments(node)):
            return reason
    if not _is_finite(node) and not isinstance(node, syntax.Name) and all(map(_is_finite, node.operands)):
        return (
            f"{source.quote(node)} is a constant, which may not be infinite or NaN. "
            "To get such a value, put its bits in a `let` first, and bitcast that"
        )
    return ""


def _is_finite(node: Expression) -> bool:
    return not isinstance(node.value, np.ndarray) or node.value.dtype.kind != "f" or bool(np.isfinite(node.value).all())


def _misfit(value: Value, scalar: types.Scalar) -> str:
    if isinstance(value, tuple):
        return next(filter(None, (_misfit(each, scalar) for each in value)), "")
    if scalar is types.BOOL or (scalar.is_integer and value.dtype.kind == "f"):
        return ""  # a float is clamped to an integer's range
    limits = np.finfo(scalar.numpy) if scalar.is_float else np.iinfo(scalar.numpy)
    low, high = (float(limits.min), float(limits.max)) if scalar.is_float else (limits.min, limits.max)
    for number in value.ravel().tolist():
        if np.isfinite(number) and not low <= number <= high:
            return f"{number!r} does not fit in {scalar}, which ends at {low if number < low else high!r}"
    return ""


def _overflows(node: syntax.Binary) -> bool:
    """An i32 or a u32 wraps around in a sum or a product, but not in a shift or a quotient."""
    a, b = node.left.value, node.right.value
    if a.dtype.kind not in "iu" or not (node.operator in ("<<", "/", "%") or node.left.type.is_abstract):
        return False
    limits = np.iinfo(a.dtype)
    for x, y in zip(*(each.tolist() for each in np.broadcast_arrays(a, b)), strict=True):
        if node.operator in ("/", "%"):
            exact = -x if y == -1 else 0
        else:
            exact = x << min(y, 64) if node.operator == "<<" else _EXACT.get(node.operator, min)(x, y)
        if not limits.min <= exact <= limits.max:
            return True
    return False


def _bad_arguments(call: syntax.Call) -> str:
    name, values = call.callee.text, [each.value for each in call.arguments]
    if call.callee.is_type:
        scalar, is_conversion = call.type.scalar, len(values) == 1 and isinstance(values[0], np.ndarray)
        if scalar and is_conversion and (scalar.is_float or call.arguments[0].type.is_abstract):
            return _misfit(values[0], scalar)
        return ""
    match name if call.callee.declaration is None else "", values:
        case "clamp", [_, np.ndarray() as low, np.ndarray() as high] if (low > high).any():
            return "`clamp` has its low bound above its high one"
        case "pow", [np.ndarray() as base, np.ndarray() as power] if ((base < 0) | (base == 0) & (power <= 0)).any():
            return "`pow` takes no negative base, and no zero to the power of zero or less"
        case "smoothstep", [np.ndarray() as low, np.ndarray() as high, _] if (low == high).any():
            return "`smoothstep` has equal edges"
        case "extractBits" | "insertBits", [*_, np.ndarray() as offset, np.ndarray() as count]:
            return f"`{name}` reaches past bit 32" if int(offset[0]) + int(count[0]) > 32 else ""
        case "ldexp", [_, np.ndarray() as exponent] if call.type.scalar:
            most = np.finfo(call.arguments[0].type.scalar.numpy).maxexp if call.arguments[0].type.scalar else 0
            return f"`ldexp` takes an exponent of {most} at most" if exponent.max() > most else ""
        case "pack2x16float" | "quantizeToF16", [np.ndarray() as given]:
            return _misfit(given, types.F16)
        case "subgroupBroadcast" | "quadBroadcast", _ if call.arguments[1].phase is not Phase.CONST:
            return f"`{name}` needs a constant lane. `subgroupShuffle` takes any"
        case builtin, [_, np.ndarray() as lane] if builtin in _LANES and not 0 <= lane[0] < _LANES[builtin]:
            return f"`{name}` takes 0 to {_LANES[name] - 1}, not {lane[0]}"
    return ""
