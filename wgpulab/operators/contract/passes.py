"""The dispatches for one step of a contraction: tiled, or as dot products."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from ...dtypes import FLOAT64, DType
from ...numerics.bounds import LONGEST_CHAIN
from ...program import Binding, Capabilities, Dispatch, Records, Struct, Tensor, Uniform, View, u32, vector
from ...program.bindings import Access
from ...program.render import value_type
from ...program.tensor import Buffer
from ...shapes import ceil_div, power_of_two_above
from ..declarations import WORKGROUP
from .problem import UNIT_AXIS, Axis, Step

_HELPERS = ("contract/axes.wgsl", "contract/range.wgsl")
# Workgroups that keep the largest GPUs busy.
_GPU_WORKGROUPS = 128
_DOT_STEPS = 1024
# Loop turns for one thread: half of where Mesa 22 silently stops.
_LOOP_BUDGET = 32768
# The wide pass usually has nothing to do, and every workgroup costs time even so.
_IDLE_WORKGROUPS = 512


@dataclass(frozen=True)
class Matrices:
    """A step as a batch of rows x columns products."""

    step: Step
    rows: Axis
    columns: Axis
    batch: tuple[Axis, ...]

    @classmethod
    def of(cls, step: Step) -> "Matrices":
        # Columns are stored four at a time, so the output's last axis should be b's.
        if step.kept[-1].b == 0:
            step = step.swapped()
        rows = max((x for x in step.kept if x.a and not x.b), key=lambda x: x.size, default=UNIT_AXIS)
        columns = max((x for x in step.kept if x.b and not x.a), key=lambda x: x.size, default=UNIT_AXIS)
        batch = tuple(axis for axis in step.kept if axis not in (rows, columns))
        return cls(step, rows, columns, batch or (UNIT_AXIS,))

    @property
    def batches(self) -> int:
        return math.prod(axis.size for axis in self.batch)

    @property
    def suits_tiles(self) -> bool:
        return min(self.rows.size, self.columns.size) >= 8

    def tiles(self, tile: int) -> tuple[int, int]:
        return ceil_div(self.rows.size, tile), ceil_div(self.columns.size, tile)

    def moves_quads(self, buffer: str, along: Axis) -> bool:
        """Whether the buffer is contiguous along this axis, and every run of it starts on a quad."""
        strides = [getattr(axis, buffer) for axis in (*self.step.kept, *self.step.summed) if axis is not along]
        return getattr(along, buffer) == 1 and along.size % 4 == 0 and all(s % 4 == 0 for s in strides)


@dataclass(frozen=True)
class Passes:
    """Builds steps in one arithmetic: the dtype's own, or `wide`, with an unbounded exponent."""

    dtype: DType
    capabilities: Capabilities
    one: Tensor
    wide: bool = False
    # The fast passes note tiny and huge operands here, and the wide ones run only if they did.
    seen: Tensor | None = None
    keeps_sound: bool = False  # the wide pass leaves the outputs that the fast pass got right

    def scratch(self, size: int) -> Buffer:
        if self.wide:
            return Records(Struct.of("StoredWide", mantissa=value_type(self.dtype), exponent="i32"), size)
        return Tensor(self.dtype.arithmetic, (size,))

    def tiled(self, step: Step) -> list[Dispatch]:
        matrices = Matrices.of(step)
        step, rows, columns = matrices.step, matrices.rows, matrices.columns
        tile, quads = self._tile(matrices)
        depth = 8 * (tile // (4 * quads)) ** 2 // tile  # one 4 x 4 block for each thread to fetch
        workgroups = matrices.batches * math.prod(matrices.tiles(tile))
        to_fill = 1 if self.capabilities.software else _GPU_WORKGROUPS // max(workgroups, 1)
        chunks = max(ceil_div(step.terms, LONGEST_CHAIN // 2), min(to_fill, step.terms // 256), 1)
        out = step.y if chunks == 1 else self.scratch(chunks * step.y.size)

        def quad_direction(buffer: str, own: Axis) -> str | None:
            if matrices.moves_quads(buffer, step.summed[-1]):
                return "terms"
            return "own" if matrices.moves_quads(buffer, own) else None

        a_quad, b_quad, y_quad = (
            quad_direction("a", rows),
            quad_direction("b", columns),
            matrices.moves_quads("y", columns),
        )
        dispatch = Dispatch(
            "contract/tiled.wgsl",
            workgroups * chunks,
            self._bindings(step, out, (bool(a_quad), bool(b_quad), y_quad)),
            {
                "rows": vector("u32", rows),
                "columns": vector("u32", columns),
                "tiles": vector("u32", matrices.tiles(tile)),
                "batches": u32(matrices.batches),
                **_axis_uniforms(step, matrices.batch),
                **_chunking(step, chunks, depth),
            },
            self.dtype,
            {"tile": tile, "quads": quads, "depth": depth, "a_quad": a_quad, "b_quad": b_quad, "y_quad": y_quad}
            | self._options(step, matrices.batch),
            _HELPERS,
        )
        return [dispatch, *self._sum_chunks(out, step.y, chunks)]

    def _tile(self, matrices: Matrices) -> tuple[int, int]:
        """The tile's side, and the quads of outputs along each side of a thread's share."""
        if self.capabilities.software or self.dtype == FLOAT64:
            return 32, 1
        shortest = min(matrices.rows.size, matrices.columns.size)
        if shortest > 64 and matrices.batches * math.prod(matrices.tiles(128)) >= _GPU_WORKGROUPS:
            return 128, 2
        return (64 if shortest > 32 else 32), 1

    def dots(self, step: Step) -> list[Dispatch]:
        outputs, terms = step.y.size, step.terms
        lanes, lanes_adjacent, chunks = self._dot_geometry(step)
        out = step.y if chunks == 1 else self.scratch(chunks * outputs)
        rounds = ceil_div(outputs * chunks, WORKGROUP // lanes)
        turns = 1
        if self.wide and self.seen is not None:
            affordable = _LOOP_BUDGET // (ceil_div(terms, chunks * lanes) + 16)
            turns = max(min(ceil_div(rounds, _IDLE_WORKGROUPS), affordable), 1)
        buffers = {"a": step.a, "b": step.b, "y": out}
        dispatch = Dispatch(
            "contract/dot.wgsl",
            ceil_div(rounds, turns),
            self._bindings(step, out),
            {"turns": u32(turns), **_axis_uniforms(step, step.kept), **_chunking(step, chunks, lanes)},
            self.dtype,
            {
                "workgroup": WORKGROUP,
                "lanes": lanes,
                "lanes_adjacent": lanes_adjacent,
                "wide": self.wide,
                "records": tuple(name for name, buffer in buffers.items() if isinstance(buffer, Records)),
                "replays": self.wide and self.seen is not None,
                "keeps_sound": self.keeps_sound and chunks == 1,
            }
            | self._options(step, step.kept),
            ("contract/numbers.wgsl", *_HELPERS),
        )
        return [dispatch, *self._sum_chunks(out, step.y, chunks)]

    def _dot_geometry(self, step: Step) -> tuple[int, bool, int]:
        """The lanes for each output, whether they are neighbouring threads, and the chunks of the sum."""
        outputs, terms = max(step.y.size, 1), step.terms
        threads = WORKGROUP * (2 if self.capabilities.software else 8 * _GPU_WORKGROUPS)
        # Neighbouring threads should read neighbouring memory: across the outputs if that can be had.
        last = step.kept[-1]
        adjacent = last.size < 16 or max(last.a, last.b) > 1
        coalescing = 32 if adjacent and not self.capabilities.software else 1
        wanted = max(threads // outputs, ceil_div(terms, _DOT_STEPS), coalescing)
        lanes = min(power_of_two_above(min(wanted, terms // 8)), WORKGROUP if adjacent else 8)
        to_fill = 1 if self.wide else min(threads // (outputs * lanes), terms // (lanes * 32))
        return lanes, adjacent, max(ceil_div(terms, lanes * _DOT_STEPS), to_fill, 1)

    def _sum_chunks(self, partials: Buffer, y: Buffer, chunks: int) -> list[Dispatch]:
        if chunks == 1:
            return []
        step = Step(partials, self.one, y, (Axis(1, 0, 1, y.size),), (Axis(y.size, 0, 0, chunks),))
        # Partial sums are not operands: what could go wrong with them has been noted already.
        return replace(self, seen=self.seen if self.wide else None, keeps_sound=False).dots(step)

    def _bindings(self, step: Step, out: Buffer, quads: Sequence[bool] = (False,) * 3) -> dict[str, Binding]:
        roles: list[tuple[str, Buffer, Access]] = [("a", step.a, "read"), ("b", step.b, "read"), ("y", out, "write")]
        bindings = {
            name: Binding(buffer, access, 4 if quad else 1, View.contiguous((buffer.size,)))
            for (name, buffer, access), quad in zip(roles, quads, strict=True)
        }
        if self.seen is not None:
            bindings["seen"] = Binding(self.seen, "read" if self.wide else "atomic")
        return bindings

    def _options(self, step: Step, batch: Sequence[Axis]) -> dict[str, Hashable]:
        watches = self.seen is not None and not self.wide
        return {"batch_rank": len(batch), "sum_rank": len(step.summed), "watches": watches}

    def naive(self, step: Step) -> list[Dispatch]:
        return [
            Dispatch(
                "contract/naive.wgsl",
                ceil_div(step.y.size, WORKGROUP),
                self._bindings(step, step.y),
                _axis_uniforms(step, step.kept),
                self.dtype,
                {"workgroup": WORKGROUP} | self._options(step, step.kept),
                _HELPERS,
            )
        ]


def _axis_uniforms(step: Step, batch: Sequence[Axis]) -> dict[str, Uniform]:
    return {
        **{f"batch_axis{index}": vector("u32", axis) for index, axis in enumerate(batch)},
        **{f"sum_axis{index}": vector("u32", axis) for index, axis in enumerate(step.summed)},
        "outputs": u32(step.y.size),
        "terms": u32(step.terms),
    }


def _chunking(step: Step, chunks: int, multiple: int) -> dict[str, Uniform]:
    return {"chunks": u32(chunks), "span": u32(ceil_div(step.terms, chunks * multiple) * multiple)}
