"""An ONNX graph as a list of steps, and how long each value lives."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import onnx

from ..check.arguments import make_case
from ..check.case import Case
from ..check.library.subject import DEFAULT
from ..check.roles import CPU, Reference, Subject
from ..core import dtypes
from ..core.dtypes import Array
from ..core.errors import Error, InputError, UnsupportedError
from ..ops import OPS
from ..ops.spec import schemas
from ..ops.spec.op import Op
from ..ops.spec.schemas import OUTPUTS, RARE_OUTPUTS
from . import functions, protos

LONGEST_SHAPE = 64  # A tensor of no more elements may be a shape, or a part of one.


@dataclass(frozen=True, eq=False)
class Step:
    index: int  # among the model's nodes, Constants and those inside others included
    name: str
    op: str
    opset: int | None
    inputs: tuple[str, ...]  # an empty name leaves one out
    outputs: tuple[str, ...]
    attrs: Mapping[str, Any]
    source: onnx.NodeProto
    opsets: Mapping[str, int]  # of every domain, for another runtime
    bodies: Mapping[str, "Graph"] = field(default_factory=dict)  # of an If, a Loop or a Scan
    captured: tuple[str, ...] = ()  # the outer values that its subgraphs read
    refusal: str = ""  # why we cannot run it, as far as the model alone says

    @cached_property
    def reads(self) -> tuple[str, ...]:
        return (*self.inputs, *self.captured)

    def and_inner(self) -> Iterator["Step"]:
        yield self
        for body in self.bodies.values():
            yield from body.all_steps()

    @property
    def declaration(self) -> Op:
        return OPS[self.op]

    @property
    def schema(self) -> schemas.Schema:
        return self.declaration.history.select(self.opset)

    def case(
        self, arguments: Sequence[Any], subject: Subject = DEFAULT, reference: Reference = CPU, **tolerances: Any
    ) -> Case:
        if self.refusal:
            raise UnsupportedError(self.refusal, "op")
        if any(isinstance(each, list) for each in arguments):
            raise UnsupportedError(f"wgpulab's {self.op} takes no sequences.", "op")
        choices = {subject.keyword: subject, "reference": reference, **tolerances}
        return make_case(self.op, arguments, {"opset": self.opset, "attrs": self.attrs, **choices})

    def named(self, results: Sequence[Any]) -> dict[str, Any]:
        if len(results) < len(self.outputs):
            raise InputError(f"It names {len(self.outputs)} outputs, and gives {len(results)}.", "outputs")
        return {name: result for name, result in zip(self.outputs, results, strict=False) if name}

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            raise type(error)(f"Node {self.name} ({self.op}): {error}", error.field) from error


class Graph:
    """Unless it is `strict`, a node that we cannot run becomes a step with a `refusal`."""

    def __init__(self, model: onnx.ModelProto, opset: int | None = None, strict: bool = True) -> None:
        model = protos.flattened(model)
        if strict and (missing := protos.unsupported(model.graph)):
            raise UnsupportedError(f"wgpulab has no kernel for: {'; '.join(missing)}.", "op")
        forced = {} if opset is None else {schemas.ONNX: schemas.parse_opset(opset)}
        _require_order(model.graph, set())
        self._read(model.graph, _Scope(functions.opsets_of(model), forced, itertools.count(), ""))
        for step in self.all_steps():
            if strict and step.refusal:
                raise UnsupportedError(f"Node {step.name} ({step.op}): {step.refusal}", "op")

    def _read(self, graph: onnx.GraphProto, scope: "_Scope") -> None:
        self._constants: dict[str, Array | onnx.TensorProto] = {each.name: each for each in graph.initializer}
        self._constants |= {each.values.name: protos.densified(each) for each in graph.sparse_initializer}
        self.source = graph
        self.inputs = {each.name: each for each in graph.input}
        self.input_names = [name for name in self.inputs if name not in self._constants]
        self.outputs = list(graph.output)
        self.output_names = [each.name for each in graph.output]
        self.captured = protos.free_names(graph)
        self.steps: list[Step] = []
        for node in graph.node:
            index = next(scope.numbers)
            if node.op_type == protos.CONSTANT:
                self._constants.update(dict.fromkeys(node.output, protos.constant_of(node)))
            elif any(node.output):
                self.steps.append(_step(index, node, scope))

    def all_steps(self) -> Iterator[Step]:
        """Go through every step, also those inside an If, a Loop or a Scan."""
        return (each for step in self.steps for each in step.and_inner())

    def is_constant(self, name: str) -> bool:
        return name in self._constants

    def is_small_constant(self, name: str) -> bool:
        """Say whether it is a constant as small as a shape, which no feed can replace."""
        if (constant := self._constants.get(name)) is None or name in self.inputs:
            return False
        return math.prod(constant.dims if isinstance(constant, onnx.TensorProto) else constant.shape) <= LONGEST_SHAPE

    def value(self, name: str, computed: Mapping[str, Any]) -> Any:
        """A feed, a step's result, or else a constant, which is only unpacked when it is asked for."""
        if not name or name in computed:
            return computed.get(name)
        if isinstance(constant := self._constants[name], onnx.TensorProto):
            array = protos.to_array(constant)
            return dtypes.as_array(array, f"Tensor {name!r}") if dtypes.is_known(array) else array
        return constant

    def arguments(self, step: Step, computed: Mapping[str, Any]) -> list[Any]:
        return [self.value(name, computed) for name in step.inputs]

    def leading_to(self, names: Collection[str]) -> list[Step]:
        """The steps that these values depend on."""
        wanted, steps = set(names) - {""}, []
        for step in reversed(self.steps):
            if wanted.intersection(step.outputs):
                wanted.update(filter(None, step.reads))
                steps.append(step)
        return steps[::-1]


