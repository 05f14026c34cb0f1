"""The library's kernel for a node: the one that was asked for, the tuned one, or the op's own choice."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from ...core.dtypes import FLOAT16
from ...core.errors import InputError, UnsupportedError
from ...numerics.bounds import Expected
from ...ops.spec.node import Node
from ...ops.spec.op import Op
from ...program import Capabilities
from ...runtime import width
from ...runtime.executor import Adapter
from ...runtime.halves import converts_halves_exactly
from ..launch import JobLaunch, Launch
from ..roles import Subject
from . import tensor_cores, tuning_file
from .plans import Planned, plan_for


@dataclass(frozen=True)
class Library(Subject):
    name: str = "default"  # or a variant, with its knobs

    @property
    def text(self) -> str | None:
        return None if self.name == "default" else self.name

    def pinned(self, launch: Launch) -> Subject:
        return Library(launch.variant)

    def launch(
        self, op: Op, node: Node, adapter: Adapter, expected: Callable[[], Sequence[Expected]] = list
    ) -> JobLaunch:
        planned, executor = self._planned(op, node, adapter), adapter.executor()
        while True:
            adapter.check_binds(planned.job.largest_buffer)  # before a reference of that size is computed
            launch = JobLaunch(adapter, planned.variant, executor, planned.job, planned.faults)
            if planned.plan.resume is None:
                return launch
            counts = [int(count) for output in launch.run() for count in output.array.flat]
            planned = Planned.of(planned.variant, planned.plan.resume(counts))

    def _planned(self, op: Op, node: Node, adapter: Adapter) -> Planned:
        capabilities = _capabilities(node, adapter)
        if self.text is None and (best := tuning_file.remembered(node, adapter)):
            with suppress(InputError, UnsupportedError):  # another version of the library tuned it
                return plan_for(op, node, capabilities, best)
        return plan_for(op, node, capabilities, self.text)


DEFAULT = Library()


@cache
def _with_cores(capabilities: Capabilities, adapter: Adapter) -> Capabilities:
    return replace(capabilities, cores=width.cores(adapter))


def _capabilities(node: Node, adapter: Adapter) -> Capabilities:
    """The adapter's. Its float16 conversions and its tensor cores are only tried once a node could gain by them."""
    capabilities = adapter.capabilities if adapter.software else _with_cores(adapter.capabilities, adapter)
    if all(each.dtype != FLOAT16 for each in node.tensors):
        return capabilities
    if capabilities.matrix_side and not tensor_cores.are_exact(adapter):
        capabilities = replace(capabilities, matrix_side=0)
    return replace(capabilities, native_halves=not capabilities.software and converts_halves_exactly(adapter))
