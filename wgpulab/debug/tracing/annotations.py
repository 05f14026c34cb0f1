"""The values that stand at the ends of a shader's lines, as they are after one step."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...numerics import bits
from ...simulator.instrumented.records import Record
from ...simulator.recorders.iterations import held_type
from ...simulator.recorders.steps import Fact, Frame, Iteration, Moment, Step
from ...simulator.values import Data, Tree, each_leaf
from ...wgsl import syntax, types
from ...wgsl.syntax import Declaration
from .timeline import Timeline

_ITEMS_SHOWN, _ITEMS_IN_DETAIL, _MOST_OPERANDS = 4, 64, 8


@dataclass(frozen=True)
class Annotation:
    label: str
    text: str
    detail: str  # every digit
    source: Moment | None  # the step that made the value
    is_operand: bool = False
    is_old: bool = False  # It is from an earlier iteration.
    is_fault: bool = False  # It is an index out of bounds, or a value in which the GPU differs.


def number_text(x: Data, is_whole: bool = False) -> str:
    """Spell one scalar, with six digits unless all are asked for."""
    if x.dtype.kind != "f":
        return str(x).lower()
    text = bits.to_text(x) if is_whole else f"{float(bits.to_text(x)):.6g}"
    text = text.replace("nan", "NaN")
    return text + ".0" if text.lstrip("-").isdigit() else text


def value_text(value: Tree, of: types.Type | None = None, is_whole: bool = False) -> str:
    """Spell a thread's value. Its last axis is a vector's lanes, and a struct is a tuple."""
    if value is None:
        return "…"
    most = _ITEMS_IN_DETAIL if is_whole else _ITEMS_SHOWN
    if type(value) is tuple:
        while isinstance(of, types.Array):
            of = of.item
        members = of.members if isinstance(of, types.Struct) else dict.fromkeys(map(str, range(len(value))))
        parts = [f"{name}: {value_text(x, t, is_whole)}" for x, (name, t) in zip(value, members.items(), strict=True)]
    elif value.ndim > 1:
        parts = [value_text(each, None, is_whole) for each in value[: most + 1]]
    else:
        parts = [number_text(each, is_whole) for each in value]
        return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"
    listed = ", ".join(parts[:most] + ["…"] * (len(parts) > most))
    return f"{{{listed}}}" if type(value) is tuple else f"[{listed}]"


def _annotation(label: str, value: Tree, of: types.Type | None, source: Moment | None) -> Annotation:
    detail = value_text(value, of, is_whole=True)
    if isinstance(value, np.ndarray) and value.shape == (1,) and value.dtype.kind != "b":
        detail += f" ({bits.to_hex(value[0])})"
    return Annotation(label, value_text(value, of), detail, source)


def element_of(fact: Fact) -> str:
    """Name the element of shared memory that a fact is about, such as `tile[3][1]`."""
    assert fact.binding
    name = fact.binding.element(fact.addresses.flat[0])
    # That is the first scalar's name, and the access may cover a whole vector or array.
    for _ in range(fact.addresses.ndim - (fact.addresses.shape[-1] == 1)):
        name = re.sub(r"(\.\w|\[\d+\])$", "", name)
    return name


def annotations(timeline: Timeline, position: int, on_gpu: Mapping[int, Annotation]) -> dict[int, list[Annotation]]:
    """Give each line of the calls in progress its latest results. The current line gets its operands too."""
    current = timeline.steps[position]
    found: dict[int, dict[str, Annotation]] = {}
    frame: Frame | None = current.frame
    while frame:
        for at in timeline.latest_visits(frame, position):
            step = timeline.steps[at]
            is_old = any(_is_over(step, *each) for each in zip(step.loops, current.loops, strict=False))
            for line, each in _results(timeline, at, on_gpu.get(at)):
                found.setdefault(line, {})[each.label or each.text * each.is_fault] = replace(each, is_old=is_old)
        frame = frame.caller
    results = found.setdefault(timeline.line(current.node), {})
    operands = {each.label: replace(each, is_operand=True) for each in _operands(timeline, position)}
    for label, each in list(operands.items())[:_MOST_OPERANDS]:
        if label not in results or results[label].is_old:
            results[label] = each
        elif any(fact.verb in ("sets", "writes") for fact in current.facts) and each.source != results[label].source:
            results[f"{label} before"] = replace(each, label=f"old {label}")
    return {line: sorted(each.values(), key=lambda x: x.is_operand) for line, each in found.items() if each}


def _is_over(step: Step, then: Iteration, now: Iteration) -> bool:
    """A `for` loop's update belongs to the iteration that it leads into."""
    loop = then.run.node
    assert isinstance(loop, syntax.Loop)
    is_update = loop.continuing is not None and step.node in loop.continuing.statements
    return loop is now.run.node and (then.run is not now.run or then.number + is_update < now.number)


