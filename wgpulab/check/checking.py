"""Running an op on the GPU, and judging the result against the CPU."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from ..core import dtypes, progress
from ..core.errors import InputError, SubjectFailedError
from ..numerics import bits, verdicts
from ..numerics.bounds import Expected
from ..program.tensor import Resident
from ..runtime import adapters
from .arguments import make_case
from .case import Case
from .results.report import Report, one_or_tuple
from .roles import AdapterChoice, Subject


def run(
    op: str | Subject,
    /,
    *inputs: Any,
    opset: int | None = None,
    variant: str | Subject | None = None,
    adapter: AdapterChoice = None,
    attrs: dict[str, Any] | None = None,
    **attributes: Any,
) -> Any:
    """Run an ONNX op on the GPU. Inputs are in ONNX's order, and attributes go under ONNX's names.

    Returns an array, or a tuple of them for an op with several outputs. If an input came from `wl.to_device`,
    the results stay on its device.
    """
    if not inputs:
        raise InputError("wl.run needs the op's inputs. To generate them from a pattern, use wl.check.", "inputs")
    resident = next((each for each in inputs if isinstance(each, Resident)), None)
    case = make_case(op, inputs, {"opset": opset, "variant": variant, "attrs": attrs, **attributes})
    launch = case.launch(resident.adapter if resident is not None and adapter is None else adapter)
    return one_or_tuple([output.array for output in launch.run()] if resident is None else launch.run_resident())


def to_device(array: Any, adapter: AdapterChoice = None) -> Resident:
    """Upload an array. Ops on it leave their results on the GPU, until you call `.numpy()`."""
    checked = dtypes.as_array(array, "The array")
    return adapters.choose(adapter).executor().upload(checked)


def check(
    op: str | Case | Subject,
    /,
    *inputs: Any,
    shape: Any = None,
    dtype: Any = None,
    pattern: str | None = None,
    seed: int | None = None,
    opset: int | None = None,
    variant: str | Subject | None = None,
    adapter: AdapterChoice = None,
    engine: Any = None,
    reference: Any = None,
    atol: float | None = None,
    rtol: float | None = None,
    ulps: int | None = None,
    bound: str | None = None,
    attrs: dict[str, Any] | None = None,
    **attributes: Any,
) -> Report:
    """Run an op on the GPU and on the CPU, and compare the two.

    Give your own arrays, or a `shape`, `dtype`, `pattern` and `seed` to generate them from.
    `op` may also be a Report's `case`, its one-line text, or a Kernel. `engine` puts another runtime in the place
    of our kernels, and `reference` in the place of our CPU result.

    The library's hardened kernels are held to tight bounds, and everything else to what an honest implementation
    gives. `bound="library"` or `"ordinary"` chooses. With `atol`, `rtol` or `ulps`, an element passes instead
    within `atol + rtol * |expected|`, or within `ulps` representable values.

    >>> check("Sigmoid", variant="naive", atol=1e-5).ok
    True
    """
    keywords = {"shape": shape, "dtype": dtype, "pattern": pattern, "seed": seed, "opset": opset, "variant": variant}
    keywords |= {"engine": engine, "reference": reference, "attrs": attrs}
    keywords |= {"atol": atol, "rtol": rtol, "ulps": ulps, "bound": bound}
    case = make_case(op, inputs, keywords | attributes).detached()
    with progress.shown(f"Checking {case.op}"):
        return check_case(case, adapter)


def check_case(
    case: Case,
    adapter: AdapterChoice,
    expected: Sequence[Expected] | None = None,
    notes: Sequence[str] = (),
) -> Report:
    """`expected` stands in for the op's own reference, as a test file's values do."""
    launch = case.launch(adapter)
    with progress.step("the CPU's answer"):
        expected = case.held_to(case.expected(adapter) if expected is None else expected)
    try:
        results = launch.run_against([each.value for each in expected])
    except SubjectFailedError as failure:
        return Report(
            [verdicts.nothing_written(each.value) for each in expected], case=case, launch=launch, failure=str(failure)
        )
    all_flushed = cache(partial(_on_flushed_inputs, case))

    def flushed(index: int) -> Expected | None:
        return outputs[index] if (outputs := all_flushed()) else None

    with progress.step("comparing"):
        comparisons = [
            verdicts.compare(
                output.array,
                expected[index],
                on_flushed_inputs=partial(flushed, index),
                poison=poison,
                overrun_bytes=output.overrun_bytes,
            )
            for index, (output, poison) in enumerate(results)
        ]
    failures = (output.failure for output, _ in results if output.failure)
    return Report(comparisons, case=case, launch=launch, remarks=notes, failure=next(failures, ""))


def _on_flushed_inputs(case: Case) -> Sequence[Expected] | None:
    if not any(bits.is_subnormal(x).any() for x in case.inputs):
        return None
    try:
        flushed = case.on([bits.flush(x) for x in case.inputs])
        return flushed.held_to(flushed.cpu_answer)
    except InputError:  # as when a step of subnormal size becomes zero
        return None
