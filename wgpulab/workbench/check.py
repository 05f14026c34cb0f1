"""Running an op on the GPU, and judging the result against the CPU."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from ..errors import InputError
from ..gpu import adapters
from ..gpu.adapters import Adapter
from ..numerics import bits, verdicts
from ..numerics.bounds import Expected
from ..operators.declarations import Op
from ..operators.node import Node
from .case import Case, make_case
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

    Returns an array, or a tuple of them for an op with several outputs.
    """
    if not inputs:
        raise InputError("wl.run needs the op's inputs. To generate them from a pattern, use wl.check.", "inputs")
    case = make_case(op, inputs, {"opset": opset, "variant": variant, "attrs": attrs, **attributes})
    return one_or_tuple([output.array for output in launch_of(case, adapter).run()])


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
    attrs: dict[str, Any] | None = None,
    **attributes: Any,
) -> Report:
    """Run an op on the GPU and on the CPU, and compare the two.

    Give your own arrays, or a `shape`, `dtype`, `pattern` and `seed` to generate them from.
    `op` may also be a Report's `case`, its one-line text, or a Kernel.
    """
    keywords = {"shape": shape, "dtype": dtype, "pattern": pattern, "seed": seed, "opset": opset, "variant": variant}
    return check_case(make_case(op, inputs, {**keywords, "attrs": attrs, **attributes}).with_own_copies(), adapter)


def launch_of(case: Case, adapter: str | int | Adapter | None) -> Launch:
    return prepare(case.declaration, case.node, case.variant, adapters.choose(adapter))


def check_case(
    case: Case,
    adapter: str | int | Adapter | None,
    expected: Sequence[Expected] | None = None,
    notes: Sequence[str] = (),
) -> Report:
    """`expected` stands in for the op's own reference, as a test file's values do."""
    node, op, launch = case.node, case.declaration, launch_of(case, adapter)
    expected = op.expect(node) if expected is None else expected
    poison = [
        verdicts.poison_for(each.value, out.shape) for each, out in zip(expected, launch.job.outputs, strict=True)
    ]
    comparisons = [
        verdicts.compare(
            output.array,
            expected[index],
            on_flushed_inputs=partial(_flushed_reference, op, node, index),
            poison=poison[index],
            overrun_bytes=output.overrun_bytes,
        )
        for index, output in enumerate(launch.poisoned(poison).run())
    ]
    return Report(comparisons, case=case, launch=launch, remarks=notes)


def _flushed_reference(op: Op, node: Node, output: int) -> Expected | None:
    if not any(bits.is_subnormal(x).any() for x in node.inputs):
        return None
    try:
        return op.expect(node.with_inputs([bits.flush(x) for x in node.inputs]))[output]
    except InputError:  # as when a step of subnormal size becomes zero
        return None
