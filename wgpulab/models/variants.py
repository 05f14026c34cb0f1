"""Which kernel each node of a graph takes."""

from collections.abc import Mapping
from typing import Any

from ..check.arguments import subject_of
from ..check.library.subject import DEFAULT
from ..check.roles import Subject
from ..core.errors import InputError, unknown
from .graph import Graph, Step


class Variants:
    """One variant's name for every node, a Kernel for the nodes of its op, or either by node name or by op."""

    def __init__(self, asked: Any, graph: Graph, engine: Subject | None = None) -> None:
        if isinstance(asked, Subject):
            if asked.op is None or not asked.op.is_in_onnx:
                raise InputError("Say which op the Kernel stands in for, with .as_op(...).", "variant")
            asked = {asked.op.key: asked}
        by_key, for_all = (asked, None) if isinstance(asked, Mapping) else ({}, asked)
        known = dict.fromkeys(key for step in graph.all_steps() for key in (step.op, step.name))
        for key in by_key.keys() - known.keys():
            raise unknown("node or op", key, known, "variant")
        self._subjects: dict[Step, Subject] = {}
        for step in graph.all_steps():
            if step.bodies or step.refusal:
                continue
            with step.blamed():
                subject = subject_of(step.declaration, by_key.get(step.name, by_key.get(step.op, for_all)), engine)
                if subject.op not in (None, step.declaration):
                    raise InputError(
                        f"This Kernel stands in for {subject.op and subject.op.key}, not {step.op}.", "variant"
                    )
            self._subjects[step] = subject

    def of(self, step: Step) -> Subject:
        return self._subjects.get(step, DEFAULT)
