"""The map kernels, and the rule that chooses among them."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from ...core.dtypes import FLOAT16, FLOAT64
from ...core.shapes import ceil_div
from ...program import Capabilities, Dispatch, Plan, Tensor, View, read, write
from ..common.steps import Steps
from ..spec.variants import NAIVE, WORKGROUP, Kernels, Variant
from .problem import INPUT_NAMES, Map, access_of

VEC4, STRIDED, STRICT = "vec4", "strided", "strict"

# With fewer elements a GPU has threads to spare, and the kernel that is quicker to compile is as fast.
_VEC4_FROM = 2**14


class Passes(Steps):
    """Steps that can also run a Map, on the variant that was asked for."""

    def __init__(self, capabilities: Capabilities, variant: str) -> None:
        super().__init__(capabilities, variant == NAIVE)
        self.variant = variant

    def map(self, problem: Map) -> Tensor:
        if problem.output.size:
            self.add(_dispatch(problem, self.capabilities, self.variant))
        return problem.output


# An op that takes more than one pass lowers to a function that adds them and returns the outputs.
Problem: TypeAlias = Map | Callable[[Passes], Sequence[Tensor]]


def _dispatch(problem: Map, capabilities: Capabilities, variant: str) -> Dispatch:
    formula, y, in_vec4s = problem.formula, problem.output, variant == VEC4
    y_view, views = problem.views()
    bindings, inputs = {}, []
    for name, x, view in zip(INPUT_NAMES[: len(views)], problem.inputs, views, strict=True):
        access = access_of(view)
        flat = access in ("whole", "scalar")
        width = 4 if in_vec4s and access in ("whole", "vec4s") else 1
        bindings[name] = read(x, width, View.contiguous((x.size,)) if flat else view)
        inputs.append((name, x.dtype, access if flat or in_vec4s else "strided"))
    if all(access in ("whole", "scalar") for _, _, access in inputs):
        y_view = View.contiguous((y.size,))
    bindings["y"] = write(y, 4 if in_vec4s else 1, y_view)

    form = "textbook" if variant == NAIVE else formula.form
    workgroup = capabilities.knob("workgroup", WORKGROUP) if in_vec4s else WORKGROUP
    # One vec4 of narrow elements, or between long calculations, is too few bytes in flight to keep memory busy.
    starves = formula.is_lengthy or all(each.dtype.bits < 32 for each in (*problem.inputs, y))
    vec4s = capabilities.knob("quads", 2 if starves and not capabilities.software else 1)
    options = {
        "workgroup": workgroup,
        "vec4s": vec4s,
        "inputs": tuple(inputs),
        "Y": y.dtype,
        "function": f"naive_{formula.name}" if variant == NAIVE else formula.name,
        "form": form,
        "packs": in_vec4s and y.dtype == FLOAT16 and form in ("values", "widened"),
        "native": variant != STRICT and (problem.dtype != FLOAT64 or capabilities.float64),
    }
    return Dispatch(
        "map/vec4.wgsl" if in_vec4s else "map/strided.wgsl",
        ceil_div(y.size, workgroup * (4 * vec4s if in_vec4s else 1)),
        bindings,
        problem.uniforms,
        problem.dtype.arithmetic if form == "widened" else problem.dtype,
        options,
        formula.files,
    )


def _variant(name: str, summary: str, **knobs: Sequence[int]) -> Variant[Problem]:
    def build(problem: Problem, capabilities: Capabilities) -> Plan:
        passes = Passes(capabilities, name)
        return passes.plan([passes.map(problem)] if isinstance(problem, Map) else problem(passes))

    def refusal(problem: Problem, capabilities: Capabilities) -> str | None:
        gives_float64 = isinstance(problem, Map) and problem.output.dtype == FLOAT64
        return "textbook WGSL has no float64" if name == NAIVE and gives_float64 else None

    return Variant(name, summary, build, refusal, knobs)


def _choose(problem: Problem, capabilities: Capabilities) -> str:
    return STRIDED if isinstance(problem, Map) and problem.output.size < _VEC4_FROM else VEC4


_VARIANTS = [
    _variant(VEC4, "Four neighbouring elements in each access.", workgroup=(64, 128, 256), quads=(1, 2, 4)),
    _variant(STRIDED, "One thread for each element, which finds its inputs by their strides."),
    _variant(NAIVE, "WGSL's own operators and built-ins, one thread for each element."),
]

KERNELS = Kernels("map", _VARIANTS, _choose)
# For the five operations that IEEE 754 asks to be correctly rounded.
IEEE_KERNELS = Kernels(
    "map", [*_VARIANTS, _variant(STRICT, "IEEE arithmetic on integers alone, with no float instruction.")], _choose
)
