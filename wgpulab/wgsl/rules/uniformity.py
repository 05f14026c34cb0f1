"""The spec's uniformity analysis: threads that work together must provably reach such a call together.

Each function becomes a graph whose nodes are values and points of control flow, with an edge to whatever may make one
differ between threads. It is an error if a path leads from a call that needs uniformity to a source of difference.
Callees come first, and each leaves a summary of the paths that end at its start or at its parameters.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from .. import control_flow, subgroup_matrices, syntax
from ..control_flow import CONTINUE, NEXT, RETURN, behavior
from ..module import Module
from ..syntax import Call, Declaration, Expression, Function, Statement
from ..types import Pointer
from . import uniformity_wording as wording
from .extensions import enabled, is_part
from .spelling import diagnostic_filters
from .statements import FRAGMENT_ONLY
from .violation import Step, Violation

# Which threads must agree. "strict" holds subgroup calls to the whole workgroup, as WGSL did before an extension.
Scope: TypeAlias = Literal["workgroup", "subgroup", "strict"]
_Path: TypeAlias = tuple[Step, ...]  # from the cause to the effect

_BARRIER = re.compile(r"(workgroup|storage|texture)Barrier|workgroupUniformLoad")
_OF_SUBGROUP = re.compile(r"(subgroup|quad)(?!Barrier).*")
_SAME_IN_SUBGROUP = re.compile(r"subgroup(Add|All|And|Any|Ballot|Broadcast|BroadcastFirst|Max|Min|Mul|Or|Xor)")
_SHUFFLES = ("subgroupShuffleUp", "subgroupShuffleDown", "subgroupShuffleXor")
_UNIFORM_INPUTS = ("workgroup_id", "workgroup_index", "num_workgroups", "num_subgroups", "subgroup_size")


class _Node:
    __slots__ = ("causes", "steps")

    def __init__(self, *causes: "_Node", steps: _Path = ()) -> None:
        self.causes, self.steps = list(causes), steps


_DIFFERS = _Node()
_Variables: TypeAlias = dict[Declaration, _Node]  # the present contents of each


@dataclass(frozen=True)
class _Demand:
    """A node that must be uniform, and what to say if it is not."""

    node: _Node
    offset: int
    reason: str
    mend: str


@dataclass
class _Summary:
    """A function as its callers see it. Its paths end at its `inputs`, or at `_DIFFERS`."""

    start: _Node = field(default_factory=_Node)
    values: dict[Declaration, _Node] = field(default_factory=dict)  # of the parameters
    contents: _Variables = field(default_factory=dict)  # of the pointer parameters
    demands: dict[_Node, tuple[_Demand, _Path]] = field(default_factory=dict)
    result: dict[_Node, _Path] = field(default_factory=dict)
    written: dict[Declaration, dict[_Node, _Path]] = field(default_factory=dict)


def violations(module: Module, scopes: Sequence[Scope] = ("workgroup", "subgroup")) -> Iterator[Violation]:
    for scope in () if "chromium_disable_uniformity_analysis" in enabled(module) else scopes:
        if any(_rule_of(call, scope) is not None for call in module.calls):
            summaries: dict[Function, _Summary] = {}
            with suppress(RecursionError):  # the simulator refuses what is nested so deeply, and says so
                for function in control_flow.callees_first(module.functions):
                    graph = _Graph(module, function, scope, summaries)
                    summaries[function] = graph.summary
                    yield from graph.violations


def _rule_of(call: Call, scope: Scope) -> str | None:
    """The diagnostic rule by which a built-in needs uniformity. A barrier's is "", which no filter turns off."""
    name = call.callee.text
    if call.callee.is_type or name in subgroup_matrices.BUILTINS:
        has_matrix = subgroup_matrices.is_inside(call.type) or name == "subgroupMatrixStore"
        return "subgroup_matrix_uniformity" if has_matrix and scope != "workgroup" else None
    if call.callee.declaration:
        return None
    if scope == "workgroup":
        return "" if _BARRIER.fullmatch(name) else "derivative_uniformity" if FRAGMENT_ONLY.fullmatch(name) else None
    return "subgroup_uniformity" if _OF_SUBGROUP.fullmatch(name) else None


