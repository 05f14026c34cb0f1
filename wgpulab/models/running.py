"""Running a graph with its tensors on the GPU."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..check.launch import JobLaunch, Launch
from ..core.dtypes import Array
from ..core.errors import AdapterError
from ..core.shapes import Shape
from ..program.tensor import Resident
from ..runtime import adapters
from ..runtime.executor import Adapter
from . import control, feeds
from .captured_graphs import CapturedGraph
from .graph import Graph, Step, freeing
from .variants import Variants

_Shapes: TypeAlias = frozenset[tuple[str, Any, Shape]]  # with each value's name and dtype

_MOST_CAPTURED_GRAPHS = 256
_KEPT_BYTES = 2**30  # a quarter of it on a software adapter, where it is the host's memory


class Runner:
    """Weights are uploaded when a step first needs them, and stay for the next run.

    Inputs of new shapes go through the graph step by step. When those shapes come again, the steps are planned as
    captured graphs, which later runs replay. A step whose plan depends on values runs by itself, between two.
    So does one that reads an input whose shape keeps changing, as a decoder's cache does.
    """

    def __init__(self, graph: Graph, variant: Any = None, adapter: str | int | Adapter | None = None) -> None:
        self._graph, self._variants, self._adapter = graph, Variants(variant, graph), adapter
        self._weights: dict[tuple[Graph, str], Resident] = {}
        # By what came before, and the shapes that it gave. None marks what was met once. The latest used is last.
        self._captured_graphs: OrderedDict[Hashable, CapturedGraph | None] = OrderedDict()
        self._last_shapes: _Shapes = frozenset()
        self._reads = Counter(name for step in graph.steps for name in step.reads)
        self._lock = threading.Lock()

    def run(self, inputs: Any) -> list[Array]:
        graph, values = self._graph, feeds.by_name(self._graph, inputs)
        with self._lock:
            try:
                adapter = adapters.choose(self._adapter)
                values = self._run_captured_graphs(values, adapter)
                resident = [name for name in graph.output_names if isinstance(values.get(name), Resident)]
                values.update(zip(resident, adapter.executor().download([values[x] for x in resident]), strict=True))
            except AdapterError:  # the device may be lost, with all that it held
                self._weights.clear()
                self._captured_graphs.clear()
                raise
        return [np.array(graph.value(name, values)) for name in graph.output_names]

    def _run_captured_graphs(self, values: dict[str, Any], adapter: Adapter) -> dict[str, Any]:
        graph, start, fixed, is_planning = self._graph, 0, list[str](), False
        key, changing = self._first_key(values, adapter)
        while start < len(graph.steps):
            if key not in self._captured_graphs and not is_planning:
                self._keep(key, None, adapter)
                break
            if (captured_graph := self._captured_graphs.get(key)) is None:
                captured_graph = CapturedGraph(
                    graph, start, values, fixed, partial(self._joinable, adapter, changing), adapter
                )
                is_planning = True
            self._keep(key, captured_graph, adapter)
            if (after := captured_graph.run(values)) is None:
                break  # step by step, the error names its node and quotes the value
            values, start, fixed = after, captured_graph.end + 1, list(captured_graph.constants)
            if captured_graph.end < len(graph.steps):
                values.update(results := self._run_step(graph, graph.steps[captured_graph.end], values, adapter))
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

    def _joinable(
        self, adapter: Adapter, changing: frozenset[str], step: Step, values: dict[str, Any]
    ) -> JobLaunch | None:
        if step.bodies or changing.intersection(step.reads) or self._variants.of(step).is_users_code:
            return None
        return self._launch(self._graph, step, values, adapter).of_job()

    def _run_steps(
        self, graph: Graph, steps: Sequence[Step], values: dict[str, Any], adapter: Adapter
    ) -> dict[str, Any]:
        for step in freeing(steps, graph.output_names, values):
            values.update(self._run_step(graph, step, values, adapter))
        return values

    def _run_step(self, graph: Graph, step: Step, values: dict[str, Any], adapter: Adapter) -> dict[str, Any]:
        with step.blamed():
            if step.bodies:
                read = [graph.value(name, values) for name in step.reads]
                return step.named(control.run(step, read, partial(self._run_body, adapter)))
            return step.named(self._launch(graph, step, values, adapter).run_resident())

    def _run_body(self, adapter: Adapter, body: Graph, values: dict[str, Any]) -> list[Any]:
        results = self._run_steps(body, body.steps, values, adapter)
        return [body.value(name, results) for name in body.output_names]

    def _launch(self, graph: Graph, step: Step, values: dict[str, Any], adapter: Adapter) -> Launch:
        arguments = [self._argument(graph, step, at, values, adapter) for at in range(len(step.inputs))]
        return step.case(arguments, self._variants.of(step)).launch(adapter)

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
