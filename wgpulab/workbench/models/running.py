"""Running a graph with its tensors on the GPU."""

from typing import Any

import numpy as np

from ... import operators
from ...dtypes import Array
from ...gpu import adapters
from ...gpu.adapters import Adapter
from ...gpu.device import open_device
from ...gpu.execution import upload
from ...gpu.transfers import DeviceArray
from ..launch import prepare
from . import feeds
from .graph import Graph, Step, freeing
from .variants import Variants


class Runner:
    """Weights are uploaded when a step first needs them, and stay for the next run."""

    def __init__(self, graph: Graph, variant: Any = None, adapter: str | int | Adapter | None = None) -> None:
        self._graph, self._variants, self._adapter = graph, Variants(variant, graph), adapter
        self._weights: dict[str, DeviceArray] = {}

    def run(self, inputs: Any) -> list[Array]:
        graph, values = self._graph, feeds.by_name(self._graph, inputs)
        adapter = adapters.choose(self._adapter)
        for step in freeing(graph.steps, graph.output_names, values):
            with step.blamed():
                node = step.bind([self._argument(step, at, values, adapter) for at in range(len(step.inputs))])
                launch = prepare(operators.OPS[step.op], node, self._variants.of(step), adapter)
                values.update(step.named(launch.run_on_device()))
        return [np.array(graph.value(name, values)) for name in graph.output_names]

    def _argument(self, step: Step, position: int, values: dict[str, Any], adapter: Adapter) -> Any:
        name = step.inputs[position]
        if not name or step.is_setting(position):
            return self._graph.value(name, values)
        store = values if name in values else self._weights
        if not isinstance(store.get(name), DeviceArray):
            store[name] = upload(open_device(adapter), self._graph.value(name, values))
        return store[name]
