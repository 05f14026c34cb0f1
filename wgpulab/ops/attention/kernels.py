"""Attention's variants. The fused ones work in plain floats, and a second pass steps in if an operand is extreme."""

import math
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import NamedTuple

from ...core.dtypes import FLOAT32, UINT32
from ...core.shapes import ceil_div, power_of_two_above
from ...numerics.bounds import LONGEST_CHAIN
from ...program import Binding, Capabilities, Dispatch, Plan, Tensor, View, atomic, read, u32, write
from ..common import precision
from ..common.steps import Steps
from ..spec.variants import NAIVE, WORKGROUP, Kernels, Variant
from . import fragments, passes, tiling
from .masks import FAR, Masks
from .problem import Attention

_LARGEST_HEAD = 256
_LARGEST_FACTOR = 2**20
_MOST_SOFTWARE_TOKENS = 4096  # Mesa 22 ends an invocation's loops after 65,535 iterations
_FEW_ROWS, _BLOCK_ROWS = 16, 8
# The second pass usually has nothing to do, and every workgroup costs time even so.
_IDLE_WORKGROUPS = 512


class _FirstPass(NamedTuple):
    template: str
    tiles: int  # of each head's rows
    splits: int  # of its keys
    is_split: bool  # it leaves parts to merge, and not the result
    options: Mapping[str, Hashable]
    reads_words: bool = False  # eight float16 in each access, which it does not decode


def _in_tiles(problem: Attention, capabilities: Capabilities) -> _FirstPass:
    chosen = tiling.choose_tiling(problem, capabilities)
    splits = tiling.splits(problem, chosen.tile_rows, chosen.threads, capabilities)
    options = {"tiling": chosen, "unrolled": not capabilities.software}
    return _FirstPass("tiles", ceil_div(problem.rows, chosen.tile_rows), splits, splits > 1, options)


def _on_tensor_cores(problem: Attention, capabilities: Capabilities) -> _FirstPass:
    chosen = fragments.choose_tiling(problem, capabilities)
    tiles = ceil_div(problem.rows, chosen.tile_rows)
    # Tensor cores cut their sums short and do not round them, so a chain is kept to the length that the bound allows.
    splits = max(
        tiling.splits(problem, chosen.tile_rows, chosen.threads, capabilities), ceil_div(problem.keys, LONGEST_CHAIN)
    )
    return _FirstPass("tensor_cores", tiles, splits, splits > 1, {"tiling": chosen}, reads_words=True)