def _is_words(fact: Fact) -> bool:
    """A generated binding's raw words say less than the helper's call that reads them."""
    return bool(fact.binding and fact.binding.variable.name.endswith("_words"))


def _results(timeline: Timeline, position: int, on_gpu: Annotation | None) -> Iterator[tuple[int, Annotation]]:
    step = timeline.steps[position]
    line, here = timeline.line(step.node), Moment(timeline.thread, step.time)
    for fact in step.facts:
        node = fact.node
        if fact.verb == "sets":
            assert isinstance(node, Declaration)
            found = _variable(timeline, position, node, fact.value, here)
            yield timeline.line(node) if isinstance(step.node, syntax.Function) else line, found
        elif fact.verb == "gives":
            assert isinstance(node, syntax.Expression)
            yield (
                line,
                _annotation("returns" if isinstance(step.node, syntax.Return) else "", fact.value, node.type, here),
            )
        elif fact.verb == "writes" and not _is_words(fact):
            yield line, _annotation(element_of(fact), fact.value, None, here)
        elif fact.verb == "calls" and fact.value is None:
            yield line, Annotation("", _call_text(fact), _call_text(fact), here)
        elif fact.verb == "overruns":
            array = timeline.source.excerpt(node.start, node.end).removesuffix("_words")
            text = f"{array}[{fact.value[0]}] is out of bounds"
            yield line, Annotation("", text, f"{array} has {fact.arguments[0]:,} items.", None, is_fault=True)
    if on_gpu:
        yield line, on_gpu


def from_gpu(record: Record, simulated: Record | None) -> Annotation:
    """Show a value that the GPU has recorded, with every digit if fewer would hide that it differs."""
    differs = simulated is None or not bits.same_bits(record.value, simulated.value).all()
    found = _annotation(f"GPU: {record.name}", record.value, None, None)
    is_hidden = simulated is not None and differs and found.text == value_text(simulated.value)
    text = value_text(record.value, is_whole=True) if is_hidden else found.text
    return replace(found, text=text, is_fault=differs)


def _variable(timeline: Timeline, position: int, variable: Declaration, value: Tree, source: Moment) -> Annotation:
    """Where a step has changed one item of an array, show that item."""
    node = timeline.steps[position].node
    if isinstance(node, syntax.Assignment) and isinstance(value, np.ndarray) and value.ndim > 1:
        before = timeline.setting(variable, position)
        changed: Data = np.argwhere(~bits.same_bits(value, before[1].value).all(-1)) if before else []
        if len(changed) == 1:
            name = variable.name + "".join(f"[{at}]" for at in changed[0])
            return _annotation(name, value[*changed[0]], None, source)
    return _annotation(variable.name, value, variable.type, source)


def _call_text(fact: Fact) -> str:
    assert isinstance(fact.node, syntax.Call)
    arguments = ("…" if type(each) is tuple else value_text(each) for each in fact.arguments)
    return f"{fact.node.callee.text}({', '.join(arguments)})"


def _operands(timeline: Timeline, position: int) -> Iterator[Annotation]:
    step = timeline.steps[position]
    for fact in step.facts:
        if fact.verb in ("reads", "updates") and not _is_words(fact):
            yield _annotation(element_of(fact), fact.value, None, fact.source)
        elif fact.verb == "calls" and fact.value is not None:
            assert isinstance(fact.node, syntax.Call)
            yield _annotation(_call_text(fact), fact.value, fact.node.type, fact.source)
    for node in _nodes_read(step):
        if isinstance(node, syntax.Member | syntax.Name) and node in timeline.uniforms:
            value = each_leaf(lambda x: x.data[0], timeline.uniforms[node])
            yield _annotation(timeline.source.excerpt(node.start, node.end), value, node.type, None)
        elif isinstance(node, syntax.Name) and node.declaration:
            variable = step.frame.variable(node.declaration)
            if setting := timeline.setting(variable, position):
                source = Moment(timeline.thread, timeline.steps[setting[0]].time)
                yield _annotation(variable.name, setting[1].value, held_type(variable), source)
            elif variable in timeline.privates:
                yield _annotation(variable.name, timeline.privates[variable], variable.type, None)


def _nodes_read(step: Step) -> list[syntax.Expression]:
    match node := step.node:
        case syntax.Expression():
            roots = [node]
        case syntax.Loop() | syntax.Function():
            roots = []
        case syntax.Assignment(operator="", target=syntax.Name()):
            roots = [node.value]
        case syntax.Statement():
            roots = list(filter(None, node.expressions))
    return [each for root in roots for each in root.bottom_up()]
