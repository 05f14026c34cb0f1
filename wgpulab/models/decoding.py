"""A decoder's steps, replayed whole although its key-value cache grows.

The cache stays on the GPU, in buffers with room to spare, and GroupQueryAttention appends to them in place. It reads
the sequences' lengths from a buffer, so no shape changes from one token to the next, and one captured graph serves
until the room is used up. The few steps that need the true shapes, such as the one that measures the mask, run first.
"""

import math
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..check.library.subject import DEFAULT
from ..core.dtypes import Array
from ..core.shapes import power_of_two_above
from ..ops.attention import grouped_query
from ..ops.spec.op import Op
from ..runtime.executor import Adapter
from . import feeds
from .caches import Cache, padded
from .captured_graphs import CapturedGraph, Planned
from .graph import Graph, Step
from .variants import Variants

_PAST, _LENGTHS, _TOTAL, _BIAS = slice(3, 5), 5, 6, 10  # among GroupQueryAttention's inputs
# Planning again for more room takes as long as many tokens do on a GPU, while a CPU pays for each unused row.
_LEAST_ROOM, _LEAST_SOFTWARE_ROOM = 1024, 64
_MOST_PLANS = 3


class Stepper(Protocol):
    """This is what a decoder needs of the Runner."""

    def run_step(self, graph: Graph, step: Step, values: dict[str, Any], adapter: Adapter) -> dict[str, Any]: ...

    def plan_step(self, adapter: Adapter, step: Step, values: dict[str, Any], op: Op | None = None) -> Planned: ...


@dataclass(frozen=True)
class _Parts:
    """The graph, divided by what needs the true lengths."""

    given: frozenset[str]  # the graph's inputs that either part needs, apart from caches that only grow
    prelude: Sequence[Step]
    body: Sequence[Step]
    inputs: frozenset[str]  # what the body reads, apart from constants and the caches
    padded: frozenset[str]  # those of its inputs that zeros may lengthen: a mask that is summed, and a bias


@dataclass
class _Plan:
    graph: CapturedGraph
    cache: Cache | None = None  # what the GPU holds, if that is known


class Decoder:
    def __init__(self, graph: Graph, variants: Variants, shares_cache: bool) -> None:
        self._graph, self._shares_cache = graph, shares_cache
        self._layers = _layers(graph, variants)
        self._caches = [name for step in self._layers for name in step.inputs[_PAST]]
        self._presents = [name for step in self._layers for name in step.outputs[1:]]
        sizes = {name: feeds.declared_sizes(each) for name, each in graph.inputs.items() if name not in self._caches}
        self._open_ended = [name for name, own in sizes.items() if own and isinstance(own[-1], str)]
        self._parts: Callable[[frozenset[str]], _Parts | None] = cache(partial(_divided, graph, self._layers))
        self._plans: OrderedDict[Hashable, _Plan | None] = OrderedDict()  # None where the body cannot be captured
        self._last_key: Hashable = None
        self._plans_are_reused = True

    def forget(self) -> None:
        self._plans.clear()

    def run(self, given: Mapping[str, Any], stepper: Stepper, adapter: Adapter) -> dict[str, Any] | None:
        """Give the graph's outputs, or None if this run is no step of a growing cache or its data is invalid."""
        kinds = {(given[name].dtype, given[name].shape) for name in self._caches}
        if len(kinds) != 1 or len(shape := next(iter(kinds))[1]) != 4 or not adapter.executor().keeps_inputs:
            return None
        if not math.prod(shape):
            return None
        past = shape[2]
        growing = frozenset(name for name in self._open_ended if name in given and given[name].shape[-1] > past)
        if (parts := self._parts(growing)) is None:
            return None
        values = {name: given[name] for name in parts.given if name in given}
        for step in parts.prelude:
            values.update(stepper.run_step(self._graph, step, values, adapter))
        totals = np.ravel(self._graph.value(self._layers[0].inputs[_TOTAL], values)).tolist()
        if len(totals) != 1 or (total := totals[0]) <= past:
            return None

        room = max(power_of_two_above(total), _LEAST_SOFTWARE_ROOM if adapter.software else _LEAST_ROOM)
        inputs = {name: values[name] for name in parts.inputs if name in values}
        for name in parts.padded & inputs.keys():
            if inputs[name].shape[-1:] != (total,):
                return None
            inputs[name] = padded(np.asarray(inputs[name]), -1, room)
        caches = [np.asarray(given[name]) for name in self._caches]
        fixed = frozenset((name, x.dtype, x.shape) for name, x in inputs.items())
        key = adapter, total - past, room, fixed, caches[0].dtype, shape[:2], shape[3]

        def make_plan() -> _Plan | None:
            if caches[0].nbytes // past * room > adapter.capabilities.largest_binding:
                return None
            roomy = dict.fromkeys(self._caches, padded(caches[0], 2, room))
            return self._planned(parts, inputs | roomy, partial(stepper.plan_step, adapter), adapter, room)

        plan = self._plan_for(key, make_plan, is_one_token=total == past + 1)
        results = plan and self._step(plan, inputs, caches, room, total)
        return {**given, **values, **results} if results else None

    def _plan_for(self, key: Hashable, make: Callable[[], _Plan | None], is_one_token: bool) -> _Plan | None:
        """Plan for shapes that come twice in a row, or at once for one token, unless the last plan went unused."""
        is_repeated, self._last_key = key == self._last_key, key
        if key in self._plans:
            self._plans_are_reused = True
            self._plans.move_to_end(key)
        elif is_repeated or (is_one_token and self._plans_are_reused):
            if len(self._plans) == _MOST_PLANS:
                self._plans.popitem(last=False)
            self._plans[key], self._plans_are_reused = make(), False
        return self._plans.get(key)

    def _planned(
        self, parts: _Parts, inputs: Mapping[str, Any], plan_step: Callable[..., Planned], adapter: Adapter, room: int
    ) -> _Plan | None:
        # In place, a layer's second output holds its new tokens, and it has no third.
        in_place = {replace(step, outputs=step.outputs[:2]): step for step in self._layers}
        shortened = {step: short for short, step in in_place.items()}

        def launcher(step: Step, values: dict[str, Any]) -> Planned:
            if step not in in_place:
                return plan_step(step, values)
            return plan_step(step, values | {step.inputs[_TOTAL]: np.array(room, np.int32)}, grouped_query.IN_PLACE)

        steps = [shortened.get(step, step) for step in parts.body]
        outputs = {*self._graph.output_names, self._layers[0].inputs[_LENGTHS]} - {*self._caches, *inputs}
        captured = CapturedGraph(steps, outputs, inputs, (), launcher, adapter)
        return _Plan(captured) if captured.count == len(steps) else None

    def _step(
        self, plan: _Plan, inputs: Mapping[str, Any], caches: Sequence[Array], room: int, total: int
    ) -> dict[str, Any] | None:
        held, plan.cache = plan.cache, None  # An error or an interrupt leaves the GPU's cache unknown.
        cache = held if held and held.holds(caches) else Cache(caches, room, self._shares_cache)
        uploads = dict.fromkeys(self._caches) if cache is held else dict(zip(self._caches, cache.array, strict=True))
        if (results := plan.graph.run({**inputs, **uploads})) is None:
            return None
        first, (batch, heads, past, size) = self._layers[0], caches[0].shape
        lengths = (np.ravel(self._graph.value(first.inputs[_LENGTHS], {**inputs, **results})) + 1).tolist()
        # A layer's new tokens are its queries, then its keys, then its values.
        one_head = batch * (total - past) * size
        if max(lengths) > total or results[first.outputs[1]].size != (first.attrs["num_heads"] + 2 * heads) * one_head:
            return None
        new = np.concatenate([results[name][-2 * heads * one_head :] for name in self._presents[::2]])
        if not cache.append(new.reshape(len(caches), batch, heads, total - past, size), lengths):
            return None
        plan.cache = cache
        return results | dict(zip(self._presents, map(Final, cache.present()), strict=True))


