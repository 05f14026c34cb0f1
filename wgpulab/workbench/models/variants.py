"""Which kernel each node of a graph takes."""

from collections.abc import Mapping
from typing import Any

from ... import operators
from ...errors import InputError, unknown
from ..case import variant_of
from ..launch import Custom
from .graph import Graph, Step


class Variants:
    """One variant's name for every node, a Kernel for the nodes of its op, or either by node name or by op."""

    def __init__(self, asked: Any, graph: Graph) -> None:
        if isinstance(asked, Custom) and (asked.op is None or asked.has_own_reference):
            raise InputError("Say which op the Kernel stands in for, with .as_op(...).", "variant")
        self._for_all = None if isinstance(asked, Custom | Mapping) else asked
        self._by_key = {asked.op: asked} if isinstance(asked, Custom) else asked if isinstance(asked, Mapping) else {}
        known = dict.fromkeys(key for step in graph.steps for key in (step.op, step.name))
        for key in self._by_key.keys() - known.keys():
            raise unknown("node or op", key, known, "variant")
        for step in graph.steps:
            with step.blamed():
                self.of(step)

    def of(self, step: Step) -> str | Custom | None:
        variant = self._by_key.get(step.name, self._by_key.get(step.op, self._for_all))
        if isinstance(variant, Custom) and variant.op != step.op:
            raise InputError(f"This Kernel stands in for {variant.op}, not {step.op}.", "variant")
        return (
            variant if variant is None or isinstance(variant, Custom) else variant_of(operators.OPS[step.op], variant)
        )
