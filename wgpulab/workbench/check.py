"""Running an op on the GPU, and judging the result against the CPU."""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from .. import dtypes, operators
from ..errors import InputError, RunFailedError
from ..gpu import adapters, execution
from ..gpu.adapters import Adapter
from ..gpu.device import open_device
from ..gpu.transfers import DeviceArray
from ..numerics import bits, verdicts
from ..numerics.bounds import Expected
from ..operators.declarations import Op
from ..operators.node import Node, bind
from ..program import Tensor
from .case import Case, make_case, merged_settings, variant_of
from .expectation import expected_of
from .launch import Custom, Launch, prepare
from .report import Report, one_or_tuple


def run(
    op: str | Custom,
    /,
    *inputs: Any,
    opset: int | None = None,
    variant: str | Custom | None = None,
    adapter: str | int | Adapter | None = None,
    attrs: dict[str, Any] | None = None,
    **attributes: Any,
) -> Any:
    """Run an ONNX op on the GPU. Inputs are in ONNX's order, and attributes go under ONNX's names.

    Returns an array, or a tuple of them for an op with several outputs. If an input came from `wl.to_device`,
    the results stay on its device.
    """
    if not inputs:
        raise InputError("wl.run needs the op's inputs. To generate them from a pattern, use wl.check.", "inputs")
    resident = next((each for each in inputs if isinstance(each, DeviceArray)), None)
    adapter = resident.adapter if resident is not None and adapter is None else adapter
    if isinstance(op, str) and op in operators.OPS and not isinstance(variant, Custom) and "engine" not in attributes:
        # No Case, which would fetch arrays from the device, and double the time of a small op.
        declared, node = operators.OPS[op], bind(op, inputs, merged_settings(attributes, attrs), opset)
        launch = prepare(declared, node, variant and variant_of(declared, variant), adapters.choose(adapter))
    else:
        launch = launch_of(
            make_case(op, inputs, {"opset": opset, "variant": variant, "attrs": attrs, **attributes}), adapter
        )
    return one_or_tuple([output.array for output in launch.run()] if resident is None else launch.run_on_device())


def to_device(array: Any, adapter: str | int | Adapter | None = None) -> DeviceArray:
    """Upload an array. Ops on it leave their results on the GPU, until you call `.numpy()`."""
    checked = Tensor.holding(dtypes.as_array(array, "The array"))
    return execution.upload(open_device(adapters.choose(adapter)), checked.read())


def check(
    op: str | Case | Custom,
    /,
    *inputs: Any,
    shape: Any = None,
    dtype: Any = None,
    pattern: str | None = None,
    seed: int | None = None,
    opset: int | None = None,
    variant: str | Custom | None = None,
    adapter: str | int | Adapter | None = None,
    engine: Any = None,
    reference: Any = None,
    attrs: dict[str, Any] | None = None,
    **attributes: Any,
) -> Report:
    """Run an op on the GPU and on the CPU, and compare the two.

    Give your own arrays, or a `shape`, `dtype`, `pattern` and `seed` to generate them from.
    `op` may also be a Report's `case`, its one-line text, or a Kernel. `engine` puts another runtime in the place
    of our kernels, and `reference` in the place of our CPU result.
    """
    keywords = {"shape": shape, "dtype": dtype, "pattern": pattern, "seed": seed, "opset": opset, "variant": variant}
    keywords |= {"engine": engine, "reference": reference, "attrs": attrs}
    return check_case(make_case(op, inputs, keywords | attributes).with_own_copies(), adapter)


def launch_of(case: Case, adapter: str | int | Adapter | None) -> Launch:
    if case.engine is None:
        chosen = adapters.choose(adapter)
        if not case.arrays:  # before they are generated
            open_device(chosen).check_binds(math.prod(case.shape) * dtypes.parse(case.dtype).size)
        return prepare(case.declaration, case.node, case.variant, chosen)
    case.declaration.lower(case.node)  # for its checks of the arguments
    return case.engine.launch_for(case.node, case.engine.adapter_for(adapter))


def check_case(
    case: Case,
    adapter: str | int | Adapter | None,
    expected: Sequence[Expected] | None = None,
    notes: Sequence[str] = (),
) -> Report:
    """`expected` stands in for the op's own reference, as a test file's values do."""
    launch = launch_of(case, adapter)
    expected = expected_of(case, adapter) if expected is None else expected
    try:
        results = launch.run_against([each.value for each in expected])
    except RunFailedError as failure:
        if case.engine is None:
            raise
        return Report(
            [verdicts.nothing_written(each.value) for each in expected], case=case, launch=launch, failure=str(failure)
        )
    all_flushed = cache(partial(_on_flushed_inputs, case.declaration, case.node))

    def flushed(index: int) -> Expected | None:
        return outputs[index] if (outputs := all_flushed()) else None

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
    return Report(comparisons, case=case, launch=launch, remarks=notes)


def _on_flushed_inputs(op: Op, node: Node) -> Sequence[Expected] | None:
    if not any(bits.is_subnormal(x).any() for x in node.inputs):
        return None
    try:
        return op.expect(node.with_inputs([bits.flush(x) for x in node.inputs]))
    except InputError:  # as when a step of subnormal size becomes zero
        return None
