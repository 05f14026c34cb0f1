"""The arithmetic that one thread does for an expression, as it is written. A compiler may save some of it."""

from collections.abc import Iterator
from typing import NamedTuple

from ...wgsl import operators, syntax, types
from ...wgsl.builtins import BUILTINS
from .warps import WARP

# The cycles that a warp takes on the model GPU, which issues four instructions in a cycle.
_INSTRUCTION, _SPECIAL, _DIVISION, _DIVISION_BY_CONSTANT = 0.25, 2, 5, 1
_TENSOR_CORE_GAIN = 8
_SPECIALS = "exp exp2 log log2 pow sqrt inverseSqrt sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh"
_FREE = ("abs", "bitcast", "select", "transpose")
_FLOP_BY_LANE = {"fma": 2, "clamp": 2, "mix": 3, "cross": 3, "length": 2, "distance": 3, "normalize": 3}


class Work(NamedTuple):
    node: syntax.Node
    flop: float = 0
    integer_ops: int = 0  # Comparisons are among these.
    cycles: float = 0
    is_division: bool = False  # of integers, by a number that is not known to the compiler


def work_in(node: syntax.Node) -> Iterator[Work]:
    """Give the work of a condition, or of a statement that holds no others."""
    roots = [node] if isinstance(node, syntax.Expression) else []
    if isinstance(node, syntax.Declaration | syntax.Assignment | syntax.Evaluation):
        roots = [each for each in node.expressions if each]
    for each in (x for root in roots for x in root.bottom_up() if x.value is None):
        if isinstance(each, syntax.Binary):
            yield _binary(each, each.operator, each.left, each.right)
        elif isinstance(each, syntax.Call) and not each.callee.declaration and not each.callee.is_type:
            yield _built_in(each)
    if isinstance(node, syntax.Assignment) and node.operator:
        yield _binary(node, node.operator, node.target, node.value)


def _floats(node: syntax.Node, flop: float) -> Work:
    return Work(node, flop, cycles=flop / 2 * _INSTRUCTION)  # Most products fuse with a sum.


def _binary(node: syntax.Node, operator: str, left: syntax.Expression, right: syntax.Expression) -> Work:
    a, b = left.type, right.type
    lanes = max(a.values, b.values)
    if not (a.scalar and a.scalar.is_float) or operator in operators.COMPARISONS:
        is_division = operator in ("/", "%") and right.value is None
        is_odd = operator in ("/", "%") and not is_division and bool((right.value & (right.value - 1)).any())
        cycles = _DIVISION if is_division else _DIVISION_BY_CONSTANT if is_odd else _INSTRUCTION
        return Work(node, 0, lanes, lanes * cycles, is_division)
    if operator == "*" and min(a.values, b.values) > 1 and types.Matrix in (type(a), type(b)):
        terms = a.count if isinstance(a, types.Matrix) else a.values
        return _floats(node, a.values * b.values // terms**2 * (2 * terms - 1))
    if operator in ("/", "%") and right.value is None:
        return Work(node, lanes, cycles=lanes * _SPECIAL)
    return _floats(node, lanes)


def _built_in(call: syntax.Call) -> Work:
    name, given = call.callee.text, [each.type for each in call.arguments]
    if name.startswith("subgroupMatrixMultiply") and isinstance(left := given[0], types.SubgroupMatrix):
        flop = 2 * left.columns * call.type.values / WARP
        return Work(call, flop, cycles=_floats(call, flop).cycles / _TENSOR_CORE_GAIN)
    if name.startswith(("subgroup", "quad")) and given and not name.startswith("subgroupMatrix"):
        is_reduction = name.endswith(("Add", "Mul", "Min", "Max"))
        is_float = is_reduction and bool(given[0].scalar and given[0].scalar.is_float)
        return Work(call, given[0].values * is_float, cycles=given[0].values * (5 if is_reduction else 1))
    if name in _FREE or name not in BUILTINS or BUILTINS[name].compute is None:
        return Work(call)
    lanes = given[0].values
    if not (given[0].scalar and given[0].scalar.is_float):
        return Work(call, 0, lanes, lanes * _INSTRUCTION)
    if name in _SPECIALS.split():
        return Work(call, lanes, cycles=lanes * _SPECIAL)
    return _floats(call, 2 * lanes - 1 if name == "dot" else lanes * _FLOP_BY_LANE.get(name, 1))