def freeing(steps: Sequence[Step], kept: Collection[str], *stores: dict[str, Any]) -> Iterator[Step]:
    """Each step in turn. After each, the values that no later one reads leave the stores, unless they are `kept`."""
    last_use = {name: step for step in steps for name in (*step.outputs, *step.reads)}
    for step in steps:
        yield step
        for name in (*step.reads, *step.outputs):
            if last_use[name] is step and name not in kept:
                for store in stores:
                    store.pop(name, None)


@dataclass(frozen=True)
class _Scope:
    opsets: Mapping[str, int]
    forced: Mapping[str, int]  # by the caller, whatever the model says
    numbers: Iterator[int]
    prefix: str  # of the nodes' names


def _body(graph: onnx.GraphProto, scope: _Scope) -> Graph:
    body = Graph.__new__(Graph)
    body._read(graph, scope)
    return body


def _step(index: int, node: onnx.NodeProto, scope: _Scope) -> Step:
    outputs = tuple(node.output[: max(at + 1 for at, name in enumerate(node.output) if name)])
    domain, own, attrs = node.domain or schemas.ONNX, functions.own_opset(node), protos.attributes_of(node)
    opsets = {**scope.opsets, **({} if own is None else {domain: own}), **scope.forced}
    name, op, inner = scope.prefix + (node.name or f"#{index}"), protos.key_of(node), functions.subgraphs(node)
    captured = tuple(dict.fromkeys(each for graph in inner.values() for each in protos.free_names(graph)))
    step = Step(index, name, op, opsets.get(domain), tuple(node.input), outputs, attrs, node, opsets, {}, captured)
    with step.blamed():
        if op in protos.CONTROL_FLOW:
            if inner.keys() != protos.CONTROL_FLOW[op]:
                raise InputError(f"It needs the graphs {sorted(protos.CONTROL_FLOW[op])}.", "model")
            bodies = {key: _body(graph, replace(scope, prefix=f"{name}/{key}/")) for key, graph in inner.items()}
            return replace(step, bodies=bodies)
        if op not in OPS:
            return replace(step, refusal=f"wgpulab has no kernel or reference for {op}.")
        if not any(step.inputs):
            raise InputError("It has no inputs.", "inputs")
        try:
            if OUTPUTS in step.schema.settings:
                attrs[OUTPUTS] = len(outputs)
        except UnsupportedError as error:
            return replace(step, refusal=str(error))
        if (rare := step.schema.rare_outputs) and not any(name for at, name in enumerate(outputs) if at in rare):
            attrs[RARE_OUTPUTS] = 0
            return replace(step, outputs=tuple(name for at, name in enumerate(outputs) if at not in rare))
    return step


def _require_order(graph: onnx.GraphProto, outer: set[str]) -> None:
    """Each value is defined once, and before it is read."""
    defined = {"", *protos.given_names(graph)}
    for index, node in enumerate(graph.node):
        subject = f"Node {node.name or f'#{index}'} ({node.op_type})"
        for name in node.input:
            if name not in defined and name not in outer:
                is_late = any(name in later.output for later in graph.node[index:])
                why = "the nodes are not sorted, or form a cycle" if is_late else "nothing defines it"
                raise InputError(f"{subject} reads {name!r}, which does not exist there: {why}.", "model")
        for body in functions.subgraphs(node).values():
            _require_order(body, outer | defined)
        for name in filter(None, node.output):
            if name in defined:
                raise InputError(f"{subject} defines {name!r}, which is defined already.", "model")
            defined.add(name)
    if missing := [each.name for each in graph.output if each.name not in defined | outer]:
        raise InputError(f"Nothing defines the graph's output {missing[0]!r}.", "model")