class Final(NamedTuple):
    """An output that the caller may have as it is, with no further copy."""

    array: Array


def _layers(graph: Graph, variants: Variants) -> list[Step]:
    """Find the attention nodes, if each takes its cache from the graph's inputs and only hands it on to the outputs."""
    layers = [step for step in graph.steps if step.op == grouped_query.OP.key]
    caches = [name for step in layers for name in step.inputs[_PAST]]
    presents = {name for step in layers for name in step.outputs[1:]}
    is_decoder = (
        all(len(step.inputs) > _TOTAL and len(step.outputs) == 3 and variants.of(step) is DEFAULT for step in layers)
        and len(set(caches).intersection(graph.input_names)) == 2 * len(layers)
        and len({step.inputs[_LENGTHS : _TOTAL + 1] for step in layers}) == 1
        and presents <= set(graph.output_names)
        and not any(presents.intersection(step.reads) for step in graph.steps)
    )
    return layers if is_decoder else []


def _divided(graph: Graph, layers: Sequence[Step], growing: frozenset[str]) -> _Parts | None:
    """Divide the graph for these growing inputs, unless a step that reads weights needs their true shapes."""
    caches = {name for step in layers for name in step.inputs[_PAST]}
    light, measured = {"", *graph.inputs}, {*growing, *caches}  # made without weights; dependent on the true shapes
    body, exact, lengthened = [], set[str](), set[str]()
    for step in graph.steps:
        reads = list(step.reads)
        if step in layers:
            lengthened.update(reads[_BIAS : _BIAS + 1])
            reads = reads[:3] + reads[_LENGTHS:_TOTAL] + reads[_TOTAL + 1 : _BIAS] + reads[_BIAS + 1 :]
        elif step.inputs[:1] and step.inputs[0] in growing and _sums_last_axis(graph, step):
            lengthened.add(reads.pop(0))
        is_light = step not in layers and all(name in light or graph.is_small_constant(name) for name in step.reads)
        light.update(step.outputs if is_light else ())
        if is_light and measured.intersection(reads):
            measured.update(filter(None, step.outputs))
        else:
            body.append(step)
            exact.update(reads)
    totals, lengthened = {step.inputs[_TOTAL] for step in layers}, lengthened - {""}
    if exact & {*growing, *caches, *lengthened} or not all(x in light or graph.is_constant(x) for x in totals):
        return None
    if not lengthened <= measured | graph.inputs.keys():
        return None
    inputs = (exact | lengthened) & (measured | graph.inputs.keys())
    prelude = graph.leading_to(measured | totals)
    given = graph.inputs.keys() & {*inputs, *totals, *(name for step in prelude for name in step.reads)}
    return _Parts(frozenset(given), prelude, body, frozenset(inputs), frozenset(lengthened))


def _sums_last_axis(graph: Graph, step: Step) -> bool:
    if step.op != "ReduceSum":
        return False
    rank, given = len(feeds.declared_sizes(graph.inputs[step.inputs[0]]) or ()), "".join(step.inputs[1:])
    axes = graph.value(given, {}) if graph.is_small_constant(given) else step.attrs.get("axes", ())
    return not {-1, rank - 1}.isdisjoint(np.ravel(axes).tolist())
