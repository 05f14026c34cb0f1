"""What the `plain` variants share. Each runs one short file under shaders/plain, or declines the node."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from ...core.dtypes import FLOAT32
from ...core.shapes import ceil_div
from ...program import Binding, Capabilities, Plan
from ...program.plan import MAX_WORKGROUPS_PER_DIMENSION
from ...program.standalone import Standalone
from ..spec.node import Node
from ..spec.variants import PLAIN, Variant

TILE = 16  # the side of a workgroup, in the files that work on matrices
_MOST_SOFTWARE_ITERATIONS = 60_000  # Mesa 22 silently ends an invocation's loops after 65,535 iterations

Planner: TypeAlias = Callable[[Node, Any, Capabilities], Plan]


class _Declined(Exception):
    pass


def require(condition: object, reason: str) -> None:
    """Declines the node unless the condition holds."""
    if not condition:
        raise _Declined(reason)


def require_short_loops(iterations: int, capabilities: Capabilities) -> None:
    require(
        iterations <= _MOST_SOFTWARE_ITERATIONS or not capabilities.software,
        f"one thread could loop {iterations:,} times, and a software adapter is"
        f" trusted with {_MOST_SOFTWARE_ITERATIONS:,}",
    )


def variant(summary: str) -> Callable[[Planner], Variant[tuple[Node, Any]]]:
    """Decorates a function that plans a node and its lowered problem, and calls `require` on the way."""

    def declare(planner: Planner) -> Variant[tuple[Node, Any]]:
        def refusal(lowered: tuple[Node, Any], capabilities: Capabilities) -> str | None:
            node = lowered[0]
            try:
                for dtype in (node.dtype, *(each.dtype for each in node.tensors if each.dtype.is_float)):
                    require(dtype == FLOAT32, f"it is written for float32, not {dtype}")
                planner(*lowered, capabilities)
            except _Declined as declined:
                return str(declined)
            return None

        return Variant(PLAIN, summary, lambda lowered, capabilities: planner(*lowered, capabilities), refusal)

    return declare


def dispatch(name: str, workgroups: int, bindings: Mapping[str, Binding], **params: Any) -> Standalone:
    return Standalone(f"plain/{name}.wgsl", workgroups, bindings, params=params)


def tiled_dispatch(
    name: str, shape: tuple[int, int, int], bindings: Mapping[str, Binding], **params: Any
) -> Standalone:
    """One workgroup for each tile of a batch x rows x columns output."""
    batch, rows, columns = shape if math.prod(shape) else (0, 0, 0)
    tiles = ceil_div(columns, TILE), ceil_div(rows, TILE), batch
    require(
        max(tiles) <= MAX_WORKGROUPS_PER_DIMENSION,
        f"it would launch {tiles} workgroups, and each dimension holds {MAX_WORKGROUPS_PER_DIMENSION:,}",
    )
    return Standalone(f"plain/{name}.wgsl", math.prod(tiles), bindings, params=params, tiles=tiles)


def vec4(values: Sequence[int], unused: int, what: str) -> list[int]:
    """One value for each axis, padded at the end."""
    require(len(values) <= 4, f"it takes up to 4 {what}, and this has {len(values)}")
    return [*values, *[unused] * (4 - len(values))]
