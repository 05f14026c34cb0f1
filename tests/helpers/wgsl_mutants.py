"""Small changes to a shader, made by machine: the slips that a learner makes."""

from dataclasses import dataclass

from wgpulab import wgsl
from wgpulab.wgsl import syntax

BARRIER, GUARD, OPERATOR, CONSTANT, START = "barrier", "guard", "operator", "constant", "start value"
_OTHER_OPERATOR = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "+": "-", "-": "+"}


@dataclass(frozen=True)
class Mutant:
    kind: str
    source: str
    line: str  # This is the changed line, which names the mutant.
    may_never_end: bool


def mutants_of(source):
    found = {}
    for function in wgsl.read(source).functions:
        heads = list(_loop_controls(function))
        for statement in function.walk():
            for kind, node, text in _changes(statement, source):
                changed = source[: node.start] + text + source[node.end :]
                line = changed.split("\n")[source.count("\n", 0, node.start)].partition("//")[0].strip()
                found.setdefault(changed, Mutant(kind, changed, line, any(a <= node.start < b for a, b in heads)))
    return [each for each in found.values() if each.source != source and not any(wgsl.read(each.source).problems())]


def _loop_controls(function):
    """Give the span of each loop's head, and of each declaration that its condition names."""
    for loop in (each for each in function.walk() if isinstance(each, syntax.Loop)):
        yield loop.start, loop.body.start
        for node in loop.condition.bottom_up() if loop.condition else ():
            if isinstance(node, syntax.Name) and node.declaration:
                yield node.declaration.start, node.declaration.end


def _changes(statement, source):
    def text(node):
        return source[node.start : node.end]

    if isinstance(statement, syntax.Evaluation) and "Barrier" in text(statement):
        yield BARRIER, statement, "/* no barrier */"
    if isinstance(statement, syntax.If):
        for condition, body in statement.branches:
            yield GUARD, condition, "false" if isinstance(body.statements[-1], syntax.Return) else "true"
    is_variable = isinstance(statement, syntax.Declaration) and statement.kind == "var"
    if is_variable and statement.initializer and text(statement.initializer).strip("0.iu"):
        yield START, statement.initializer, f"{statement.type}()"
    for node in (node for each in filter(None, statement.expressions) for node in each.bottom_up()):
        if isinstance(node, syntax.Binary) and node.operator in ("&&", "||"):
            yield from ((GUARD, node, text(side)) for side in node.operands)
        elif isinstance(node, syntax.Binary) and node.operator in _OTHER_OPERATOR:
            between = syntax.Node(node.left.end, node.right.start)
            yield OPERATOR, between, text(between).replace(node.operator, _OTHER_OPERATOR[node.operator])
        elif isinstance(node, syntax.Literal) and text(node)[:1].isdigit():  # The 1 of `i++` has no text.
            yield from ((CONSTANT, node, other) for other in _other_numbers(node))


def _other_numbers(literal):
    if literal.is_float:
        value = float(literal.text.rstrip("f"))
        return ["0.0", repr(value / 2)] if value else ["1.0"]
    digits = literal.text.rstrip("iu")
    value, spell = int(digits, 0), hex if digits.startswith("0x") else str
    return [spell(other) + literal.text[len(digits) :] for other in (value - 1, value + 1) if other >= 0]
