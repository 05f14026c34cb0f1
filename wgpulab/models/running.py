"""Running a graph with its tensors on the GPU."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..check.case import Case
from ..core.dtypes import Array
from ..core.errors import AdapterError
from ..core.shapes import Shape
from ..ops.spec.op import Op
from ..program.tensor import Resident
from ..runtime import adapters
from ..runtime.executor import Adapter
from . import control, feeds, shape_arithmetic
from .captured_graphs import CapturedGraph, Planned
from .decoding import Decoder, Final
from .graph import Graph, Step, freeing
from .variants import Variants

_Shapes: TypeAlias = frozenset[tuple[str, Any, Shape]]  # with each value's name and dtype

_MOST_CAPTURED_GRAPHS = 256
_MANY_STEPS = 32
_KEPT_BYTES = 2**30  # a quarter of it on a software adapter, where it is the host's memory


class Runner:
    """Weights are uploaded when a step first needs them, and stay for the next run.

    Inputs of new shapes go through the graph step by step. When those shapes come again, the steps are planned as
    captured graphs, which later runs replay. A step whose plan depends on values runs by itself, between two.
    So does one that reads an input whose shape keeps changing, unless that is a cache that the Decoder keeps.
    """

    def __init__(
        self, graph: Graph, variant: Any = None, adapter: str | int | Adapter | None = None, share_cache: bool = False
    ) -> None:
        self._graph, self._variants, self._adapter = graph, Variants(variant, graph), adapter
        self._on_host = shape_arithmetic.steps_of(graph, self._variants)
        self._decoder = Decoder(graph, self._variants, share_cache)
        self._weights: dict[tuple[Graph, str], Resident] = {}
        # By what came before, and the shapes that it gave. None marks what was met once. The latest used is last.
        self._captured_graphs: OrderedDict[Hashable, CapturedGraph | None] = OrderedDict()
        self._last_shapes: _Shapes = frozenset()
        self._reads = Counter(name for step in graph.steps for name in step.reads)
        self._lock = threading.Lock()

    def run(self, inputs: Any, stepwise: bool = False) -> list[Array]:
        """Give the outputs. A `stepwise` run replays nothing."""
        graph, values = self._graph, feeds.by_name(self._graph, inputs)
        with self._lock:
            try:
                adapter = adapters.choose(self._adapter)
                if stepwise:
                    values = self._run_steps(graph, graph.steps, values, adapter)
                else:
                    values = self._decoder.run(values, self, adapter) or self._run_captured_graphs(values, adapter)
                resident = [name for name in graph.output_names if isinstance(values.get(name), Resident)]
                values.update(zip(resident, adapter.executor().download([values[x] for x in resident]), strict=True))
            except AdapterError:  # the device may be lost, with all that it held
                self._weights.clear()
                self._captured_graphs.clear()
                self._decoder.forget()
                raise
        outputs = (graph.value(name, values) for name in graph.output_names)
        return [x.array if isinstance(x, Final) else np.array(x) for x in outputs]

    def _run_captured_graphs(self, values: dict[str, Any], adapter: Adapter) -> dict[str, Any]:
        graph, start, fixed = self._graph, 0, list[str]()
        # A first run has all its shaders to compile. Planned ahead, they are compiled side by side.
        is_planning = not self._captured_graphs and len(graph.steps) >= _MANY_STEPS
        key, changing = self._first_key(values, adapter)
        while start < len(graph.steps):
            if key not in self._captured_graphs and not is_planning:
                self._keep(key, None, adapter)
                break
            if (captured_graph := self._captured_graphs.get(key)) is None:
                launcher = partial(self._joinable, adapter, changing)
                captured_graph = CapturedGraph(
                    graph.steps[start:], graph.output_names, values, fixed, launcher, adapter
                )
                is_planning = True
            self._keep(key, captured_graph, adapter)
            if (after := captured_graph.run(values)) is None:
                break  # step by step, the error names its node and quotes the value
            values, start, fixed = after, start + captured_graph.count + 1, list(captured_graph.constants)
            if start <= len(graph.steps):
                values.update(results := self.run_step(graph, graph.steps[start - 1], values, adapter))
                key = captured_graph, _shapes({name: each for name, each in results.items() if name in self._reads})
        return self._run_steps(graph, graph.steps[start:], values, adapter)

    def _first_key(self, values: Mapping[str, Any], adapter: Adapter) -> tuple[Hashable, frozenset[str]]:
        """Give a key, and the inputs that no captured graph may read because their shapes keep changing."""
        before, shapes = self._last_shapes, _shapes(values)
        self._last_shapes, exact = shapes, (adapter, shapes)
        if exact in self._captured_graphs or not shapes & before:
            return exact, frozenset()
        changing = frozenset(name for name, _, _ in shapes - before)
        self._keep(exact, None, adapter)
        return (adapter, shapes & before, changing), changing

    def _keep(self, key: Hashable, captured_graph: CapturedGraph | None, adapter: Adapter) -> None:
        is_new = self._captured_graphs.get(key) is None
        self._captured_graphs[key] = captured_graph
        self._captured_graphs.move_to_end(key)
        room = _KEPT_BYTES // (4 if adapter.software else 1)
        while is_new and len(self._captured_graphs) > 1:
            held = sum(each.nbytes for each in self._captured_graphs.values() if each)
            if len(self._captured_graphs) <= _MOST_CAPTURED_GRAPHS and held <= room:
                break
            self._captured_graphs.popitem(last=False)

    def _joinable(self, adapter: Adapter, changing: frozenset[str], step: Step, values: dict[str, Any]) -> Planned:
        return None if changing.intersection(step.reads) else self.plan_step(adapter, step, values)

    def plan_step(self, adapter: Adapter, step: Step, values: dict[str, Any], op: Op | None = None) -> Planned:
        """Plan a step for a captured graph. `op` takes the place of the step's own."""
        if step in self._on_host:
            return shape_arithmetic.outputs(self._graph, step, values)
        if step.bodies or self._variants.of(step).is_users_code:
            return None
        case = self._case(self._graph, step, values, adapter)
        return (replace(case, declaration=op) if op else case).launch(adapter).of_job()

    def _run_steps(
        self, graph: Graph, steps: Sequence[Step], values: dict[str, Any], adapter: Adapter
    ) -> dict[str, Any]:
        for step in freeing(steps, graph.output_names, values):
            values.update(self.run_step(graph, step, values, adapter))
        return values

    def run_step(self, graph: Graph, step: Step, values: dict[str, Any], adapter: Adapter) -> dict[str, Any]:
        with step.blamed():
            if step in self._on_host:
                return step.named(shape_arithmetic.outputs(graph, step, values))
            if step.bodies:
                read = [graph.value(name, values) for name in step.reads]
                return step.named(control.run(step, read, partial(self._run_body, adapter)))
            return step.named(self._case(graph, step, values, adapter).launch(adapter).run_resident())

    def _run_body(self, adapter: Adapter, body: Graph, values: dict[str, Any]) -> list[Any]:
        results = self._run_steps(body, body.steps, values, adapter)
        return [body.value(name, results) for name in body.output_names]

    def _case(self, graph: Graph, step: Step, values: dict[str, Any], adapter: Adapter) -> Case:
        arguments = [self._argument(graph, step, at, values, adapter) for at in range(len(step.inputs))]
        return step.case(arguments, self._variants.of(step))

    def _argument(self, graph: Graph, step: Step, position: int, values: dict[str, Any], adapter: Adapter) -> Any:
        name = step.inputs[position]
        if not name or step.schema.formal(position).setting:
            if isinstance(values.get(name), Resident):
                values[name] = values[name].read()  # once, however many steps take it
            return graph.value(name, values)
        if name in values:
            # An input that one step reads travels with that step's job.
            if not isinstance(values[name], Resident) and (graph is not self._graph or self._reads[name] > 1):
                values[name] = adapter.executor().upload(values[name])
            return values[name]
        if (graph, name) not in self._weights:
            self._weights[graph, name] = adapter.executor().upload(graph.value(name, values))
        return self._weights[graph, name]


def _shapes(values: Mapping[str, Any]) -> _Shapes:
    return frozenset((name, each.dtype, each.shape) for name, each in values.items())
