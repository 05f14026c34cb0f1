"""The rules on statements, and on the expressions in them."""

import re
from collections.abc import Iterator

from .. import control_flow, syntax, types
from ..module import Module
from ..syntax import Expression, Function, Phase, Statement
from .declarations import is_constructible

# Every other built-in only computes, so a call that drops its result is an error.
_HAS_EFFECT = re.compile(r"atomic.*|.*Barrier|.*Store")
FRAGMENT_ONLY = re.compile(r"dpd[xy].*|fwidth.*|textureSample(Bias|Compare)?")


def violations(module: Module) -> Iterator[tuple[int, str]]:
    for node in module.all_statements:
        yield from ((node.start, reason) for reason in _of_statement(module, node))
        yield from ((x.start, f"@{x.name} cannot stand on a statement") for x in node.filters if x.name != "diagnostic")
    for each in module.expressions:
        yield from ((each.start, reason) for reason in _of_expression(module, each))
    entries = [each for each in module.functions if each.attribute("compute")]
    for function in {x for entry in entries for x in module.reached_from(entry) if isinstance(x, Function)}:
        for call in function.calls:
            if not call.callee.declaration and FRAGMENT_ONLY.fullmatch(call.callee.text):
                yield call.start, f"only a fragment shader has `{call.callee.text}`"
        jumps = (each for each in function.walk() if isinstance(each, syntax.Jump))
        yield from ((each.start, "only a fragment shader has `discard`") for each in jumps if each.keyword == "discard")


def _of_expression(module: Module, node: Expression) -> Iterator[str]:
    match node:
        case syntax.Unary(operator="&", operand=syntax.Index(base=base) | syntax.Member(base=base)):
            if isinstance(base.type.target if isinstance(base.type, types.Pointer) else base.type, types.Vector):
                yield "a vector's lane has no address"
        case syntax.Call(callee=syntax.Name(declaration=Function() as callee)):
            if any(map(callee.attribute, ("compute", "vertex", "fragment"))):
                yield f"`{callee.name}` is an entry point, so it cannot be called"
        case syntax.Call(callee=syntax.Name(is_type=True)) if not is_constructible(node.type):
            yield f"{node.type} cannot be constructed"
        case syntax.Call(callee=syntax.Name(text="arrayLength"), arguments=[syntax.Expression(type=pointer)]):
            if isinstance(pointer, types.Pointer) and getattr(pointer.target, "count", None) is not None:
                yield "`arrayLength` is only for an array that is as long as its buffer"
        case syntax.Call(callee=syntax.Name(text="workgroupUniformLoad"), arguments=[syntax.Expression(type=pointer)]):
            if isinstance(pointer, types.Pointer) and (pointer.space != "workgroup" or not is_constructible(node.type)):
                yield f"`workgroupUniformLoad` cannot load {module.source.quote(node.arguments[0])}"


def _of_statement(module: Module, node: Statement) -> Iterator[str]:
    match node:
        case syntax.Evaluation(keyword="const_assert", expression=condition):
            if condition.phase is not Phase.CONST or condition.type is not types.BOOL:
                yield "`const_assert` takes a constant bool"
            elif not condition.value[0]:
                yield f"{module.source.quote(node)} fails"
        case syntax.Evaluation(keyword="_", expression=value):
            if not (is_constructible(value.type) or isinstance(value.type, types.Pointer)):
                yield f"{module.source.quote(value)} has no value to drop"
        case syntax.Evaluation(expression=syntax.Call(callee=callee)):
            own = callee.declaration if isinstance(callee.declaration, Function) else None
            if own.attribute("must_use") if own else not _HAS_EFFECT.fullmatch(callee.text):
                yield f"the result of `{callee.text}` must be used. To drop it, write `_ =` before the call"
        case syntax.Assignment(target=target):
            if not is_constructible(target.type):
                yield f"{module.source.quote(target)} is {target.type}, which cannot be assigned"
            elif isinstance(target, syntax.Member) and len(set(target.positions)) < len(target.positions):
                yield f"{module.source.quote(target)} names a lane twice"
            is_step = module.source.text[node.value.start : node.value.end] in ("++", "--")
            if is_step and not (isinstance(target.type, types.Scalar) and target.type.is_integer):
                yield f"only an integer can be stepped, and {module.source.quote(target)} is {target.type}"
        case syntax.Switch():
            yield from _of_switch(node)
        case syntax.Loop() if not control_flow.behavior(node):
            yield "this loop has no way out: it needs a `break` or a `return`"
        case syntax.Loop(keyword="loop", continuing=syntax.Block()):
            yield from _skipped_declarations(node)


def _of_switch(node: syntax.Switch) -> Iterator[str]:
    selectors = [each for listed, _ in node.clauses for each in listed]
    cases = [each for each in selectors if each]
    if len(selectors) - len(cases) != 1:
        yield "a switch needs exactly one `default`"
    if not (isinstance(node.selector.type, types.Scalar) and node.selector.type.is_integer):
        yield f"a switch selects by an integer, not by {node.selector.type}"
    elif any(each.phase is not Phase.CONST for each in cases):
        yield "each case of a switch must be a const, and not an override or a variable"
    elif len({int(each.value[0]) for each in cases}) < len(cases):
        yield "this switch has a case twice"


def _skipped_declarations(loop: syntax.Loop) -> Iterator[str]:
    """A `continue` may not jump over a declaration that the `continuing` block uses."""
    assert loop.continuing
    roots = filter(None, [loop.break_if, *(x for each in loop.continuing.walk() for x in each.expressions)])
    used = {x.declaration for root in roots for x in root.bottom_up() if isinstance(x, syntax.Name)}
    may_be_skipped = False
    for each in loop.body.statements:
        if may_be_skipped and isinstance(each, syntax.Declaration) and each in used:
            yield f"a `continue` skips the declaration of `{each.name}`, which the `continuing` block uses"
        may_be_skipped |= control_flow.CONTINUE in control_flow.behavior(each)
