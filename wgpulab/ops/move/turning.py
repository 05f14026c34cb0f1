"""The transpose family's variants."""

import math
from dataclasses import dataclass
from functools import partial

from ...core import shapes
from ...core.shapes import Shape, ceil_div, power_of_two_above
from ...program import Capabilities, Dispatch, Plan, Tensor, View, read, u32, write
from ..common.moving import as_unsigned, merged
from ..common.steps import Steps
from ..spec.variants import NAIVE, WORKGROUP, Kernels, Variant
from .kernels import NAIVE_SUMMARY, ROWS, ROWS_SUMMARY, viewed

_TILE_SIDES = (16, 32, 64)
_KNOBS = {"tile_height": _TILE_SIDES, "tile_width": _TILE_SIDES}
# Of a smaller matrix's tiles most threads idle, and the cache serves the rows kernel well.
_LEAST_HEIGHT, _LEAST_WIDTH = 12, 5


@dataclass(frozen=True)
class Permutation:
    """y, of `shape`, is all of x in the order of `view`, whose axes are merged."""

    x: Tensor
    view: View
    shape: Shape

    @classmethod
    def of(cls, x: Tensor, axes: Shape, order: Shape, shape: Shape | None = None) -> "Permutation":
        """x is read as having the sizes `axes`, which then go in `order`."""
        strides = shapes.strides(axes)
        view = View(tuple(axes[axis] for axis in order), tuple(strides[axis] for axis in order))
        return cls(x, merged(view), view.shape if shape is None else shape)

    @property
    def turns(self) -> bool:
        """Whether x's rows become columns."""
        return self.x.size > 0 and self.view.strides[-1] != 1

    @property
    def row_axis(self) -> int:
        """The axis of the view that x's rows lie along."""
        return self.view.strides.index(1)

    @property
    def sides(self) -> tuple[int, int]:
        """The length of y's rows and of x's: the height and the width of the matrices that turn."""
        return self.view.shape[-1], self.view.shape[self.row_axis]


def _build_rows(problem: Permutation, capabilities: Capabilities, naive: bool = False) -> Plan:
    steps = Steps(capabilities, naive)
    return steps.plan([viewed(steps, problem.x, problem.view, shape=problem.shape)])


def _tile(problem: Permutation, capabilities: Capabilities, largest: tuple[int, int]) -> tuple[int, int]:
    tall, wide = (
        capabilities.knob(name, min(max(power_of_two_above(side), _TILE_SIDES[0]), most))
        for name, side, most in zip(_KNOBS, problem.sides, largest, strict=True)
    )
    return tall, wide


def _shared_tile(problem: Permutation, capabilities: Capabilities) -> tuple[int, int]:
    return _tile(problem, capabilities, (32 if problem.x.dtype.bits == 64 else 64, 32))


def _build_tiles(problem: Permutation, kernel: str, tile: tuple[int, int], lanes: int) -> Plan:
    """Each access moves `lanes` elements."""
    y, view, (height, width), (tall, wide) = Tensor(problem.x.dtype, problem.shape), problem.view, problem.sides, tile
    y_strides = shapes.strides(view.shape)
    others = [axis for axis in range(len(view.shape) - 1) if axis != problem.row_axis]
    matrices = tuple(view.shape[axis] for axis in others)
    x_view, y_view = (
        View(matrices, tuple(each[axis] // lanes for axis in others)) for each in (view.strides, y_strides)
    )
    lengths = {"height": height, "width": width, "x_pitch": view.strides[-1], "y_pitch": y_strides[problem.row_axis]}
    counts = {"tiles_down": ceil_div(height, tall), "tiles_across": ceil_div(width, wide)}
    counts["tiles"] = math.prod(counts.values()) * math.prod(matrices)
    threads = counts["tiles"] * (WORKGROUP if lanes == 1 else tall * wide // lanes**2)
    dispatch = Dispatch(
        f"move/{kernel}.wgsl",
        ceil_div(threads, WORKGROUP),
        {"x": read(as_unsigned(problem.x), lanes, x_view), "y": write(as_unsigned(y), lanes, y_view)},
        {name: u32(n // lanes) for name, n in lengths.items()} | {name: u32(n) for name, n in counts.items()},
        as_unsigned(y).dtype,
        {"workgroup": WORKGROUP, "tall": tall, "wide": wide},
        ("move/corner.wgsl",),
    )
    return Plan([dispatch], [y])


_ROWS_STAY = "no rows become columns"


def _tiled_refusal(problem: Permutation, capabilities: Capabilities) -> str | None:
    if not problem.turns:
        return _ROWS_STAY
    tall, wide = _shared_tile(problem, capabilities)
    rows = tall + (WORKGROUP // wide if problem.x.dtype.bits < 32 else 0)
    if rows * (wide + 1) * max(problem.x.dtype.size, 4) > capabilities.workgroup_bytes:
        return f"a tile of {tall}x{wide} does not fit this adapter's workgroup memory"
    return None


def _blocks_refusal(problem: Permutation, capabilities: Capabilities) -> str | None:
    if not problem.turns:
        return _ROWS_STAY
    ragged = [side for side in problem.sides if side % 4]
    return f"a row's length, {ragged[0]:,}, is not a multiple of 4" if ragged else None


def _choose(problem: Permutation, capabilities: Capabilities) -> str:
    if not problem.turns or problem.sides[0] < _LEAST_HEIGHT or problem.sides[1] < _LEAST_WIDTH:
        return ROWS
    if not _blocks_refusal(problem, capabilities):
        return "blocks"
    return ROWS if capabilities.software else "tiled"  # barriers are slow in software


KERNELS = Kernels[Permutation](
    "transpose",
    [
        Variant(ROWS, ROWS_SUMMARY, _build_rows),
        Variant(
            "tiled",
            "A workgroup reads a tile along the input's rows, and writes it from shared memory along the output's.",
            lambda problem, capabilities: _build_tiles(problem, "tiled", _shared_tile(problem, capabilities), 1),
            _tiled_refusal,
            _KNOBS,
        ),
        Variant(
            "blocks",
            "Each thread turns a 4x4 block in registers, with vector loads and stores and no barrier.",
            lambda problem, capabilities: _build_tiles(problem, "blocks", _tile(problem, capabilities, (64, 64)), 4),
            _blocks_refusal,
            _KNOBS,
        ),
        Variant(NAIVE, NAIVE_SUMMARY, partial(_build_rows, naive=True)),
    ],
    choose=_choose,
)
