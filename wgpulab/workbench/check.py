"""Running an op on the GPU, and judging the result against the CPU."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from .. import operators
from ..dtypes import Array
from ..errors import InputError
from ..gpu import adapters
from ..gpu.adapters import Adapter
from ..gpu.device import Device, open_device
from ..gpu.execution import loaded
from ..numerics import bits, verdicts
from ..numerics.bounds import Expected
from ..operators.declarations import NAIVE
from ..operators.node import Node
from ..program import Plan
from . import second_opinions
from .case import Case, make_case
from .report import Report, one_or_tuple


def run(
    op: str,
    /,
    *inputs: Any,
    opset: int | None = None,
    variant: str | None = None,
    adapter: str | int | Adapter | None = None,
    attrs: dict[str, Any] | None = None,
    **attributes: Any,
) -> Any:
    """Run an ONNX op on the GPU. Inputs are in ONNX's order, and attributes go under ONNX's names.

    Returns an array, or a tuple of them for an op with several outputs.
    """
    if not inputs:
        raise InputError("wl.run needs the op's inputs. To generate them from a pattern, use wl.check.", "inputs")
    case = make_case(op, inputs, {"opset": opset, "variant": variant, "attrs": attrs, **attributes})
    return one_or_tuple(run_node(case.node, case.variant, adapter))


def run_node(node: Node, variant: str | None, adapter: str | int | Adapter | None) -> list[Array]:
    device, variant, plan = prepare(node, variant, adapter)
    with loaded(device, plan, trusted=variant != NAIVE) as execution:
        return [output.array for output in execution.run()]


def check(
    op: str | Case,
    /,
    *inputs: Any,
    shape: Any = None,
    dtype: Any = None,
    pattern: str | None = None,
    seed: int | None = None,
    opset: int | None = None,
    variant: str | None = None,
    adapter: str | int | Adapter | None = None,
    attrs: dict[str, Any] | None = None,
    **attributes: Any,
) -> Report:
    """Run an op on the GPU and on the CPU, and compare the two.

    Give your own arrays, or a `shape`, `dtype`, `pattern` and `seed` to generate them from.
    `op` may also be a Report's `case`, or its one-line text.
    """
    keywords = {
        "shape": shape,
        "dtype": dtype,
        "pattern": pattern,
        "seed": seed,
        "opset": opset,
        "variant": variant,
    }
    return check_case(make_case(op, inputs, {**keywords, "attrs": attrs, **attributes}).with_own_copies(), adapter)


def prepare(node: Node, variant: str | None, adapter: str | int | Adapter | None) -> tuple[Device, str, Plan]:
    device = open_device(adapters.choose(adapter))
    variant, plan = operators.OPS[node.op].plan(node, device.capabilities, variant)
    device.check_fits(plan)
    return device, variant, plan


def check_case(
    case: Case,
    adapter: str | int | Adapter | None,
    expected: Sequence[Expected] | None = None,
    notes: Sequence[str] = (),
) -> Report:
    """`expected` stands in for the op's own reference, as a test file's values do."""
    node, op = case.node, operators.OPS[case.op]
    device, variant, plan = prepare(node, case.variant, adapter)
    expected = op.expect(node) if expected is None else expected
    poison = [verdicts.poison_for(each.value) for each in expected]
    with loaded(device, plan, trusted=variant != NAIVE, poison=poison) as execution:
        outputs = execution.run()

    comparisons = [
        verdicts.compare(
            output.array,
            expected[index],
            on_flushed_inputs=partial(_flushed_reference, node, index),
            poison=poison[index],
            overrun_bytes=output.overrun_bytes,
        )
        for index, output in enumerate(outputs)
    ]
    return Report(
        comparisons,
        case=case,
        adapter=device.adapter,
        variant=variant,
        passes=[(dispatch.template, dispatch.shader.source) for dispatch in plan.dispatches],
        remarks=notes,
        find_disagreements=partial(second_opinions.disagreements, node),
    )


def _flushed_reference(node: Node, output: int) -> Expected | None:
    if not any(bits.is_subnormal(x).any() for x in node.inputs):
        return None
    return operators.OPS[node.op].expect(node.with_inputs([bits.flush(x) for x in node.inputs]))[output]