def _paths(node: _Node, ends: Iterable[_Node], seen: set[_Node] | None = None) -> dict[_Node, _Path]:
    """The shortest path to each of `ends` that it depends on. `seen` holds nodes that were found harmless."""
    seen = set() if seen is None else seen
    effects: dict[_Node, _Node | None] = {node: None}
    pending = deque([node])
    while pending:
        for cause in (effect := pending.popleft()).causes:
            if cause not in effects and cause not in seen:
                effects[cause] = effect
                pending.append(cause)
    if _DIFFERS not in effects:
        seen.update(effects)

    def path(at: _Node | None) -> Iterator[Step]:
        while at:
            yield from at.steps
            at = effects[at]

    return {end: wording.shortened(tuple(path(end))) for end in (_DIFFERS, *ends) if end in effects}


def _joined(branches: Sequence[_Variables]) -> _Variables:
    joined = {}
    for variable in {each: None for branch in branches for each in branch}:
        nodes = list({branch[variable]: None for branch in branches if variable in branch})
        joined[variable] = nodes[0] if len(nodes) == 1 else _Node(*nodes)
    return joined


class _Graph:
    def __init__(self, module: Module, function: Function, scope: Scope, callees: dict[Function, _Summary]) -> None:
        self._module, self._scope, self._callees = module, scope, callees
        self._filters = list(diagnostic_filters(module))
        self.summary = summary = _Summary()
        for each in function.fields:
            summary.values[each] = self._input(function, each)
            summary.contents |= {each: _Node()} if isinstance(each.type, Pointer) else {}
        self._values, self._variables = dict(summary.values), dict(summary.contents)
        self._demands: list[_Demand] = []
        self._result = _Node()
        # The variables as they are at each jump to the innermost place that such a jump leads to.
        self._jumps: dict[str, list[_Variables]] = {RETURN: []}
        self._statement(function.body, summary.start)
        at_end = _joined([*self._jumps[RETURN], *[self._variables] * (NEXT in behavior(function.body))])
        inputs = [summary.start, *summary.values.values(), *summary.contents.values()]
        summary.result = _paths(self._result, inputs)
        summary.written = {each: _paths(at_end[each], inputs) for each in summary.contents if each in at_end}
        self.violations: list[Violation] = []
        seen, causes = set[_Node](), set[Step]()
        for demand in self._demands:
            paths = _paths(demand.node, inputs, seen)
            if _DIFFERS not in paths:
                summary.demands = {end: (demand, path) for end, path in paths.items()} | summary.demands
            elif (cause := wording.turning_point(paths[_DIFFERS])) not in causes:  # one branch is one fault
                causes.add(cause)
                self.violations.append(wording.violation(demand.offset, demand.reason, demand.mend, paths[_DIFFERS]))

    def _input(self, function: Function, parameter: Declaration) -> _Node:
        if not any(map(function.attribute, ("compute", "vertex", "fragment"))):
            return _Node()
        uniform = (*_UNIFORM_INPUTS, *["subgroup_id"] * (self._scope == "subgroup"))
        members = self._module.members_of(parameter) or [parameter]
        differing = [each for each in members if each.builtin not in uniform or not function.attribute("compute")]
        if not differing:
            return _Node()
        return _Node(_DIFFERS, steps=(wording.of_input(parameter, differing[0], len(differing) < len(members)),))

    def _statement(self, node: Statement | None, flow: _Node) -> _Node:
        """Add a statement that starts in the control flow `flow`, and give the control flow after it."""
        match node:
            case syntax.Block():
                for each in node.statements:
                    flow = self._statement(each, flow)
                    if NEXT not in behavior(each):
                        break
            case Declaration(kind="let" | "var"):
                value = self._value(node.initializer, flow) if node.initializer else flow
                if not node.initializer and subgroup_matrices.is_inside(node.type):
                    self._demand(
                        flow,
                        node,
                        "subgroup_matrix_uniformity" if self._scope != "workgroup" else None,
                        f"`{node.name}`",
                    )
                held = self._variables if node.kind == "var" else self._values
                held[node] = _Node(value, steps=(wording.of_assignment(node.start, node.name),))
            case syntax.Assignment():
                self._assignment(node, flow)
            case syntax.Evaluation():
                self._value(node.expression, flow)
            case syntax.Return():
                self._result.causes += [self._value(node.value, flow)] if node.value else []
                self._jumps[RETURN].append(dict(self._variables))
                return _Node(flow, steps=(wording.of_jump(node.start, RETURN),))
            case syntax.Jump() if node.keyword in self._jumps:
                self._jumps[node.keyword].append(dict(self._variables))
                return _Node(flow, steps=(wording.of_jump(node.start, node.keyword),))
            case syntax.If() | syntax.Switch():
                after = self._if(node, flow) if isinstance(node, syntax.If) else self._switch(node, flow)
                # Threads meet again after a branch, unless some have left it by a jump.
                return flow if behavior(node) == {NEXT} else after
            case syntax.Loop():
                after = self._loop(node, flow)
                return after if RETURN in behavior(node) else flow
        return flow

    def _assignment(self, node: syntax.Assignment, flow: _Node) -> None:
        address, root = self._unloaded(node.target, flow), node.target.root
        before = [self._variables[root]] if root in self._variables and node.operator else []
        value = self._value(node.value, flow)
        if root in self._variables:
            kept = [self._variables[root]] if is_part(node.target) else []
            step = wording.of_assignment(node.start, root.name)
            self._variables[root] = _Node(_Node(value, address, steps=(step,)), *before, *kept)

    def _branch(self, condition: Expression, flow: _Node, keyword: str) -> _Node:
        return _Node(self._value(condition, flow), steps=(wording.of_branch(condition.start, keyword),))

    def _arm(self, body: Statement | None, flow: _Node, ends: list[_Variables]) -> _Node:
        """Add one of several bodies that start with the same variables. `ends` gains those that it ends with."""
        before, self._variables = self._variables, dict(self._variables)
        flow = self._statement(body, flow)
        ends += [self._variables] if NEXT in behavior(body) else []
        self._variables = before
        return flow

    def _if(self, node: syntax.If, flow: _Node) -> _Node:
        ends, flows = list[_Variables](), []
        for condition, body in node.branches:
            flow = self._branch(condition, flow, "if")
            flows.append(self._arm(body, flow, ends))
        last = self._arm(node.otherwise, flow, ends)
        self._variables = _joined(ends)
        # The path through a jump makes the clearer message, so the others are left out where they add nothing.
        return _Node(*flows, *[last] * (node.otherwise is not None))

    def _switch(self, node: syntax.Switch, flow: _Node) -> _Node:
        flow, outer, ends = self._branch(node.selector, flow, "switch"), self._jumps, list[_Variables]()
        self._jumps = outer | {"break": ends}
        flows = [self._arm(body, flow, ends) for _, body in node.clauses]
        self._jumps, self._variables = outer, _joined(ends)
        return _Node(*flows)

    def _loop(self, node: syntax.Loop, flow: _Node) -> _Node:
        self._statement(node.initializer, flow)
        outer, exits, ends = self._jumps, list[_Variables](), list[_Variables]()
        self._jumps = outer | {"break": exits, CONTINUE: ends}
        top = flow = _Node(flow)
        at_top = {variable: _Node(value) for variable, value in self._variables.items()}
        self._variables = dict(at_top)
        if node.condition:
            flow = self._branch(node.condition, flow, node.keyword)
            exits.append(dict(self._variables))
        flow = self._arm(node.body, flow, ends)
        if ends:
            self._variables = _joined(ends)
            flow = self._statement(node.continuing, flow)
            if node.break_if:
                flow = self._branch(node.break_if, flow, "break if")
                exits.append(self._variables)
            top.causes.append(flow)
            for variable, value in at_top.items():
                value.causes.append(self._variables[variable])
        self._jumps, self._variables = outer, _joined(exits)
        return flow

    def _value(self, node: Expression, flow: _Node) -> _Node:
        if node.phase is not syntax.Phase.RUNTIME and not isinstance(node, Call):
            return flow
        found = self._unloaded(node, flow)
        return _Node(self._contents(node.root, node), found) if node.is_reference and node.root else found

    def _contents(self, root: Declaration, node: Expression) -> _Node:
        holder = root.type if isinstance(root.type, Pointer) else root
        if holder.space == "function" or (holder.access == "read" and root in self._variables):
            return self._variables.get(root, _Node())
        if holder.access == "read" or holder.space == "handle":
            return _Node()
        return _Node(_DIFFERS, steps=(wording.of_load(node.start, root.name, holder.space),))

    def _unloaded(self, node: Expression, flow: _Node) -> _Node:
        """An expression's value; or, for one that names memory, its address."""
        match node:
            case syntax.Name(declaration=Declaration() as declared) if declared in self._values:
                return _Node(self._values[declared], flow)
            case syntax.Unary(operator="&" | "*", operand=inner) | syntax.Member(base=inner):
                return self._unloaded(inner, flow)
            case syntax.Unary():
                return self._value(node.operand, flow)
            case syntax.Index():
                return _Node(self._unloaded(node.base, flow), self._value(node.index, flow))
            case syntax.Binary():
                return self._chain(node, flow)
            case Call(callee=syntax.Name(declaration=Function() as callee)):
                return self._call(node, callee, flow)
            case Call():
                return self._builtin(node, flow)
        return flow

    def _chain(self, node: syntax.Binary, flow: _Node) -> _Node:
        chain = [node]
        while isinstance(chain[-1].left, syntax.Binary):  # a long sum is too deep for recursion
            chain.append(chain[-1].left)
        value = self._value(chain[-1].left, flow)
        for each in reversed(chain):
            if each.operator in ("&&", "||"):
                before = dict(self._variables)
                right = self._value(each.right, _Node(value, steps=(wording.of_branch(each.start, each.operator),)))
                self._variables = _joined([before, self._variables])
            else:
                right = self._value(each.right, flow)
            value = _Node(value, right)
        return value

    def _call(self, node: Call, callee: Function, flow: _Node) -> _Node:
        summary, step = self._callees[callee], wording.of_call(node.start, callee.name)
        given = {_DIFFERS: _DIFFERS, summary.start: _Node(flow, steps=(step,))}
        for argument, parameter in zip(node.arguments, callee.fields, strict=True):
            passing = (wording.of_argument(argument.start, callee.name, parameter.name),)
            given[summary.values[parameter]] = value = _Node(self._value(argument, flow), steps=passing)
            if parameter in summary.contents:
                contents = [self._contents(argument.root, argument)] if argument.root else []
                given[summary.contents[parameter]] = _Node(_Node(*contents, steps=passing), value)

        def outcome(paths: dict[_Node, _Path]) -> _Node:
            return _Node(*(_Node(given[end], steps=path) for end, path in paths.items()), flow)

        for end, (demand, path) in summary.demands.items():
            self._demands.append(_Demand(_Node(given[end], steps=path), demand.offset, demand.reason, demand.mend))
        for argument, parameter in zip(node.arguments, callee.fields, strict=True):
            if parameter in summary.written and (root := argument.root) in self._variables:
                kept = [self._variables[root]] if is_part(argument) else []
                self._variables[root] = _Node(outcome(summary.written[parameter]), *kept)
        return outcome(summary.result)

    def _builtin(self, node: Call, flow: _Node) -> _Node:
        name, rule = node.callee.text, _rule_of(node, self._scope)
        values = [self._value(each, flow) for each in node.arguments]
        self._demand(flow, node, rule, f"`{name}`")
        if name == "workgroupUniformLoad" or rule == "subgroup_matrix_uniformity" or name in _SHUFFLES:
            for argument, value in list(zip(node.arguments, values, strict=True))[name in _SHUFFLES :]:
                self._demand(value, argument, rule, f"`{name}`", self._module.source.quote(argument))
        if self._scope == "subgroup" and _SAME_IN_SUBGROUP.fullmatch(name):
            return _Node(flow, *values)
        differs = name.startswith("atomic") or FRAGMENT_ONLY.fullmatch(name) or _OF_SUBGROUP.fullmatch(name)
        if differs and not (node.callee.is_type or name in subgroup_matrices.BUILTINS):
            return _Node(_DIFFERS, steps=(wording.of_result(node.start, name),))
        return _Node(flow, *values)

    def _demand(self, node: _Node, at: syntax.Node, rule: str | None, what: str, argument: str = "") -> None:
        severity = "error"
        for _, (start, end), words in self._filters:
            severity = words[0] if words[1:] == [rule] and start <= at.start < end else severity
        if rule is not None and severity == "error":
            self._demands.append(_Demand(node, at.start, *wording.of_demand(rule, what, argument)))
