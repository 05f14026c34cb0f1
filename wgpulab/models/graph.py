"""An ONNX graph as a list of steps, and how long each value lives."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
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
from ..ops.spec.schemas import OUTPUTS
from . import protos


@dataclass(frozen=True, eq=False)
class Step:
    index: int  # among the graph's nodes, Constants included
    name: str
    op: str
    opset: int | None
    inputs: tuple[str, ...]  # an empty name leaves one out
    outputs: tuple[str, ...]
    attrs: Mapping[str, Any]

    @property
    def declaration(self) -> Op:
        return OPS[self.op]

    @property
    def schema(self) -> schemas.Schema:
        return self.declaration.history.select(self.opset)

    def case(self, arguments: Sequence[Any], subject: Subject = DEFAULT, reference: Reference = CPU) -> Case:
        choices = {subject.keyword: subject, "reference": reference}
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
    def __init__(self, model: onnx.ModelProto, opset: int | None = None) -> None:
        model = protos.flattened(model)
        if missing := protos.unsupported(model):
            raise UnsupportedError(f"wgpulab has no kernel for: {'; '.join(missing)}.", "op")
        graph, opsets = model.graph, protos.opsets_of(model)
        if opset is not None:
            opsets[schemas.ONNX] = schemas.parse_opset(opset)
        self._constants: dict[str, Array | onnx.TensorProto] = {each.name: each for each in graph.initializer}
        self.inputs = {each.name: each for each in graph.input}
        self.input_names = [name for name in self.inputs if name not in self._constants]
        self.output_names = [each.name for each in graph.output]
        self.steps: list[Step] = []
        _require_order(graph)
        for index, node in enumerate(graph.node):
            if node.op_type == protos.CONSTANT:
                self._constants.update(dict.fromkeys(node.output, protos.constant_of(node)))
            elif any(node.output):
                self.steps.append(_step(index, node, opsets.get(node.domain or schemas.ONNX)))

    def is_constant(self, name: str) -> bool:
        return name in self._constants

    def value(self, name: str, computed: Mapping[str, Any]) -> Any:
        """A feed, a step's result, or else a constant, which is only unpacked when it is asked for."""
        if not name or name in computed:
            return computed.get(name)
        if isinstance(constant := self._constants[name], onnx.TensorProto):
            return dtypes.as_array(protos.to_array(constant), f"Tensor {name!r}")
        return constant

    def arguments(self, step: Step, computed: Mapping[str, Any]) -> list[Any]:
        return [self.value(name, computed) for name in step.inputs]

    def leading_to(self, names: Collection[str]) -> list[Step]:
        """The steps that these values depend on."""
        wanted, steps = set(names) - {""}, []
        for step in reversed(self.steps):
            if wanted.intersection(step.outputs):
                wanted.update(filter(None, step.inputs))
                steps.append(step)
        return steps[::-1]


def freeing(steps: Sequence[Step], kept: Collection[str], *stores: dict[str, Any]) -> Iterator[Step]:
    """Each step in turn. After each, the values that no later one reads leave the stores, unless they are `kept`."""
    last_use = {name: step for step in steps for name in (*step.outputs, *step.inputs)}
    for step in steps:
        yield step
        for name in (*step.inputs, *step.outputs):
            if last_use[name] is step and name not in kept:
                for store in stores:
                    store.pop(name, None)


def _step(index: int, node: onnx.NodeProto, opset: int | None) -> Step:
    outputs = tuple(node.output[: max(at + 1 for at, name in enumerate(node.output) if name)])
    attrs = protos.attributes_of(node)
    step = Step(index, node.name or f"#{index}", protos.key_of(node), opset, tuple(node.input), outputs, attrs)
    with step.blamed():
        if not any(step.inputs):
            raise InputError("It has no inputs.", "inputs")
        if OUTPUTS in step.schema.settings:
            attrs[OUTPUTS] = len(outputs)
    return step


def _require_order(graph: onnx.GraphProto) -> None:
    """Each value is defined once, and before it is read."""
    defined = {"", *(each.name for each in (*graph.input, *graph.initializer))}
    for index, node in enumerate(graph.node):
        subject = f"Node {node.name or f'#{index}'} ({node.op_type})"
        for name in node.input:
            if name not in defined:
                is_late = any(name in later.output for later in graph.node[index:])
                why = "the nodes are not sorted, or form a cycle" if is_late else "nothing defines it"
                raise InputError(f"{subject} reads {name!r}, which does not exist there: {why}.", "model")
        for name in filter(None, node.output):
            if name in defined:
                raise InputError(f"{subject} defines {name!r}, which is defined already.", "model")
            defined.add(name)
    if missing := [each.name for each in graph.output if each.name not in defined]:
        raise InputError(f"Nothing defines the graph's output {missing[0]!r}.", "model")
