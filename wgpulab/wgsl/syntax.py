"""The syntax tree. The parser fills the first fields of each node; resolving fills those that have defaults."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, TypeAlias

from .types import UNKNOWN, Type

# A scalar is an array of shape (1,), a vector (lanes,), and a matrix (columns, rows). Arrays and structs are tuples.
Value: TypeAlias = Any


class Phase(IntEnum):
    """The earliest time at which an expression's value is known."""

    CONST = 0
    OVERRIDE = 1
    RUNTIME = 2


@dataclass(eq=False, repr=False, slots=True)
class Node:
    start: int  # offsets in the source
    end: int


@dataclass(eq=False, repr=False, slots=True)
class Expression(Node):
    """A constant expression has its `value`, already converted to the type in which it is used."""

    type: Type = field(default=UNKNOWN, kw_only=True)
    value: Value = field(default=None, kw_only=True)
    # This is the value before it was converted or rounded to `type`, if it was.
    exact: Value = field(default=None, kw_only=True)
    phase: Phase = field(default=Phase.CONST, kw_only=True)
    is_bracketed: bool = field(default=False, kw_only=True)  # then `start` and `end` take in the brackets
    # It names memory, and `type` is what that holds.
    is_reference: bool = field(default=False, kw_only=True)
    # For a reference or a pointer: the variable, or the pointer parameter, that it leads into.
    root: "Declaration | None" = field(default=None, kw_only=True)

    @property
    def operands(self) -> "Sequence[Expression]":
        return ()

    def bottom_up(self) -> "list[Expression]":
        """Its nodes in the order of evaluation. A long sum is as deep as it is long, so nothing may recurse."""
        order, pending = [], [self]
        while pending:
            order.append(node := pending.pop())
            pending += node.operands
        return order[::-1]


@dataclass(eq=False, repr=False, slots=True)
class Literal(Expression):
    text: str
    is_float: bool


@dataclass(eq=False, repr=False, slots=True)
class Name(Expression):
    text: str
    template: Sequence[Expression]
    declaration: "Declaration | None" = None  # None for one that is predeclared, or not declared at all
    is_type: bool = False  # then `type` is the one that it names

    @property
    def operands(self) -> Sequence[Expression]:
        return self.template


@dataclass(eq=False, repr=False, slots=True)
class Call(Expression):
    """This calls a function, a built-in or a constructor. The callee is no operand, but its template arguments are."""

    callee: Name
    arguments: Sequence[Expression]

    @property
    def operands(self) -> Sequence[Expression]:
        return (*self.callee.template, *self.arguments)


@dataclass(eq=False, repr=False, slots=True)
class Unary(Expression):
    operator: str
    operand: Expression

    @property
    def operands(self) -> Sequence[Expression]:
        return (self.operand,)


@dataclass(eq=False, repr=False, slots=True)
class Binary(Expression):
    operator: str
    left: Expression
    right: Expression

    @property
    def operands(self) -> Sequence[Expression]:
        return self.left, self.right


@dataclass(eq=False, repr=False, slots=True)
class Index(Expression):
    base: Expression  # may be a pointer, as for a Member
    index: Expression

    @property
    def operands(self) -> Sequence[Expression]:
        return self.base, self.index


@dataclass(eq=False, repr=False, slots=True)
class Member(Expression):
    """A struct's member, or a vector's lanes."""

    base: Expression
    name: str
    positions: tuple[int, ...] = ()

    @property
    def operands(self) -> Sequence[Expression]:
        return (self.base,)


@dataclass(eq=False, repr=False, slots=True)
class Attribute(Node):
    name: str
    arguments: Sequence[Expression]


@dataclass(eq=False, repr=False, slots=True)
class Statement(Node):
    filters: Sequence[Attribute] = field(default=(), kw_only=True)  # the @diagnostic attributes before it

    @property
    def children(self) -> "Sequence[Statement | None]":
        return ()

    @property
    def expressions(self) -> Sequence[Expression | None]:
        """The statement evaluates these expressions when it runs, apart from its children's."""
        return ()

    def walk(self) -> "Iterator[Statement]":
        """Itself, and every statement inside it."""
        pending: list[Statement] = [self]
        while pending:
            yield (statement := pending.pop())
            pending += filter(None, reversed(statement.children))


