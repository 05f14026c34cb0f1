"""Running an op on the GPU, and judging the result against the CPU."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..core import dtypes, progress
from ..core.errors import InputError, SubjectFailedError
from ..numerics import verdicts
from ..numerics.bounds import Expected
from ..numerics.verdicts import Comparison, poison_for
from ..program.tensor import Resident
from ..runtime import adapters
from ..simulator.habits import hazards_of_habits
from ..simulator.hazards import REFUSED
from ..simulator.sanitizer.examination import NOT_APPLICABLE, SECONDS, VALUES_ONLY, Gpu, examine
from ..simulator.sanitizer.reruns import skipped_narrowing
from .arguments import make_case
from .case import Case
from .judging.standards import Standard
from .refusals import with_refusals
from .results.causes import Cause, Diagnosis
from .results.diagnosis import diagnose, subgroup_size_of
from .results.report import Report, one_or_tuple
from .roles import AdapterChoice, Subject

_SECONDS_IF_WRONG = 10.0  # Where the values have decided the verdict, a hazard is only looked for as their cause.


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
    """Run an ONNX op on the GPU, and return its result. Nothing is checked.

    Parameters:
        op: The op's name, such as "Softmax" or "com.microsoft.MatMulNBits". It may also be a Kernel from `as_op` or
            `against`.
        *inputs: The op's inputs in ONNX's order, as arrays, PyTorch tensors, lists or pasted text. Plain Python floats
            become float32. None leaves an optional input out.
        opset: The version of ONNX's op set. By default it is the newest that takes the dtype.
        variant: The kernel to run, as in `wl.check`.
        adapter: Where to run it, as in `wl.check`.
        attrs: The op's attributes as a dict, for one whose name is also a parameter here.
        **attributes: The op's attributes, under ONNX's names. A small input that only steers the op, such as `axes`,
            `k` or `pads`, is a keyword too, at every opset. `outputs=N` asks for optional outputs.

    Returns:
        An array, or a tuple of arrays for an op with several outputs. If an input came from `wl.to_device`, the
            results stay on its adapter.

    Examples:
        >>> wl.run("ReduceMax", np.int8([[-128, -5], [-7, -9]]), axes=[1], keepdims=0)
        array([-5, -7], dtype=int8)
        >>> values, indices = wl.run("TopK", [3.0, 9.0, 5.0], k=2)
        >>> indices.tolist()
        [1, 2]
    """
    if not inputs:
        raise InputError("wl.run needs the op's inputs. To generate them from a pattern, use wl.check.", "inputs")
    resident = next((each for each in inputs if isinstance(each, Resident)), None)
    case = make_case(op, inputs, {"opset": opset, "variant": variant, "attrs": attrs, **attributes})
    launch = case.launch(resident.adapter if resident is not None and adapter is None else adapter)
    return one_or_tuple([output.array for output in launch.run()] if resident is None else launch.run_resident())


def to_device(array: Any, adapter: AdapterChoice = None) -> Resident:
    """Upload an array to the GPU, so that a chain of `wl.run` calls copies nothing in between.

    Parameters:
        array: The values.
        adapter: The adapter that holds them, as in `wl.check`. On `dawn`, `browser` and `simulator` they stay in the
            host's memory.

    Returns:
        An array on the GPU. `wl.run` takes it as an input, and then leaves its results on the GPU too.

    Examples:
        >>> x = wl.to_device(np.float32([[1, -2], [3, 4]]))
        >>> wl.run("ReduceSum", wl.run("Relu", x)).numpy().item()
        8.0
    """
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
    precision: Any = None,
    accept: Callable[..., Any] | None = None,
    hazards: bool | float | None = None,
    attrs: dict[str, Any] | None = None,
    **attributes: Any,
) -> Report:
    """Run an op on the GPU and on the CPU, and compare the two results.

    Give your own inputs, or let `shape`, `dtype`, `pattern` and `seed` generate them.

    Parameters:
        op: What to check. It is an op's name, a Kernel from `as_op` or `against`, a Report's `case`, or that case's
            line of text. With a case, the other arguments amend it.
        *inputs: Your own inputs in ONNX's order, as arrays, PyTorch tensors, lists or pasted text. Plain Python floats
            become float32. None leaves an optional input out.
        shape: The shape to generate, as a tuple or as text such as "4x1025", "2, 3" or "()". For several inputs, give
            a list of shapes or "2x3; 3x4". The shapes that you leave out are derived from the others. By default the
            op's own small example is used.
        dtype: The type of the elements, such as "float16". By default it is the one that your Kernel declares, or
            else the op's usual one, which is float32 for most.
        pattern: The values to generate, such as "specials", "ties" or "large". The default is "random". An op's
            `patterns` in `wl.ops()` lists those that fit it.
        seed: The seed of the generated values. The default is 0.
        opset: The version of ONNX's op set. By default it is the newest that takes the dtype.
        variant: The kernel to run: the name of one of the op's variants, or your own Kernel. Tile and workgroup sizes
            may follow a name, as in "tiled:tile_rows=64,depth=8". A variant that cannot run the case is an error. By
            default one is chosen by the shape and the adapter, and it is never `naive` or `plain`.
        adapter: Where to run it: a name, a position in `wl.adapters()`, or a part of an adapter's description. The
            default is what the environment variable `WGPULAB_ADAPTER` names, or else the first adapter. Three more
            are used only if you name them. "dawn" is Chrome's WebGPU, "browser" is the GPU of the notebook's own tab,
            and "simulator" runs the shader in NumPy. The simulator's options follow a colon, as in
            "simulator:subgroup_size=8,flush=1,spurious=1".
        engine: Another runtime to check, in the place of wgpulab's kernels. It is "ort-webgpu" or "ort-cpu" for ONNX
            Runtime, "onnx-reference" for ONNX's evaluator, an `onnx.backend`, or a function. The name of a function's
            first parameter says how it is called: `f(model, feeds)`, `f(op, *inputs, **attributes)`, or else
            `f(*inputs)` with the attributes that it names. Options for ONNX Runtime follow a colon, as in
            "ort-webgpu:enableInt64=1".
        reference: Another runtime to trust, in the place of wgpulab's CPU result. It takes the same values as `engine`.
        atol: An absolute tolerance. Any tolerance replaces the bound: an element then passes if it is within
            `atol + rtol * abs(expected)`, or within `ulps`. Indices must still be exact.
        rtol: A relative tolerance.
        ulps: A tolerance in ULPs, the steps between neighbouring values of the dtype.
        bound: The error bound that the result must meet. "library" is the tight one, and is the default for wgpulab's
            hardened kernels. "ordinary" allows the error of the textbook formula in that dtype, and is the default for
            everything else.
        precision: The dtype to which the kernel narrows its operands on purpose: "float16", "bfloat16" or "float32".
            Its steps are then judged in that dtype. Its sums must still be in float32.
        accept: A function for a result that has several right answers, such as an unstable sort. It is called as
            `accept(got, *inputs)` if the result differs from the reference's, and returns True to admit it. With
            several outputs, `got` is a tuple. An element that was never written still fails.
        hazards: The seconds in which to look for races and other hazards in your WGSL. The default is 60. If they
            run out, the verdict is `incomplete`. False judges the values alone, and the Report says so.
        attrs: The op's attributes as a dict, for one whose name is also a parameter here.
        **attributes: The op's attributes, under ONNX's names. A small input that only steers the op, such as `axes`,
            `k` or `pads`, is a keyword too, at every opset. `outputs=N` asks for optional outputs.

    Returns:
        A Report, with the verdict and the two results.

    Examples:
        >>> report = wl.check("Hardmax", shape=(8, 5), pattern="specials")
        >>> report.verdict
        'exact'

        The same case, on another kernel:

        >>> wl.check(report.case, variant="naive").verdict
        'wrong'

        Your own inputs, and your own tolerance:

        >>> wl.check("Sigmoid", [-1.0, 0.0, 1.0], variant="naive", atol=1e-5).ok
        True
    """
    keywords = {"shape": shape, "dtype": dtype, "pattern": pattern, "seed": seed, "opset": opset, "variant": variant}
    keywords |= {"engine": engine, "reference": reference, "attrs": attrs, "hazards": hazards}
    keywords |= {"atol": atol, "rtol": rtol, "ulps": ulps, "bound": bound, "precision": precision, "accept": accept}
    case = make_case(op, inputs, keywords | attributes).detached()
    with progress.shown(f"Checking {case.op}"):
        return check_case(case, adapter)


def check_case(
    case: Case, adapter: AdapterChoice, expected: Sequence[Expected] | None = None, notes: Sequence[str] = ()
) -> Report:
    """Take every step of a check. `expected` stands in for the op's own reference, as a test file's values do."""
    return diagnosed(examined(judged(case, adapter, expected, notes)))


def judged(
    case: Case, adapter: AdapterChoice, expected: Sequence[Expected] | None = None, notes: Sequence[str] = ()
) -> Report:
    """Run the case and judge its values. A user's shader is `incomplete` until it has been `examined`."""
    launch = case.launch(adapter)
    with progress.step("the CPU's answer"):
        standard = Standard(case, case.expected(adapter) if expected is None else expected)
    wanted = [each.value for each in standard.expected]
    report = partial(Report, case=case, launch=launch, adapter=launch.runs_on, standard=standard)
    try:
        results = launch.run_against(wanted)
    except SubjectFailedError as failure:
        return report(list(map(verdicts.nothing_written, wanted)), failure=str(failure))
    with progress.step("comparing"):
        comparisons = standard.compare(results)
        if launch.users_job and standard.learn_from(
            launch.of_job().poisoned(list(map(poison_for, wanted))).job, comparisons
        ):
            comparisons = standard.compare(results)
        if launch.users_job and standard.rule_out_the_driver(launch.users_job, comparisons):
            comparisons = standard.compare(results)
        unjudged = case.reference.left_unjudged(standard.expected, comparisons)
        notes = [*notes, *launch.notes, *case.reference.remarks(standard.expected)]
    return report(
        [each.admitted() for each in comparisons] if unjudged else comparisons,
        unjudged=unjudged,
        remarks=[*notes, *filter(None, (each.remark for each in comparisons))],
        failure=next((output.failure for output, _ in results if output.failure), ""),
        examination=None if launch.users_job else NOT_APPLICABLE,
    )


