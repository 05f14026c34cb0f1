"""A model's own functions, written out where they are called."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping

import onnx

from ..core.errors import InputError
from ..ops.spec import schemas

_OPSET = "wgpulab.opset"


def opsets_of(holder: onnx.ModelProto | onnx.FunctionProto) -> dict[str, int]:
    return {each.domain or schemas.ONNX: each.version for each in holder.opset_import}


def own_opset(node: onnx.NodeProto) -> int | None:
    """Give the opset of the function that the node came from, if it came from one."""
    return next((int(each.value) for each in node.metadata_props if each.key == _OPSET), None)


def subgraphs(node: onnx.NodeProto) -> dict[str, onnx.GraphProto]:
    return {each.name: each.g for each in node.attribute if each.HasField("g")}


def inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """onnx.inliner drops a function's default attributes, and leaves a function of another opset as it is."""
    if not model.functions:
        return model
    flat = onnx.ModelProto()
    flat.CopyFrom(model)
    _Inliner(model.functions).expand_graph(flat.graph, ())
    del flat.functions[:]
    return flat


class _Inliner:
    def __init__(self, functions: Iterable[onnx.FunctionProto]) -> None:
        self._functions = {(each.domain, each.name, each.overload): each for each in functions}
        self._calls = itertools.count(1)

    def expand_graph(self, graph: onnx.GraphProto, callers: tuple[onnx.FunctionProto, ...]) -> None:
        nodes = list(self._expanded(graph.node, callers))
        del graph.node[:]
        graph.node.extend(nodes)

    def _expanded(
        self, nodes: Iterable[onnx.NodeProto], callers: tuple[onnx.FunctionProto, ...]
    ) -> Iterator[onnx.NodeProto]:
        for node in nodes:
            for graph in subgraphs(node).values():
                self.expand_graph(graph, callers)
            function = self._functions.get((node.domain, node.op_type, node.overload))
            if function is None:
                yield node
            elif any(function is each for each in callers):
                raise InputError(f"The function {function.name} calls itself, which ONNX forbids.", "model")
            else:
                yield from self._expanded(self._body(function, node), (*callers, function))

    def _body(self, function: onnx.FunctionProto, call: onnx.NodeProto) -> list[onnx.NodeProto]:
        if len(call.input) > len(function.input) or len(call.output) > len(function.output):
            raise InputError(f"A call of {function.name} has more inputs or outputs than the function.", "model")
        suffix, body = f"__{next(self._calls)}", onnx.FunctionProto()
        body.CopyFrom(function)
        names = {"": "", **dict(itertools.zip_longest(function.input, call.input, fillvalue=""))}
        for own, outer in zip(function.output, call.output, strict=False):
            if outer and own in names:  # an input, or an earlier output, that is handed on
                body.node.append(onnx.helper.make_node("Identity", [own], [f"{outer}{suffix}"]))
                names[f"{outer}{suffix}"] = outer
            elif outer:
                names[own] = outer
        given = {each.name: each for each in (*function.attribute_proto, *call.attribute)}
        _bind(body.node, lambda name: names.get(name, name + suffix), suffix, given, opsets_of(function))
        return list(body.node)


def _bind(
    nodes: Iterable[onnx.NodeProto],
    rename: Callable[[str], str],
    suffix: str,
    given: Mapping[str, onnx.AttributeProto],
    opsets: Mapping[str, int],
) -> None:
    """Give a function's nodes one call's names and attributes."""
    for node in nodes:
        node.name = node.name and node.name + suffix
        node.input[:], node.output[:] = list(map(rename, node.input)), list(map(rename, node.output))
        if opset := opsets.get(node.domain or schemas.ONNX):
            node.metadata_props.add(key=_OPSET, value=str(opset))
        for graph in subgraphs(node).values():
            for values in (graph.input, graph.output, graph.initializer):
                for value in values:
                    value.name = rename(value.name)
            _bind(graph.node, rename, suffix, given, opsets)
        for attribute in [each for each in node.attribute if each.ref_attr_name]:
            if (source := given.get(attribute.ref_attr_name)) is None:
                node.attribute.remove(attribute)
            else:
                name = attribute.name
                attribute.CopyFrom(source)
                attribute.name = name
