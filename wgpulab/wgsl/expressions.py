"""Gives each expression its type, its declaration if it is a name, and its value if it is constant."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import constructors, operators, subgroup_matrices, syntax, types
from .builtins import BUILTINS, reinterpreted
from .source import Source
from .syntax import Declaration, Expression, Name, Phase
from .types import UNKNOWN, Array, Matrix, Mismatch, Pointer, Scalar, Type, Vector

_MOST_FOLDED = 2**16  # scalars in one constant
_PHASES = {"override": Phase.OVERRIDE, **dict.fromkeys(("var", "let", "field"), Phase.RUNTIME)}
# Textures, tables and untyped buffers are never bound here, so only a driver needs to know their functions.
_UNTYPED = re.compile("texture[A-Z]|(buffer(View|ArrayView|Length)|(has|get)Resource)$")


class Resolver:
    """What is wrong goes to `problems`, and the rest is still resolved: the driver has the last word on validity."""

    def __init__(self, source: Source) -> None:
        self.source, self.quote = source, source.quote
        self.problems: list[tuple[int, str]] = []  # an offset and a reason
        self.expressions: list[Expression] = []  # every one, each after its operands
        self._in_templates: set[Expression] = set()  # of the expression that is being resolved
        self.undeclared: list[Name] = []
        self.undeclared_members: list[tuple[str, str]] = []  # as `params` and `axis`
        self.scopes: list[dict[str, Declaration]] = [{}]
        self.owner = Declaration(0, 0, "const", "")  # the module's declaration that is being resolved
        self._rules: dict[type, Callable[[Any], None]] = {
            syntax.Literal: self._literal,
            Name: self._name,
            syntax.Call: self._call,
            syntax.Unary: self._unary,
            syntax.Binary: self._binary,
            syntax.Index: self._index,
            syntax.Member: self._member,
        }

    def resolve(self, expression: Expression, may_be_type: bool = False) -> Type:
        self.expressions += (nodes := expression.bottom_up())
        names = (each.callee if isinstance(each, syntax.Call) else each for each in nodes)
        self._in_templates = {inner for each in names if isinstance(each, Name) for inner in each.template}
        for node in nodes:
            for each in node.operands:
                node.phase = max(node.phase, each.phase)
            try:
                self._rules[type(node)](node)
                is_placed = node in self._in_templates or (may_be_type and node is expression)
                if isinstance(node, Name) and node.is_type and not is_placed:
                    raise Mismatch(f"`{node.text}` is a type, and a value is needed here")
            except Mismatch as mismatch:
                node.type, node.value = UNKNOWN, None
                self.problems.append((node.start, str(mismatch)))
        return expression.type

    def resolve_type(self, name: Name) -> Type:
        if self.resolve(name, may_be_type=True) is not UNKNOWN and not name.is_type:
            self.problems.append((name.start, f"`{name.text}` is not a type"))
        return name.type if name.is_type else UNKNOWN

    def expect(self, expression: Expression, wanted: Type, role: str) -> None:
        """Convert a resolved expression to the type that its place needs."""
        if types.converts(expression.type, wanted):
            _convert(expression, wanted)
        elif UNKNOWN not in (expression.type, wanted):
            self.problems.append((expression.start, f"{role} is {wanted}, but {self.describe(expression)}"))

    def describe(self, *expressions: Expression) -> str:
        return " and ".join(f"{self.quote(each)} is {each.type}" for each in expressions[:4])

    def _literal(self, node: syntax.Literal) -> None:
        number: float
        text = node.text.lower()
        if text in ("true", "false"):
            scalar, number = types.BOOL, text == "true"
        elif not node.is_float:
            digits = text.rstrip("liu")
            scalar = types.SUFFIXES.get(text[len(digits) :], types.ABSTRACT_INT)
            if len(digits) > 40 or (number := int(digits, 16 if "x" in text else 10)) > np.iinfo(scalar.numpy).max:
                raise Mismatch(f"{self.quote(node)} is too large for {'WGSL' if scalar.is_abstract else scalar}")
        else:
            digits = text if "x" in text and "p" not in text else text.rstrip("lfh")
            scalar = types.SUFFIXES.get(text[len(digits) :], types.ABSTRACT_FLOAT)
            try:
                number = float.fromhex(digits) if "x" in text else float(digits)
            except OverflowError:
                raise Mismatch(f"{self.quote(node)} is too large for WGSL") from None
            node.exact = np.array([number])
        node.type, node.value = scalar, np.array([number], scalar.numpy)

    def _look_up(self, node: Name) -> Declaration | None:
        for scope in reversed(self.scopes):
            if found := scope.get(node.text):
                if scope is self.scopes[0]:
                    self.owner.uses.add(found)
                node.declaration = found
                return found
        return None

    def _name(self, node: Name) -> None:
        if found := self._look_up(node):
            if found.kind == "fn":
                raise Mismatch(f"`{node.text}` is a function, so it needs brackets")
            node.type, node.value, node.root = found.type, found.value, found.root
            node.is_type, node.is_reference = found.kind in ("alias", "struct"), found.kind == "var"
            node.phase = _PHASES.get(found.kind, Phase.CONST)
        elif node.text in types.PREDECLARED:
            node.type, node.is_type = types.PREDECLARED[node.text], True
        elif node.text in constructors.GENERATORS:
            node.is_type = True
            node.type = constructors.generated_type(node.text, node.template)
        elif constructors.OPAQUE.fullmatch(node.text):
            node.type, node.is_type = types.Opaque(node.text), True
        elif not (node in self._in_templates and constructors.ENUMERANT.fullmatch(node.text)):
            self.undeclared.append(node)
            raise Mismatch(f"`{node.text}` is not declared")

    def _call(self, node: syntax.Call) -> None:
        callee, arguments = node.callee, node.arguments
        if isinstance(self.owner, syntax.Function):
            self.owner.calls.append(node)
        found = self._look_up(callee)
        if isinstance(found, syntax.Function):
            node.phase = Phase.RUNTIME
            if len(arguments) != len(found.fields):
                raise Mismatch(f"`{found.name}` takes {len(found.fields)} arguments, not {len(arguments)}")
            for argument, parameter in zip(arguments, found.fields, strict=True):
                self.expect(argument, parameter.type, f"`{found.name}`'s parameter `{parameter.name}`")
            node.type = found.type
            return
        is_builtin = not found and (callee.text in BUILTINS or callee.text in ("bitcast", *subgroup_matrices.BUILTINS))
        is_inferred = not found and callee.text in constructors.GENERATORS and not callee.template
        if not (found or is_builtin) and _UNTYPED.match(callee.text):
            node.phase = Phase.RUNTIME
            return
        if not (is_builtin or is_inferred):
            self._name(callee)
            node.type = callee.type
        if any(each.type is UNKNOWN for each in arguments) or not (
            is_builtin or is_inferred or node.type is not UNKNOWN
        ):
            return
        try:
            self._builtin(node) if is_builtin else self._construct(node, is_inferred)
        except Mismatch as mismatch:
            reason = str(mismatch) or self.describe(*arguments) or "it needs some"
            raise Mismatch(f"{self.quote(callee)} cannot take these arguments: {reason}") from None

    def _builtin(self, node: syntax.Call) -> None:
        name, arguments = node.callee.text, node.arguments
        if name == "bitcast":
            return self._bitcast(node)
        if name in subgroup_matrices.BUILTINS:
            (wanted, node.type), node.phase = subgroup_matrices.signature(node), Phase.RUNTIME
            return _convert_all(arguments, wanted)
        builtin = BUILTINS[name]
        node.phase = node.phase if builtin.compute else Phase.RUNTIME
        wanted, node.type = builtin.signature([each.type for each in arguments])
        is_constant = builtin.compute is not None and all(each.value is not None for each in arguments)
        if not is_constant:
            wanted, node.type = [each.concrete() for each in wanted], node.type.concrete()
        _convert_all(arguments, wanted)
        if is_constant and builtin.compute:
            try:
                node.value = builtin.compute(*(each.value for each in arguments))
            except ValueError:  # as the determinant of a matrix that is not square
                raise Mismatch from None
        return None

    def _bitcast(self, node: syntax.Call) -> None:
        match node.callee.template, node.arguments:
            case [Name(is_type=True, type=Scalar() | Vector() as target)], [argument] if target.scalar:
                is_word = argument.type.scalar is types.ABSTRACT_INT and not _is_negative(argument)
                _convert(argument, argument.type.with_scalar(types.U32) if is_word else argument.type.concrete())
                given = argument.type
                if (
                    isinstance(given, Scalar | Vector)
                    and given.size == target.size
                    and types.BOOL not in (given.scalar, target.scalar)
                ):
                    node.type = target
                    node.value = None if argument.value is None else reinterpreted(argument.value, target.scalar.numpy)
                    return
        raise Mismatch

    def _construct(self, node: syntax.Call, is_inferred: bool) -> None:
        arguments, given = node.arguments, [each.type for each in node.arguments]
        is_constant = all(each.value is not None for each in arguments)
        if is_inferred:
            built = constructors.inferred_type(node.callee.text, given)
            node.type = node.callee.type = built if is_constant else built.concrete()
            node.callee.is_type = True
        if not node.callee.is_type:
            raise Mismatch("it is no function")
        if isinstance(node.type, types.Opaque):
            return
        _convert_all(arguments, wanted := constructors.parameters(node.type, given))
        if is_constant and node.type.values <= _MOST_FOLDED and not subgroup_matrices.is_inside(node.type):
            node.value = constructors.value(node.type, [each.value for each in arguments], wanted)

    def _unary(self, node: syntax.Unary) -> None:
        operand, root = node.operand, node.operand.root
        if node.operator in "&*":
            node.root = root
        if operand.type is UNKNOWN:
            return
        if node.operator == "&" and operand.is_reference and root:
            holder = root.type if isinstance(root.type, Pointer) else root
            node.type = Pointer(holder.space, operand.type, holder.access)
        elif node.operator == "*" and isinstance(operand.type, Pointer):
            node.type, node.is_reference = operand.type.target, True
        else:
            try:
                if node.operator in "&*":
                    raise Mismatch
                node.type = operators.unary_type(node.operator, operand.type)
            except Mismatch:
                raise Mismatch(f"`{node.operator}` does not apply here: {self.describe(operand)}") from None
            node.value = None if operand.value is None else operators.UNARY[node.operator](operand.value)

    def _binary(self, node: syntax.Binary) -> None:
        left, right = node.left, node.right
        node.type = self.apply(node.operator, left, right)
        if node.type is not UNKNOWN and left.value is not None and right.value is not None:
            node.value = operators.binary_function(node.operator, left.type, right.type)(left.value, right.value)

    def apply(self, operator: str, left: Expression, right: Expression) -> Type:
        """Convert the operands of a binary operator, and return its type."""
        if left.type is UNKNOWN or right.type is UNKNOWN:
            return UNKNOWN
        if operator in ("<<", ">>") and right.value is None:
            _convert(left, left.type.concrete())
        try:
            a, b, result = operators.binary_types(operator, left.type, right.type)
        except Mismatch:
            raise Mismatch(f"`{operator}` cannot combine these: {self.describe(left, right)}") from None
        _convert(left, a)
        _convert(right, b)
        return result

    def _inside(self, node: syntax.Index | syntax.Member) -> Type:
        """The type that is indexed. A part of some memory is memory too."""
        base = node.base
        node.root, node.is_reference = base.root, base.is_reference or isinstance(base.type, Pointer)
        return base.type.target if isinstance(base.type, Pointer) else base.type

    def _index(self, node: syntax.Index) -> None:
        base, index = node.base, node.index
        if index.value is None:
            _convert(base, base.type.concrete())
        if (whole := self._inside(node)) is UNKNOWN or whole == types.Opaque("binding_array"):
            return
        if not isinstance(whole, Array | Vector | Matrix):
            raise Mismatch(f"only an array, a vector or a matrix has an index, and {self.describe(base)}")
        if index.type is not UNKNOWN and not (isinstance(index.type, Scalar) and index.type.is_integer):
            raise Mismatch(f"an index is i32 or u32, but {self.describe(index)}")
        _convert(index, index.type.concrete())
        node.type = whole.item
        if base.value is not None and index.value is not None:
            if not 0 <= (at := int(index.value[0])) < len(base.value):
                raise Mismatch(f"index {at} is outside {self.quote(base)}, which has {len(base.value)} items")
            node.value = base.value[at : at + 1] if isinstance(whole, Vector) else base.value[at]

    def _member(self, node: syntax.Member) -> None:
        base, whole = node.base, self._inside(node)
        if isinstance(whole, types.Struct) and node.name in whole.members:
            node.type, node.positions = whole.members[node.name], (whole.positions[node.name],)
            node.value = base.value and base.value[node.positions[0]]
        elif isinstance(whole, Vector) and (lanes := _lanes(node.name, whole.count)):
            node.type, node.positions = Vector(whole.item, len(lanes)) if len(lanes) > 1 else whole.item, lanes
            node.value = None if base.value is None else base.value[list(lanes)]
        elif whole is not UNKNOWN:
            raise Mismatch(f"{self.describe(base)}, which has no `{node.name}`")
        elif isinstance(base, Name) and base.declaration is None:
            self.undeclared_members.append((base.text, node.name))


def _is_negative(node: Expression) -> bool:
    return isinstance(node.value, np.ndarray) and bool((node.value < 0).any())


def _lanes(swizzle: str, count: int) -> tuple[int, ...]:
    letters = ("xyzw" if swizzle[0] in "xyzw" else "rgba")[:count]
    return tuple(map(letters.index, swizzle)) if len(swizzle) <= 4 and set(swizzle) <= set(letters) else ()


def _convert(expression: Expression, wanted: Type) -> None:
    if expression.type is not wanted and expression.type.is_abstract and wanted.scalar:
        expression.type = wanted
        if expression.value is not None:
            expression.exact = expression.value if expression.exact is None else expression.exact
            expression.value = operators.converted(expression.value, wanted.scalar)


def _convert_all(arguments: Sequence[Expression], wanted: Sequence[Type]) -> None:
    if len(arguments) != len(wanted) or not all(map(types.converts, (each.type for each in arguments), wanted)):
        raise Mismatch
    for argument, each in zip(arguments, wanted, strict=True):
        _convert(argument, each)