def _columns(problem: Attention) -> int:
    return power_of_two_above(problem.v.size // 4)


def _split_keys(problem: Attention, capabilities: Capabilities) -> _FirstPass:
    is_narrow = problem.node.tensors[1].dtype.bits == 16
    lanes, workgroup = capabilities.knob("lanes", 4 if is_narrow else 8), capabilities.knob("workgroup", WORKGROUP)
    # For each row, every thread shares a vec4, and every team of lanes a vec4 and two floats.
    fitting = capabilities.workgroup_bytes // (16 * workgroup + 24 * workgroup // lanes)
    tiles = ceil_div(problem.rows, min(_BLOCK_ROWS, lanes, fitting))
    columns = max(_columns(problem), lanes)
    options = {
        "workgroup": workgroup,
        "block_rows": ceil_div(problem.rows, tiles),
        "lanes": lanes,
        "columns": columns,
        "batch": min(capabilities.knob("batch", 2 if is_narrow and not capabilities.software else 1), columns // lanes),
    }
    return _FirstPass("split_keys", tiles, ceil_div(problem.keys, 4 * workgroup // lanes), True, options)


def _parts_size(problem: Attention, first: _FirstPass) -> int:
    return problem.key_heads * problem.rows * first.splits * (problem.v.size + 4) if first.is_split else 0


def _as_words(binding: Binding) -> Binding:
    """Its view still counts elements."""
    x = binding.buffer
    assert isinstance(x, Tensor)
    return read(x.reshaped((x.size // 2,), UINT32), 4, binding.view or View.contiguous(x.shape))


_Planner = Callable[[Attention, Capabilities], _FirstPass]


def _build_fused(planner: _Planner, problem: Attention, capabilities: Capabilities) -> Plan:
    node, steps, first = problem.node, Steps(capabilities), planner(problem, capabilities)
    operands = {name: read(x, 4, getattr(problem, name).view) for name, x in zip("qkv", node.tensors, strict=False)}
    present = passes.caches(problem, steps) if problem.past or node.output_count > 1 else []
    operands |= {name: read(x, 4) for name, x in zip("kv", present, strict=False)}
    masks, seen = Masks.of(problem, steps, FLOAT32), Tensor.flag()
    y, parts = Tensor(node.dtype, problem.y.shape), Tensor(FLOAT32, (_parts_size(problem, first),))
    result = {"y": write(y, 4, problem.y.view)}

    sizes = {"key_heads": problem.key_heads, "rows": problem.rows, "tiles": first.tiles, "splits": first.splits}
    uniforms = masks.uniforms | {name: u32(size) for name, size in sizes.items()}
    options = masks.options | {
        "types": tuple((name, x.dtype) for name, x in zip("qkv", node.tensors, strict=False)),
        "key_vec4s": problem.q.size // 4,
        "value_vec4s": problem.v.size // 4,
        "is_split": first.is_split,
        "in_pieces": False,
    }
    words = {name: _as_words(each) for name, each in operands.items() if first.reads_words}
    operands |= masks.bindings
    bindings = operands | words | {"seen": atomic(seen)} | ({"parts": write(parts, 4)} if first.is_split else result)
    template, workgroups = f"attention/fused/{first.template}.wgsl", problem.key_heads * first.tiles * first.splits
    steps.add(Dispatch(template, workgroups, bindings, uniforms, FLOAT32, {**options, **first.options}))

    bindings = operands | {"seen": read(seen)} | result | ({"parts": read(parts, 4)} if first.is_split else {})
    queries = problem.key_heads * problem.rows
    workgroups = queries if first.is_split or capabilities.software else min(queries, _IDLE_WORKGROUPS)
    # A team for each four splits.
    threads = min(max(_columns(problem) * power_of_two_above(ceil_div(first.splits, 4)), 64), WORKGROUP)
    options |= {"workgroup": threads, "columns": _columns(problem)}
    steps.add(Dispatch("attention/fused/finish.wgsl", workgroups, bindings, uniforms, FLOAT32, options))
    return steps.plan([y, *present][: node.output_count])


def _cannot_fuse(problem: Attention, capabilities: Capabilities) -> str | None:
    node, sizes, tokens = problem.node, (problem.q.size, problem.v.size), max(problem.keys, problem.rows)
    if node.output_count > 3:
        return "it never holds all the scores, which are an output here"
    if precision.working_dtype(node.tensors) != FLOAT32:
        return "it computes in float32"
    if not math.prod((*problem.scores_shape, *sizes, problem.mask.size if problem.mask else 1)):
        return "an input is empty"
    if any(size % 4 or size > _LARGEST_HEAD for size in sizes):
        return f"a head's size must be a multiple of 4, up to {_LARGEST_HEAD}"
    factors = [problem.scale, *([problem.softcap, 1 / problem.softcap] if problem.softcap > 0 else [])]
    if not all(abs(each) < _LARGEST_FACTOR for each in factors):
        return "the scale or the cap is too extreme for plain floats"
    if tokens > (_MOST_SOFTWARE_TOKENS if capabilities.software else FAR // _LARGEST_HEAD):
        return f"{tokens:,} tokens are too many for it on this adapter"
    return None


def _too_many_parts(problem: Attention, first: _FirstPass, capabilities: Capabilities) -> str | None:
    is_too_large = 4 * _parts_size(problem, first) > capabilities.largest_binding
    return "what its splits leave would not fit one buffer" if is_too_large else None


def _tiles_refusal(problem: Attention, capabilities: Capabilities) -> str | None:
    return (
        _cannot_fuse(problem, capabilities)
        or tiling.choose_tiling(problem, capabilities).refusal(capabilities)
        or _too_many_parts(problem, _in_tiles(problem, capabilities), capabilities)
    )


def _tensor_cores_refusal(problem: Attention, capabilities: Capabilities) -> str | None:
    return (
        _cannot_fuse(problem, capabilities)
        or fragments.refusal(problem, capabilities)
        or _too_many_parts(problem, _on_tensor_cores(problem, capabilities), capabilities)
    )


def _split_refusal(problem: Attention, capabilities: Capabilities) -> str | None:
    return _cannot_fuse(problem, capabilities) or _too_many_parts(
        problem, _split_keys(problem, capabilities), capabilities
    )


def _build_steps(naive: bool, problem: Attention, capabilities: Capabilities) -> Plan:
    steps = Steps(capabilities, naive)
    return steps.plan(passes.run(problem, steps))


def _choose(problem: Attention, capabilities: Capabilities) -> str:
    if problem.rows > _FEW_ROWS and not _tensor_cores_refusal(problem, capabilities):
        return "tensor_cores"
    name, refusal = ("split_keys", _split_refusal) if problem.rows <= _FEW_ROWS else ("fused", _tiles_refusal)
    # A CPU has no memory traffic to save, and takes long to compile the fused kernels.
    return "steps" if capabilities.software or refusal(problem, capabilities) else name


KERNELS = Kernels[Attention](
    "attention",
    [
        Variant(
            "fused",
            "Tiles of queries pass over the keys with an online softmax. No score is stored.",
            partial(_build_fused, _in_tiles),
            _tiles_refusal,
            tiling.KNOBS,
        ),
        Variant(
            "tensor_cores",
            "The same pass in float16, with both products as subgroup matrices. For Dawn.",
            partial(_build_fused, _on_tensor_cores),
            _tensor_cores_refusal,
            fragments.KNOBS,
        ),
        Variant(
            "split_keys",
            "Each workgroup takes a split of the keys, and a second pass merges them. For decoding.",
            partial(_build_fused, _split_keys),
            _split_refusal,
            {"workgroup": (64, 128, 256), "lanes": (4, 8, 16), "batch": (1, 2, 4, 8)},
        ),
        Variant(
            "steps",
            "Two matrix products, with one kernel between them for the scale, the cap, the masks and the softmax.",
            partial(_build_steps, False),
        ),
        Variant(
            NAIVE,
            "The same steps in plain floats, with no maximum taken out of the softmax.",
            partial(_build_steps, True),
        ),
    ],
    choose=_choose,
)