def examined(report: Report) -> Report:
    """Look for hazards in a user's shader."""
    if report.examination is not None:
        return report
    assert report.case and report.launch and report.launch.users_job and report.standard
    if (seconds := report.case.criterion.hazards) is False:
        return replace(report, examination=VALUES_ONLY)
    job, is_right, adapter = report.launch.users_job, report.standard.is_met_by, report.launch.adapter
    room, size = adapter.capabilities.workgroup_bytes, partial(subgroup_size_of, adapter)
    gpu, passes = Gpu(report.launch.of_job().executor.run, not adapter.software, room, size), report.has_right_values
    found = examine(job, is_right, gpu, passes, seconds or (SECONDS if passes else _SECONDS_IF_WRONG))
    if passes and not found.left and not any(each.fails for each in found.hazards):
        found = replace(found, hazards=[*skipped_narrowing(job, is_right), *found.hazards])
    if not found.left and not any(each.fails for each in found.hazards):
        habits = hazards_of_habits(job, is_right, gpu.run, passes, report.case.reference.knows_the_intent)
        found = replace(found, hazards=[*habits, *found.hazards])
    return replace(report, examination=replace(found, hazards=with_refusals(job, found.hazards)))


def diagnosed(report: Report) -> Report:
    """Find out why a result that has been examined is not ok."""
    if report.failure:
        assert report.launch
        return replace(report, diagnosis=Diagnosis([Cause.of(report.launch.cause_of_failure, 0)]))
    # What only a browser's compiler objects to explains no value.
    explaining = [each for each in report.hazards if each.kind != REFUSED]
    found = diagnose(report.comparisons, report.standard, report.launch, explaining)
    refused = [Cause.of(REFUSED, 0)] if len(explaining) < len(report.hazards) else []
    return replace(report, diagnosis=replace(found, causes=[*found.causes, *refused]))


def compared(comparisons: Sequence[Comparison], **facts: Any) -> Report:
    """Make the Report of outputs that no case describes."""
    return diagnosed(Report(comparisons, **facts))
