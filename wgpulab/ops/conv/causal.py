"""CausalConvWithState: a depthwise convolution over a row's history and its new samples."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

import numpy as np

from ...core.dtypes import FLOAT32, Array, DType
from ...core.errors import InputError
from ...core.shapes import MAX_ELEMENTS, Shape
from ...numerics import bits
from ...numerics.bounds import Expected
from ...program import Dispatch, Tensor, read, u32, write
from ..common.precision import cast
from ..common.steps import Steps
from ..common.windows import Window
from ..contract.kernels import declare
from ..contract.problem import Problem
from ..contract.references import in_one_chain, precise_sum, sum_of_products
from ..spec import slabs
from ..spec.microsoft import refuse, setting, signature
from ..spec.node import Node
from ..spec.sampling import Sampling
from ..spec.variants import per_thread
from .forward import convolution
from .geometry import Geometry

_ACTIVATIONS = ("none", "silu", "swish")
_SILU_ULPS = 8
_SILU_LOWEST_AT = -1.278464542761074


def _state_shape(x: Shape, w: Shape, dilation: int) -> Shape:
    if len(x) != 3:
        raise InputError(f"input has shape {x}, but must be (batch, channels, length).", "shape")
    if len(w) != 3 or w[:2] != (x[1], 1) or w[2] < 1:
        raise InputError(f"weight has shape {w}, but must be ({x[1]}, 1, k) with k of 1 or more.", "shape")
    if dilation < 1 or (w[2] - 1) * dilation > MAX_ELEMENTS:
        raise InputError(f"dilation must be 1 or more, and span at most {MAX_ELEMENTS:,}, not {dilation}.", "dilation")
    return *x[:2], (w[2] - 1) * dilation


def _lower(node: Node) -> Problem:
    refuse(node, "ndim", "channels_last", "state_window")
    (x, w), past, dtype, dilation = node.tensors[:2], node.optional_tensor(3), node.dtype, node.attrs.get("dilation", 1)
    state = Tensor(dtype, _state_shape(x.shape, w.shape, dilation))
    if past and past.shape != state.shape:
        raise InputError(f"past_state has shape {past.shape}, but must be {state.shape}.", "shape")
    (images, channels, length), history = x.shape, state.shape[2]
    joined = Tensor(dtype, (images, channels, history + length))

    def samples_from(start: int, y: Tensor) -> Dispatch:
        bindings = {"x": read(x), "y": write(y)} | ({"past": read(past)} if past else {})
        sizes = {"start": start, "width": y.shape[2], "history": history, "length": length}
        uniforms = {name: u32(size) for name, size in sizes.items()}
        return per_thread("conv/history.wgsl", y.size, bindings, uniforms, has_past=past is not None)

    activates = node.choice("activation", _ACTIVATIONS) != "none"
    sums = Tensor(FLOAT32 if activates else dtype, x.shape)

    def outputs(steps: Steps) -> list[Tensor]:
        return [cast(steps, steps.run("Swish", sums), dtype) if activates else sums, state]

    window = Window(history + length, w.shape[2], 1, dilation, 0, 0, length)
    step, before = convolution(Geometry(images, channels, 1, 1, (window,)), joined, w, node.optional_tensor(2), sums)
    return Problem.of(dtype, step, outputs, [samples_from(0, joined), samples_from(length, state), *before])


def _reference(node: Node) -> Sequence[Expected]:
    (x, w), bias, past, dilation = (
        node.inputs[:2],
        node.optional_input(2),
        node.optional_input(3),
        node.attrs.get("dilation", 1),
    )
    past = np.zeros(_state_shape(x.shape, w.shape, dilation), x.dtype) if past is None else past
    joined, (length, taps) = np.concatenate([past, x], 2), (x.shape[2], w.shape[2])

    def formula(joined: Array, w: Array, bias: Array) -> Array:
        products = (w[..., tap] * joined[..., tap * dilation :][..., :length] for tap in range(taps))
        return sum(products, bias[:, None])

    operands = [joined, w, np.zeros(len(w), w.dtype) if bias is None else bias]
    state = Expected(np.ascontiguousarray(joined[..., length:]), has_freedoms=False)
    if node.attrs["activation"] == "none":
        return [sum_of_products(node.dtype, formula, operands, taps), state]
    y = _through_silu(*precise_sum(node.dtype, formula, operands, taps), node.dtype)
    return [replace(y, formula=in_one_chain(lambda *given: _silu(formula(*given)), operands, taps)), state]


def _silu(z: Array) -> Array:
    silu: Array = z / (1 + np.exp(-z))
    return silu


def _through_silu(sums: Array, slack: Callable[[], Array], dtype: DType) -> Expected:
    """The sum is held in float32 first. If it overflows there to -inf, silu gives NaN."""

    def held(values: Array) -> Array:
        return bits.widen(bits.round_to(values, FLOAT32))

    def accepts(got: Array) -> Array:
        with np.errstate(all="ignore"):
            error = np.where(np.isfinite(sums), slack(), 0)
            least, most = held(sums - error), held(sums + error)
            low = _silu(np.clip(_SILU_LOWEST_AT, least, most))
            high = np.fmax(_silu(np.maximum(least, FLOAT32.limits[0])), _silu(most))
            low, high = (end + side * _SILU_ULPS * _ulp(end) for end, side in ((low, -1), (high, 1)))
            inside = (bits.round_to(low, dtype) <= got) & (got <= bits.round_to(high, dtype))
        return np.asarray(inside | (bits.is_nan(got) & (least == -np.inf)))

    y = _silu(np.where(np.isinf(held(sums)), held(sums), sums))
    return Expected(bits.round_to(y, dtype), accepts)


def _ulp(values: Array) -> Array:
    return np.nan_to_num(np.spacing(np.abs(values).astype(np.float32)), posinf=0)


def _sample(given: Sampling) -> Sequence[Array]:
    given.allow_shapes(2, "input's, or input's and weight's")
    x = given.shapes[0]
    w = given.shape(1, (*x[1:2], 1, 4))
    state = _state_shape(x, w, given.attrs.get("dilation", 1))
    return [given.make(x), given.make(w), given.make(x[1:2]), given.make(state)]


def _axis_labels(node: Node) -> Sequence[Sequence[Hashable]]:
    labels = {"input": "nct", "weight": ["c", None, None], "bias": "c", "past_state": ["n", "c", None]}
    return [labels[formal.name] for formal in node.formals]


def _split_axes(node: Node) -> list[slabs.SplitAxis]:
    labelled = list(enumerate(_axis_labels(node)))
    return [
        slabs.SplitAxis({at: list(labels).index(label) for at, labels in labelled if label in labels}, [axis])
        for axis, label in enumerate("nc")
    ]


_ONNX = declare(
    "CausalConvWithState",
    _lower,
    reference=_reference,
    sample=_sample,
    bound=f"chained sum, carried through silu with {_SILU_ULPS} ULP more; the state is exact",
    example_shape="2x3x8",
    choices={"activation": lambda version: _ACTIVATIONS},
    split_axes=_split_axes,
    axis_labels=_axis_labels,
    is_slow_in_evaluator=True,
    test_cases=["shape=2x3x9 activation=silu dilation=2", "shape=2x3x9"],
)
_MICROSOFT = signature(
    "CausalConvWithState",
    "input weight bias? past_state?",
    "output present_state",
    setting("activation", "STRING", "none", "The function that is applied last."),
    setting("dilation", "INT", 1, "The distance between two taps."),
    setting("ndim", "INT", 1, "How many axes follow the channels."),
    setting("channels_last", "INT", 0, "Whether the channels follow the tokens."),
    setting("state_window", "INT", 0, "How many of the last tokens' states are kept."),
)
OPS = [_ONNX, replace(_ONNX, **_MICROSOFT, test_cases=["shape=2x3x9 activation=silu"])]
