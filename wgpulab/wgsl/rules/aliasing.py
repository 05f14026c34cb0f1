"""The spec's alias analysis: a function may not reach one variable in two ways if either writes it."""

from collections.abc import Iterator

from .. import control_flow, syntax
from ..module import Module
from ..syntax import Declaration, Function
from ..types import Pointer

_ONLY_READ = ("atomicLoad", "workgroupUniformLoad", "subgroupMatrixLoad")  # of the built-ins that take a pointer


def violations(module: Module) -> Iterator[tuple[int, str]]:
    if not any(isinstance(each.type, Pointer) for function in module.functions for each in function.fields):
        return
    accesses: dict[Function, dict[Declaration, bool]] = {}  # each root that a function reaches, and whether to write
    for function in control_flow.callees_first(module.functions):
        own = list(_direct_accesses(function))
        for call in function.calls:
            if not isinstance(callee := call.callee.declaration, Function):
                continue
            inner = accesses[callee]
            pairs = zip(call.arguments, callee.fields, strict=True)
            through = [(x.root, inner.get(y)) for x, y in pairs if x.root and isinstance(x.type, Pointer)]
            direct = [
                (root, writes) for root, writes in inner.items() if root.kind == "var" and root.space != "function"
            ]
            for at, (root, writes) in enumerate(through):
                twice = any(other is root and (writes or also) for other, also in through[:at])
                by_name = writes is not None and any(other is root and (writes or also) for other, also in direct)
                if twice or by_name:
                    how = "through two pointers" if twice else "both through a pointer and by its name"
                    yield call.start, f"`{callee.name}` reaches `{root.name}` {how}, and writes it"
            own += [*direct, *((root, writes) for root, writes in through if writes is not None)]
        accesses[function] = dict(sorted(own, key=lambda access: access[1]))


def _direct_accesses(function: Function) -> Iterator[tuple[Declaration, bool]]:
    for statement in function.walk():
        if isinstance(statement, syntax.Assignment) and statement.target.root:
            yield statement.target.root, True
        nodes = [node for each in filter(None, statement.expressions) for node in each.bottom_up()]
        # A reference is loaded, unless its address or a part of it is taken.
        unloaded = {x.base for x in nodes if isinstance(x, syntax.Index | syntax.Member)}
        unloaded |= {x.operand for x in nodes if isinstance(x, syntax.Unary) and x.operator == "&"}
        yield from ((x.root, False) for x in nodes if x.root and x.is_reference and x not in unloaded)
    for call in function.calls:
        if not call.callee.declaration and call.callee.text != "arrayLength":
            pointers = (x.root for x in call.arguments if x.root and isinstance(x.type, Pointer))
            yield from ((root, call.callee.text not in _ONLY_READ) for root in pointers)
