"""The kernel under pooling and resampling: each output folds a box of input elements.

An op says where its boxes are in a WGSL file that defines the struct `Box` (with `base` and `counts`),
`locate(output)` and `tap_offset(box, axis, tap)`, and whatever else its fold asks for, such as `tap_weight`.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ...core.dtypes import Array
from ...core.errors import UnsupportedError
from ...core.shapes import MAX_ELEMENTS, Shape, ceil_div
from ...numerics import bits
from ...numerics.bounds import LONGEST_CHAIN
from ...program import (
    Binding,
    Capabilities,
    Dispatch,
    ErrorFlag,
    Plan,
    Records,
    Tensor,
    Uniform,
    View,
    array,
    atomic,
    read,
    u32,
    vector,
    write,
)
from ..spec.variants import NAIVE, WORKGROUP, Kernels, Variant
from .folds import Fold
from .tiling import RESIDENT_THREADS

MOST_TAPS = 512  # in one piece of a box that is cut
_MOST_ITERATIONS = 30_000  # with a retry, under the 65,535 after which Mesa 22 ends a thread's loops
_PLENTY_OF_THREADS = 2**15
_PLANES = (1, 2, 4, 8)


@dataclass(frozen=True)
class Walk:
    template: str  # locates the boxes
    x: Tensor
    y: Tensor
    sides: Shape  # no box has more taps than this on any axis
    fold: Fold
    x_shape: Shape | None = None  # the views that the template indexes x and y by; flat if None
    y_shape: Shape | None = None
    bindings: Mapping[str, Binding] = field(default_factory=dict)
    uniforms: Mapping[str, Uniform] = field(default_factory=dict)
    options: Mapping[str, Hashable] = field(default_factory=dict)
    weighted: bool = False
    gaps: bool = False  # some taps are left out
    fill: Array | None = None  # the value of an output whose box `is_filled`
    sides_depend_on_data: bool = False
    has_planes: bool = False  # the first axis of both views only moves the boxes, by its stride
    preparation: Sequence[Dispatch] = ()
    faults: Sequence[ErrorFlag] = ()
    more_outputs: Sequence[Tensor] = ()
    textbook: "Walk | None" = None  # for the naive variant, where it also locates boxes in its own way


def _dispatch(
    walk: Walk,
    kernel: str,
    items: int,
    workgroup: int,
    buffers: Mapping[str, Binding],
    uniforms: Mapping[str, Uniform],
    naive: bool = False,
    planes: int = 1,
) -> Dispatch:
    x, y, fold = walk.x, walk.y, walk.fold
    if items > MAX_ELEMENTS:
        raise UnsupportedError(f"{y.size:,} outputs of up to {math.prod(walk.sides):,} terms are too many.", "shape")
    fill = 0 if walk.fill is None else int(bits.bits_of(walk.fill))
    return Dispatch(
        f"common/boxes/{kernel}.wgsl",
        ceil_div(items, workgroup),
        {
            "x": read(x, view=View.contiguous(walk.x_shape or (x.size,))),
            "y": write(y, view=View.contiguous(walk.y_shape or (y.size,))),
            **walk.bindings,
            **buffers,
        },
        {
            **walk.uniforms,
            **fold.uniforms,
            **uniforms,
            "items": u32(items),
            "fill": vector("u32", divmod(fill, 2**32)[::-1]),
        },
        x.dtype,
        {
            **walk.options,
            **fold.options,
            "workgroup": workgroup,
            "rank": len(walk.sides),
            "run": MOST_TAPS,
            "planes": planes,
            "split": "merged" in buffers,
            "weighted": walk.weighted,
            "gaps": walk.gaps,
            "fills": walk.fill is not None,
            "fold": fold.name,
            "retries": fold.retries and not naive,
        },
        (walk.template, f"common/boxes/folds/{'textbook' if naive else fold.name}.wgsl"),
        (fold.accumulator,),
    )


def _spans(sides: Shape) -> Shape:
    """The sides of a piece. It takes whole rows before it takes several, so pieces follow in row-major order."""
    spans, room = list[int](), MOST_TAPS
    for side in reversed(sides):
        spans.insert(0, max(min(side, room), 1))
        room //= spans[0]
    return tuple(spans)


def _in_pieces(walk: Walk, workgroup: int) -> list[Dispatch]:
    spans, outputs = _spans(walk.sides), walk.y.size
    counts = [ceil_div(side, span) for side, span in zip(walk.sides, spans, strict=True)]
    pieces = math.prod(counts)
    merged = Records(walk.fold.accumulator, outputs * pieces)
    cutting = {"pieces": u32(pieces), "pieces_per_axis": array("u32", counts), "spans": array("u32", spans)}
    passes = [_dispatch(walk, "walk", merged.size, workgroup, {"merged": write(merged)}, cutting)]
    while pieces > 1:
        runs, buffers = ceil_div(pieces, MOST_TAPS), {"partials": read(merged)}
        if runs > 1:
            merged = Records(walk.fold.accumulator, outputs * runs)
            buffers["merged"] = write(merged)
        passes.append(_dispatch(walk, "merge", outputs * runs, workgroup, buffers, {"pieces": u32(pieces)}))
        pieces = runs
    return passes


def _measure_first(walk: Walk, capabilities: Capabilities) -> Plan:
    """Cutting for the largest box that the data could ask for would waste nearly every piece."""
    longest = [Tensor.flag() for _ in walk.sides]
    counters = {f"longest{axis}": atomic(each) for axis, each in enumerate(longest)}

    def resume(sides: Sequence[int]) -> Plan:
        return build(replace(walk, sides=tuple(sides), sides_depend_on_data=False), capabilities)

    return Plan([_dispatch(walk, "measure", walk.y.size, WORKGROUP, counters, {})], longest, walk.faults, resume)


def _needs_cutting(walk: Walk, capabilities: Capabilities) -> bool:
    taps = math.prod(walk.sides)
    if taps <= MOST_TAPS or not walk.y.size:
        return False
    if capabilities.software and taps * (2 * len(walk.sides) + walk.fold.iterations) > _MOST_ITERATIONS:
        return True
    # Otherwise pieces only serve to spread the work, and to keep a long sum accurate.
    return not walk.sides_depend_on_data and (walk.y.size < _PLENTY_OF_THREADS or sum(walk.sides) > LONGEST_CHAIN)


def _whole(walk: Walk, capabilities: Capabilities, workgroup: int, naive: bool) -> Dispatch:
    """Finding a box costs more than walking a small one, so planes share that while there are threads to spare."""
    items, planes = walk.y.size, 1
    if walk.has_planes and walk.y_shape and items and not naive:
        spare = 1 if capabilities.software else min(items // (capabilities.cores * RESIDENT_THREADS), walk.y_shape[0])
        planes = capabilities.knob("planes", max(each for each in _PLANES if each <= max(spare, 1)))
        items = items // walk.y_shape[0] * ceil_div(walk.y_shape[0], planes)
    return _dispatch(walk, "walk", items, workgroup, {}, {}, naive, planes)


def build(walk: Walk, capabilities: Capabilities, naive: bool = False) -> Plan:
    workgroup = capabilities.knob("workgroup", WORKGROUP)
    if naive:
        walk = walk.textbook or walk
    if naive or not _needs_cutting(walk, capabilities):
        passes = [_whole(walk, capabilities, workgroup, naive)]
    elif walk.sides_depend_on_data:
        return _measure_first(walk, capabilities)
    else:
        passes = _in_pieces(walk, workgroup)
    return Plan([*walk.preparation, *passes], [walk.y, *walk.more_outputs], walk.faults)


KERNELS = Kernels[Walk](
    "box",
    [
        Variant(
            "walk",
            "One thread walks each output's box of inputs. A large box is cut into pieces that a later pass merges.",
            build,
            knobs={"workgroup": (32, 64, 128, 256), "planes": _PLANES},
        ),
        Variant(
            NAIVE,
            "The textbook loops, with float compares, plain sums and WGSL's built-ins.",
            lambda walk, capabilities: build(walk, capabilities, naive=True),
        ),
    ],
    choose=lambda walk, capabilities: "walk",
)