@dataclass(eq=False, repr=False, slots=True)
class Declaration(Statement):
    """`kind` is its keyword, or `field` for a parameter or a struct's member."""

    kind: str
    name: str
    annotation: Name | None = None
    initializer: Expression | None = None
    attributes: Sequence[Attribute] = ()
    space: str = ""  # of a var
    access: str = ""
    names_access: bool = field(default=False, kw_only=True)  # or else `access` is its space's default
    type: Type = UNKNOWN
    value: Value = None  # of a const, or an override's default
    root: "Declaration | None" = None  # where a pointer leads
    fields: "Sequence[Declaration]" = ()  # a struct's members, or a function's parameters
    uses: "set[Declaration]" = field(default_factory=set)  # the module's declarations that this one of them names

    @property
    def expressions(self) -> Sequence[Expression | None]:
        return (self.initializer,)

    def attribute(self, name: str) -> Attribute | None:
        return next((each for each in self.attributes if each.name == name), None)

    @property
    def builtin(self) -> str | None:
        attribute = self.attribute("builtin")
        return attribute.arguments[0].text if attribute and isinstance(attribute.arguments[0], Name) else None


@dataclass(eq=False, repr=False, slots=True)
class Block(Statement):
    statements: Sequence[Statement]

    @property
    def children(self) -> Sequence[Statement]:
        return self.statements


@dataclass(eq=False, repr=False, slots=True, kw_only=True)
class Function(Declaration):
    """Its `annotation` and `type` are its result's."""

    body: Block
    calls: list[Call] = field(default_factory=list)

    @property
    def children(self) -> Sequence[Statement]:
        return (self.body,)


@dataclass(eq=False, repr=False, slots=True)
class Assignment(Statement):
    """`operator` is empty for `=`, and `+` for `+=`. `i++` is `i += 1`."""

    operator: str
    target: Expression
    value: Expression

    @property
    def expressions(self) -> Sequence[Expression | None]:
        return self.target, self.value


@dataclass(eq=False, repr=False, slots=True)
class Evaluation(Statement):
    """A call, `_ = value`, or a `const_assert`."""

    expression: Expression
    keyword: str = ""  # `_` or `const_assert`

    @property
    def expressions(self) -> Sequence[Expression | None]:
        return (self.expression,)


@dataclass(eq=False, repr=False, slots=True)
class Return(Statement):
    value: Expression | None

    @property
    def expressions(self) -> Sequence[Expression | None]:
        return (self.value,)


@dataclass(eq=False, repr=False, slots=True)
class Jump(Statement):
    keyword: str  # break, continue or discard


@dataclass(eq=False, repr=False, slots=True)
class If(Statement):
    branches: Sequence[tuple[Expression, Block]]
    otherwise: Block | None

    @property
    def expressions(self) -> Sequence[Expression | None]:
        return [condition for condition, _ in self.branches]

    @property
    def children(self) -> Sequence[Statement | None]:
        return [*(body for _, body in self.branches), self.otherwise]


@dataclass(eq=False, repr=False, slots=True)
class Switch(Statement):
    selector: Expression
    clauses: Sequence[tuple[Sequence[Expression | None], Block]]  # None stands for `default`

    @property
    def expressions(self) -> Sequence[Expression | None]:
        return (self.selector,)

    @property
    def children(self) -> Sequence[Statement]:
        return [body for _, body in self.clauses]


@dataclass(eq=False, repr=False, slots=True)
class Loop(Statement):
    """`loop`, `for` and `while` alike. A `for`'s update is its `continuing`."""

    keyword: str
    body: Block
    initializer: Statement | None = None
    condition: Expression | None = None
    continuing: Block | None = None
    break_if: Expression | None = None

    @property
    def expressions(self) -> Sequence[Expression | None]:
        return self.condition, self.break_if

    @property
    def children(self) -> Sequence[Statement | None]:
        return self.initializer, self.body, self.continuing


@dataclass(eq=False, repr=False, slots=True)
class Directive(Statement):
    keyword: str  # enable, requires or diagnostic
    names: Sequence[str]


def words(names: Sequence[Expression] | None) -> list[str]:
    """The words in a directive's or an attribute's list. Of `chromium.rule`, only the rule is kept."""
    return [x.text if isinstance(x, Name) else x.name if isinstance(x, Member) else "?" for x in names or ()]
