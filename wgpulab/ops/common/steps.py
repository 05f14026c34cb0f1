"""Plans that are made of other ops' plans."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ...core.errors import UnsupportedError
from ...program import Capabilities, Dispatch, ErrorFlag, Plan, Tensor
from ..spec.registry import OPS
from ..spec.variants import NAIVE, Kernels, Problem, Variant, find_variant


class Steps:
    """Collects dispatches. With `naive`, each op that it runs takes its naive kernel."""

    def __init__(self, capabilities: Capabilities, naive: bool = False) -> None:
        self.capabilities, self.naive = capabilities, naive
        self.dispatches: list[Dispatch] = []
        self.faults: list[ErrorFlag] = []

    def run(self, op: str, /, *inputs: Any, **attrs: Any) -> Tensor:
        """An op's first output, in its newest version. Inputs are Tensors, or constants from the host."""
        return self.run_all(op, *inputs, **attrs)[0]

    def run_all(self, op: str, /, *inputs: Any, **attrs: Any) -> Sequence[Tensor]:
        declared = OPS[op]
        _, plan = declared.plan(declared.bind(inputs, attrs), self.capabilities, NAIVE if self.naive else None)
        return self.include(plan)

    def solve(self, kernels: Kernels[Problem], problem: Problem) -> Sequence[Tensor]:
        """Run a problem that no op lowers to, on the variant that its family chooses."""
        variant, _ = find_variant(kernels.variants, NAIVE if self.naive else kernels.choose(problem, self.capabilities))
        if reason := variant.refusal(problem, self.capabilities):
            raise UnsupportedError(f"Variant {variant.name!r} cannot run this {kernels.name}: {reason}.", "shape")
        return self.include(variant.build(problem, self.capabilities))

    def include(self, plan: Plan) -> Sequence[Tensor]:
        if plan.resume and not plan.dispatches:  # the shape follows from constants, as a Range's may
            plan = plan.resume([int(count) for output in plan.outputs for count in output.read().flat])
        assert plan.resume is None, "an op whose shapes depend on data cannot be a step"
        self.dispatches += plan.dispatches
        self.faults += plan.faults
        return plan.outputs

    def add(self, *dispatches: Dispatch) -> None:
        self.dispatches += dispatches

    def plan(self, outputs: Sequence[Tensor]) -> Plan:
        return Plan(self.dispatches, outputs, self.faults)


# Lowering checks the arguments, and leaves a function that adds the passes and returns the outputs.
Recipe: TypeAlias = Callable[[Steps], Sequence[Tensor]]


def recipe_kernels(name: str, variant: str, summary: str, naive_summary: str) -> Kernels[Recipe]:
    """A family with one kernel beside the naive one, whose ops lower to a Recipe."""

    def builder(naive: bool) -> Callable[[Recipe, Capabilities], Plan]:
        def build(recipe: Recipe, capabilities: Capabilities) -> Plan:
            steps = Steps(capabilities, naive)
            return steps.plan(recipe(steps))

        return build

    variants = [Variant(variant, summary, builder(False)), Variant(NAIVE, naive_summary, builder(True))]
    return Kernels(name, variants, choose=lambda recipe, capabilities: variant)


COMPOSITE = recipe_kernels(
    "composite", "steps", "Runs as a sequence of other ops' kernels.", "The same steps, on their naive kernels."
)
