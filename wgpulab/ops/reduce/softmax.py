"""The reduce family with one more variant, for Softmax and LogSoftmax: rows held in registers."""

from dataclasses import replace

from ...core.dtypes import FLOAT32, FLOAT64
from ...core.shapes import ceil_div
from ...program import Binding, Capabilities, Dispatch, Plan, Records, Struct, Tensor, View, read, u32, write
from ..common.teams import VEC4_KNOBS, Teams
from ..spec.variants import Variant
from . import kernels
from .problem import Reduction

_CHUNK = Struct.of("Chunk", row_max="f32", ties="f32", rest="f32")
# Every chunk's team merges all of its row's chunks, so that work grows with their square.
_MOST_CHUNKS = 512
_MOST_VEC4S = 8  # for one thread. A longer row is cut into chunks
_SHORTEST_ROW = 17  # below this, the family gives a row to one thread


def _layout(problem: Reduction, capabilities: Capabilities) -> tuple[Teams, int, int]:
    """The teams, the fours of elements that each thread holds, and the chunks of a row."""
    stage = problem.stages[0]
    teams, vec4s = Teams.holding(stage.rows, stage.length, capabilities)
    if vec4s <= _MOST_VEC4S:
        return teams, vec4s, 1
    vec4s = Teams.usual_vec4s(capabilities)
    chunks = ceil_div(stage.length, 4 * vec4s * teams.lanes)
    return replace(teams, rows=stage.rows * chunks), vec4s, chunks


def _build(problem: Reduction, capabilities: Capabilities) -> Plan:
    assert isinstance(problem.y, Tensor)
    length, flat = problem.stages[0].length, View.contiguous((problem.x.size,))
    teams, vec4s, chunks = _layout(problem, capabilities)
    width, span = 1 if length % 4 else 4, 4 * vec4s * teams.lanes
    lengths = teams.lengths(length if chunks == 1 else 0, min(length, span), width == 4)
    options = {"op": problem.op, "vec4s": vec4s, "aligned": width == 4, "lengths": lengths, **teams.options}

    def sweep(stage: str, **bindings: Binding) -> Dispatch:
        return Dispatch(
            "reduce/softmax.wgsl",
            teams.workgroups,
            {"x": read(problem.x, width, flat), **bindings},
            {"slots": u32(teams.rows), "length": u32(length), "chunks": u32(chunks), "span": u32(span)},
            FLOAT32,
            options | {"stage": stage},
            (problem.reducer.template,),
            (problem.reducer.accumulator,),
        )

    y, measured = write(problem.y, width, flat), Records(_CHUNK, teams.rows)
    if chunks == 1:
        return Plan([sweep("whole", y=y)], [problem.y])
    return Plan([sweep("measure", chunks=write(measured)), sweep("write", chunks=read(measured), y=y)], [problem.y])


def _refusal(problem: Reduction, capabilities: Capabilities) -> str | None:
    if problem.x.dtype == FLOAT64:
        return "its exponential is for float32 and narrower"
    if not problem.x.size:
        return "the input is empty"
    if problem.stages[0].inner > 1:
        return kernels.NEEDS_NEIGHBOURS
    if _layout(problem, capabilities)[2] > _MOST_CHUNKS:
        return f"a row of {problem.count:,} is more than {_MOST_CHUNKS} teams can hold; use 'split'"
    return None


def _choose(problem: Reduction, capabilities: Capabilities) -> str:
    if capabilities.software or problem.count < _SHORTEST_ROW or _refusal(problem, capabilities):
        return kernels.KERNELS.choose(problem, capabilities)
    return "registers"


_REGISTERS = Variant(
    "registers",
    "A team of threads holds a row, or a chunk of a long one, in registers, and takes each exponential once a pass.",
    _build,
    _refusal,
    VEC4_KNOBS,
)
KERNELS = replace(kernels.KERNELS, variants=[_REGISTERS, *kernels.KERNELS.variants], choose=_choose)
