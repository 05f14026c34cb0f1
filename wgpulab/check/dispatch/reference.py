"""A dispatch as an op: its inputs are its buffers, its outputs are those it writes, and the simulator is its answer."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array
from ...core.errors import InputError, ProgramError
from ...numerics.bounds import Expected
from ...numerics.verdicts import Comparison, Verdict
from ...ops.spec import schemas
from ...ops.spec.node import Node
from ...ops.spec.sampling import Sampling
from ...program import Tensor
from ...program.job import Job
from ...wgsl import records, types
from ..roles import Reference
from ..user.binding import Binder
from ..user.signature import Signature
from .allowed import Allowed, Runs, Simulated

_SLOWER = 3  # The simulator gets this many times the Kernel's timeout.


@dataclass(frozen=True)
class SimulatedDispatch:
    """This stands where a user's function would. `values` are the launch's, without the buffers."""

    shader: Signature
    values: Mapping[str, Any]
    subgroup_size: int | None
    timeout: float

    def schema(self, name: str) -> schemas.Schema:
        inputs = (schemas.Input(x, dtypes.ALL, x, False, False, None) for x in self.shader.buffers(writable=False))
        outputs: list[str] = []
        with suppress(ProgramError):  # The run says what is wrong with an edit.
            outputs = self.shader.buffers(writable=True)
        return schemas.Schema(schemas.USER, name, 0, tuple(inputs), {}, tuple(outputs), len(outputs))

    def reference(self, node: Node) -> list[Expected]:
        tensors = dict(zip(self.shader.buffers(writable=False), map(Tensor.holding, node.inputs), strict=True))
        passes = Binder(self.shader.files, node.op, tensors, laid_out={*tensors}).passes(self.values)
        names = self.shader.buffers(writable=True)
        passes = [replace(each, subgroup_size=self.subgroup_size) for each in passes]
        runs = Runs(Job(passes, [tensors[name] for name in names], writes_whole_words=True), _SLOWER * self.timeout)
        return [
            Allowed(runs, at, name, _float_words(self.shader.type_of(name), runs.plain[at])).expected()
            for at, name in enumerate(names)
        ]

    def sample(self, sampling: Sampling) -> NoReturn:
        raise InputError(
            "A dispatch has its own buffers, so no shape or pattern can generate them. "
            "To try others, say what it computes with .against(...).",
            "shape",
        )


def _float_words(declared: types.Type, words: Array) -> Array | None:
    if declared.scalar or words.dtype != np.uint32:
        return None

    def mark(view: Array) -> None:
        for field in view.dtype.names or ():
            mark(view[field])
        if view.dtype == np.float32:
            view[...] = 1

    # The struct's size may be rounded up beyond the buffer's.
    marks = np.zeros(words.size + declared.size, np.uint32)
    mark(records.unpack(declared, marks.view(np.uint8)))
    return np.asarray(marks[: words.size] != 0).reshape(words.shape)


class _Simulator(Reference):
    title = "Simulator"
    knows_the_intent = False

    @property
    def name(self) -> str:
        return "the simulator's result"

    def remarks(self, answer: Sequence[Expected]) -> list[str]:
        outputs = [each.allowed for each in answer if isinstance(each, Simulated) and not each.allowed.runs.unfinished]
        losses = list(filter(None, (each.lost_precision() for each in outputs)))
        is_suspect = losses or any(each.has_nonfinite for each in outputs)
        return [*(outputs[0].runs.first_nonfinite() if is_suspect else ()), *losses]

    def left_unjudged(self, answer: Sequence[Expected], comparisons: Sequence[Comparison]) -> str:
        pairs = zip(answer, comparisons, strict=True)
        for allowed, comparison in ((each.allowed, x) for each, x in pairs if isinstance(each, Simulated)):
            if why := allowed.runs.unfinished:
                advice = "Raise timeout=, or" if "stopped after" in why else "You can"
                return f"The values were not judged. {why} {advice} give a reference with .against(...)."
            if comparison.counts[Verdict.WRONG] and allowed.depends_on_order:
                return (
                    f"The values were not judged. `{allowed.name}` differs from the simulator's, but it depends on the "
                    "order of the threads, which WGSL leaves open. Say what is right with .against(..., accept=...)."
                )
        return ""


SIMULATOR = _Simulator()
