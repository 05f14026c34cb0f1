"""DFT and STFT."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ...core import shapes
from ...core.dtypes import Array, DType
from ...core.errors import InputError
from ...core.shapes import Shape
from ...numerics import bits, bounds
from ...numerics.bounds import Expected
from ...numerics.tracing import REFERENCE, Arithmetic, plain
from ...program import Tensor, View
from ..common import rows
from ..spec import slabs
from ..spec.node import Node
from ..spec.op import Op
from ..spec.sampling import Example, Sampling
from .fft import KERNELS
from .problem import Transform


def _check_parts(name: str, shape: Shape) -> None:
    if len(shape) < 2 or shape[-1] not in (1, 2):
        raise InputError(
            f"{name} must end in an axis of 1 (real) or 2 (complex) after its samples, not {shape}.", "shape"
        )


def _dft_axis(attrs: Mapping[str, Any], shape: Shape) -> int:
    _check_parts("input", shape)
    axis = shapes.normalize_axis(-2 if attrs["axis"] is None else attrs["axis"], len(shape))
    if axis == len(shape) - 1:
        raise InputError(f"axis is {attrs['axis']}, but the last axis holds the real and imaginary parts.", "axis")
    return axis


def _dft_length(node: Node, samples: int) -> int:
    from_half = node.flag("inverse") and node.flag("onesided")
    given = node.attrs["dft_length"]
    length: int = given if given is not None else 2 * (samples - 1) if from_half else samples
    if length < 1:
        origin = "" if given is not None else f", as follows from an axis of {samples}"
        raise InputError(f"dft_length must be at least 1, but is {length}{origin}.", "dft_length")
    return length


def _signals_along(shape: Shape, axis: int) -> View:
    samples, inner, parts = shape[axis], math.prod(shape[axis + 1 : -1]), shape[-1]
    return View((math.prod(shape[:axis]), inner, samples, parts), (samples * inner * parts, parts, inner * parts, 1))


def _lower_dft(node: Node) -> Transform:
    x, inverse, onesided = node.tensors[0], node.flag("inverse"), node.flag("onesided")
    axis = _dft_axis(node.attrs, x.shape)
    if onesided and x.shape[-1] != 1 + inverse:
        wanted = "an inverse DFT needs a complex" if inverse else "a forward DFT needs a real"
        raise InputError(f"With onesided=1, {wanted} input, but its last axis is {x.shape[-1]}.", "onesided")
    length = _dft_length(node, x.shape[axis])
    bins = length // 2 + 1 if onesided and not inverse else length
    y = Tensor(x.dtype, (*rows.resized(x.shape, axis, bins)[:-1], 1 if onesided and inverse else 2))
    x_view, y_view = _signals_along(x.shape, axis), _signals_along(y.shape, axis)
    return Transform(x, x_view, y, y_view, length, inverse, is_half=inverse and onesided)


def _frame_length(node: Node) -> int:
    signal, window, given = node.tensors[0], node.optional_tensor(1), node.attrs["frame_length"]
    if window and len(window.shape) != 1:
        raise InputError(f"window must have one axis, not shape {window.shape}.", "inputs")
    if window and given not in (None, window.size):
        raise InputError(f"frame_length is {given}, but window has {window.size} elements.", "frame_length")
    length: int = window.size if window else signal.shape[1] if given is None else given
    if not 1 <= length <= signal.shape[1]:
        raise InputError(
            f"A frame has {length} samples, but must have 1 to {signal.shape[1]}, as signal.", "frame_length"
        )
    return length


def _lower_stft(node: Node) -> Transform:
    x, step = node.tensors[0], node.attrs["frame_step"]
    x = x.reshaped((*x.shape, 1)) if len(x.shape) == 2 else x  # as exporters write a real signal
    if len(x.shape) != 3:
        raise InputError(f"signal must be batch x samples x parts, not of shape {x.shape}.", "shape")
    _check_parts("signal", x.shape)
    if step < 1:
        raise InputError(f"frame_step must be at least 1, not {step}.", "frame_step")
    (batch, samples, parts), length = x.shape, _frame_length(node)
    frames = (samples - length) // step + 1
    y = Tensor(x.dtype, (batch, frames, length // 2 + 1 if node.flag("onesided") else length, 2))
    x_view = View((batch, frames, length, parts), (samples * parts, min(step, samples) * parts, parts, 1))
    return Transform(x, x_view, y, View.contiguous(y.shape), length, window=node.optional_tensor(1))


def _as_complex(parts: Array) -> Array:
    values = parts[..., 0].astype(np.result_type(parts.dtype, np.complex128))
    if parts.shape[-1] == 2:
        values.imag = parts[..., 1]
    return values


def _expected(
    signals_of: Callable[[Arithmetic], Array],
    transform: Callable[[Array], Array],
    axis: int,
    length: int,
    gain: float,
    dtype: DType,
) -> Expected:
    """`gain` is the most that one sample is multiplied by on its way into the result."""

    def formula(arithmetic: Arithmetic) -> Any:
        result = transform(signals := signals_of(arithmetic))
        parts = np.stack([result.real, result.imag], -1) if np.iscomplexobj(result) else result[..., None]
        energy = np.sqrt(np.square(np.abs(signals)).sum(axis, keepdims=True))[..., None]
        arithmetic.note_sum(length, parts.size)
        # The plain sum's angle, 2πkn / N, is up to 2πN, and its rounding has an RMS of 1.25 N roundings of 1.
        exact = np.where(np.isfinite(signals)[..., None].all(axis % signals.ndim, keepdims=True), parts, np.nan)
        return arithmetic.off_by(exact, energy * (1.25 * length * gain))

    def slack(precise: Array) -> Array:
        signals = signals_of(REFERENCE)
        total = (np.abs(signals.real) + np.abs(signals.imag)).sum(axis, keepdims=True)[..., None]
        return np.asarray(total * (16 * (np.log2(length) + 1) * gain * bounds.unit_roundoff(dtype)))

    return bounds.of_formula(formula, dtype, slack)


def _dft_split_axes(node: Node) -> list[slabs.SplitAxis]:
    shape = node.tensors[0].shape
    return slabs.across(node, [_dft_axis(node.attrs, shape), len(shape) - 1])


def _dft_reference(node: Node) -> Sequence[Expected]:
    x, inverse, onesided = node.inputs[0], node.flag("inverse"), node.flag("onesided")
    axis = _dft_axis(node.attrs, x.shape)
    length = _dft_length(node, x.shape[axis])
    used = length // 2 + 1 if inverse and onesided else length

    def signals_of(arithmetic: Arithmetic) -> Array:
        signals = np.moveaxis(_as_complex(plain(arithmetic.load(x))), axis, -1)[..., :used]
        signals = np.pad(signals, [(0, 0)] * (signals.ndim - 1) + [(0, used - signals.shape[-1])])
        if inverse and onesided:
            signals.imag[..., [0, -1] if length % 2 == 0 else [0]] = 0
        return np.moveaxis(signals, -1, axis)

    def transform(signals: Array) -> Array:
        if onesided:
            return np.fft.irfft(signals, length, axis) if inverse else np.fft.rfft(signals.real, length, axis)
        return (np.fft.ifft if inverse else np.fft.fft)(signals, length, axis)

    return [_expected(signals_of, transform, axis, length, (1 + onesided) / length if inverse else 1, node.dtype)]


def _stft_reference(node: Node) -> Sequence[Expected]:
    length, window = _frame_length(node), node.optional_input(1)
    signal = np.atleast_3d(node.inputs[0])
    frames = np.lib.stride_tricks.sliding_window_view(signal, length, 1)[:, :: node.attrs["frame_step"]]
    weights = 1 if window is None else bits.widen(window)
    bins = length // 2 + 1 if node.flag("onesided") else length

    def compute(tile: slabs.Tile) -> Sequence[Expected]:
        def signals_of(arithmetic: Arithmetic) -> Array:
            return _as_complex(plain(arithmetic.load(frames[tile]) * weights).swapaxes(2, 3))

        return [_expected(signals_of, lambda signals: np.fft.fft(signals)[..., :bins], 2, length, 1, node.dtype)]

    return slabs.tiled(compute, frames.shape[:2], frames.size)


def _sample_dft(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(1, "one")
    (shape,) = sampling.shapes
    return [sampling.make(shape, [_dft_axis(sampling.attrs, shape), len(shape) - 1])]


def _sample_stft(sampling: Sampling) -> Sequence[Array]:
    sampling.allow_shapes(2, "the signal's, and optionally a window's")
    signal, *window = sampling.shapes
    return [sampling.make(signal, range(len(signal))[1:]), *map(sampling.make, window)]


def _stft_example(example: Example) -> Mapping[str, Any]:
    signal, *window = example.shapes
    return {"frame_step": 4} | ({} if window else {"frame_length": min((8, *signal[1:2]))})


_NAN_RULE = "A {} with a NaN or an infinity transforms to all NaN."

OPS = [
    Op(
        "DFT",
        KERNELS,
        _lower_dft,
        _dft_reference,
        _sample_dft,
        bound="transform",
        nan_rule=_NAN_RULE.format("signal"),
        example_shape="4x12x1",
        split_axes=_dft_split_axes,
        axis_labels=lambda node: [[*range(node.inputs[0].ndim - 1), None]],
        host_inputs={"dft_length": "INT", "axis": "INT"},
        test_cases=["shape=6x8x2"],
    ),
    Op(
        "STFT",
        KERNELS,
        _lower_stft,
        _stft_reference,
        _sample_stft,
        bound="transform",
        nan_rule=_NAN_RULE.format("frame"),
        example_shape="2x24x1",
        example_attrs=_stft_example,
        axis_labels=lambda node: [
            ("batch", "sample", None)[: node.inputs[0].ndim],
            *[(None,)] * (len(node.inputs) - 1),
        ],
        host_inputs={"frame_step": "INT", "frame_length": "INT"},
        test_cases=["'shape=6x14x1;4' frame_step=3"],
    ),
]
