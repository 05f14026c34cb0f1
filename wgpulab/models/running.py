"""Running a graph with its tensors on the GPU."""

from typing import Any

import numpy as np

from ..core.dtypes import Array
from ..program.tensor import Resident
from ..runtime import adapters
from ..runtime.executor import Adapter
from . import feeds
from .graph import Graph, Step, freeing
from .variants import Variants


class Runner:
    """Weights are uploaded when a step first needs them, and stay for the next run."""

    def __init__(self, graph: Graph, variant: Any = None, adapter: str | int | Adapter | None = None) -> None:
        self._graph, self._variants, self._adapter = graph, Variants(variant, graph), adapter
        self._weights: dict[str, Resident] = {}

    def run(self, inputs: Any) -> list[Array]:
        graph, values = self._graph, feeds.by_name(self._graph, inputs)
        adapter = adapters.choose(self._adapter)
        for step in freeing(graph.steps, graph.output_names, values):
            with step.blamed():
                arguments = [self._argument(step, at, values, adapter) for at in range(len(step.inputs))]
                values.update(step.named(step.case(arguments, self._variants.of(step)).launch(adapter).run_resident()))
        return [np.array(graph.value(name, values)) for name in graph.output_names]

    def _argument(self, step: Step, position: int, values: dict[str, Any], adapter: Adapter) -> Any:
        name = step.inputs[position]
        if not name or step.schema.formal(position).setting:
            return self._graph.value(name, values)
        store = values if name in values else self._weights
        if not isinstance(store.get(name), Resident):
            store[name] = adapter.executor().upload(self._graph.value(name, values))
        return store[name]
