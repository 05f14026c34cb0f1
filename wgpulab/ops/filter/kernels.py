"""A filter runs twice: first until it has counted what it keeps, and then to the end, with outputs of that size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from ...program import Capabilities, Plan, Tensor
from ..common.steps import Steps
from ..spec.variants import NAIVE, Kernels, Variant


@dataclass(frozen=True)
class Tally:
    counts: Tensor  # uint32, which add up to the number kept
    finish: Callable[[int], Sequence[Tensor]]  # given that number, adds the other passes and returns the outputs


Filter: TypeAlias = Callable[[Steps], Tally]


def sort(steps: Steps, x: Tensor, largest: bool) -> Sequence[Tensor]:
    """The last axis in order, and the indices. Never by the naive sort, whose indices may be invalid."""
    exact = Steps(steps.capabilities)
    return steps.include(exact.plan(exact.run_all("TopK", x, k=x.shape[-1], largest=int(largest))))


def _variant(name: str, summary: str) -> Variant[Filter]:
    def build(problem: Filter, capabilities: Capabilities) -> Plan:
        def resume(counted: Sequence[int]) -> Plan:
            steps = Steps(capabilities, name == NAIVE)
            return steps.plan(problem(steps).finish(*counted))

        counting = Steps(capabilities, name == NAIVE)
        total = counting.run("ReduceSum", problem(counting).counts, keepdims=0)
        return Plan(counting.dispatches, [total], resume=resume)

    return Variant(name, summary, build)


KERNELS = Kernels[Filter](
    "filter",
    [
        _variant("compact", "Marks what is kept, and a scan of the marks gives each its place."),
        _variant(NAIVE, "The same steps with plain compares and the textbook scan."),
    ],
    choose=lambda problem, capabilities: "compact",
)
