"""The workloads that `wgpulab bench --suite` times, each with the same work in PyTorch."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..check.arguments import make_case
from ..check.case import Case
from ..core import shapes
from ..core.dtypes import Array
from ..core.shapes import Shape
from ..ops import OPS
from ..ops.spec.node import in_onnx_order

_FEW_ROWS = 8
# What becomes of an axis. The short ones, such as a filter's, stay.
SIZES: Mapping[str, Callable[[int], int]] = {
    "full": lambda n: n,
    "ragged": lambda n: n - 3 if n >= 32 else n,
    "small": lambda n: min(max(n // 32, 8), 512) if n >= 32 else min(n, 4),
}


@dataclass(frozen=True)
class Workload:
    op: str
    shape: str
    in_torch: Callable[..., Any] | None  # takes the module, and then the inputs
    attrs: Mapping[str, Any] = field(default_factory=dict)
    dtype: str = "float32"
    indices: int | None = None  # which input indexes the first one's first axis, with repeats
    variances: int | None = None  # which input may not be negative
    fitted: Callable[[Shape], Mapping[str, Any]] = lambda shape: {}  # attributes that follow the first input's shape

    @property
    def suits_tensor_cores(self) -> bool:
        """A few rows are bound by memory, so they do not help there."""
        is_product = self.op in ("MatMul", "Gemm", "Conv", "Attention", "MatMulNBits") and self.dtype == "float16"
        return is_product and shapes.parse_several(self.shape)[0][-2] > _FEW_ROWS

    def case(self, size: str) -> Case:
        if self.in_torch is None:  # then nothing else needs its inputs, and the op can make them
            shape = tuple(map(SIZES[size], shapes.parse_several(self.shape)[0]))
            return make_case(self.op, [], {"shape": shape, "dtype": self.dtype, "attrs": self.fitted(shape)})
        rng, inputs = np.random.default_rng(0), list[Array]()
        for position, shape in enumerate(shapes.parse_several(self.shape)):
            shape = tuple(map(SIZES[size], shape))
            if position == self.indices:
                inputs.append(rng.integers(len(inputs[0]), size=shape))
            elif position == self.variances:
                inputs.append(rng.uniform(0.5, 2, shape).astype(self.dtype))
            elif self.dtype == "int8":
                inputs.append(rng.integers(-128, 128, shape, np.int8))
            else:
                inputs.append(rng.standard_normal(shape, np.float32).astype(self.dtype, copy=False))
        arguments = in_onnx_order(OPS[self.op].history.select(None), inputs)
        return make_case(self.op, arguments, {"attrs": {**self.attrs, **self.fitted(inputs[0].shape)}})


def _transpose(shape: str, *perm: int) -> Workload:
    return Workload("Transpose", shape, lambda _, x: x.permute(perm).contiguous(), {"perm": perm})


def _hardmax(shape: str, axis: int) -> Workload:
    def in_torch(torch: Any, x: Any) -> Any:
        return torch.zeros_like(x).scatter_(axis, x.argmax(axis, keepdim=True), 1.0)

    return Workload("Hardmax", shape, in_torch, {"axis": axis})


def _einsum(equation: str, shape: str) -> Workload:
    return Workload("Einsum", shape, lambda torch, *xs: torch.einsum(equation, *xs), {"equation": equation})


def _matmul(shape: str, dtype: str = "float32") -> Workload:
    return Workload("MatMul", shape, lambda _, a, b: a @ b, dtype=dtype)


def _attention(shape: str, dtype: str = "float32", is_causal: bool = False) -> Workload:
    def in_torch(torch: Any, q: Any, k: Any, v: Any) -> Any:
        is_grouped = q.shape[1] != k.shape[1]
        return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal, enable_gqa=is_grouped)

    return Workload("Attention", shape, in_torch, {"is_causal": int(is_causal)}, dtype)


def _conv(shape: str, stride: int = 1, padding: int = 0, dilation: int = 1) -> Workload:
    rank = len(shapes.parse_several(shape)[0]) - 2

    def in_torch(torch: Any, x: Any, w: Any, bias: Any) -> Any:
        return getattr(torch, f"conv{rank}d")(x, w, bias, stride, padding, dilation, x.shape[1] // w.shape[1])

    attrs = {"strides": [stride] * rank, "pads": [padding] * 2 * rank, "dilations": [dilation] * rank}
    return Workload("Conv", shape, in_torch, attrs)


def _depthwise(shape: str, stride: int, padding: int) -> Workload:
    return replace(_conv(shape, stride, padding), fitted=lambda x: {"group": x[1]})


def _layernorm(shape: str, dtype: str = "float32") -> Workload:
    return Workload("LayerNormalization", shape, lambda torch, x, w, b: torch.layer_norm(x, w.shape, w, b), dtype=dtype)


def _int4(rows: int) -> Workload:
    """A decoder's feed-forward layer, of 4096 by 14336 weights."""
    return Workload("MatMulNBits", f"{rows}x4096", None, dtype="float16", fitted=lambda x: {"N": 7 * x[1] // 2})


def _stft(torch: Any, signal: Any, window: Any) -> Any:
    return torch.stft(signal[..., 0], len(window), 160, window=window, center=False, return_complex=True)


# One large, regular case for each kind of kernel.
_KERNELS = {
    "add": Workload("Add", "4096x4096; 4096x4096", lambda _, a, b: a + b),
    "add_row": Workload("Add", "4096x4096; 4096", lambda _, a, b: a + b),
    "gelu": Workload("Gelu", "4096x4096", lambda torch, x: torch.nn.functional.gelu(x)),
    "transpose": _transpose("4096x4096", 1, 0),
    "transpose_5d": _transpose("16x32x32x32x32", 0, 3, 1, 4, 2),
    "softmax": Workload("Softmax", "16384x512", lambda _, x: x.softmax(-1)),
    "softmax_vocab": Workload("Softmax", "64x151936", lambda _, x: x.softmax(-1)),
    "layernorm": _layernorm("4096x4096; 4096; 4096"),
    "hardmax": _hardmax("16384x1025", -1),
    "hardmax_axis0": _hardmax("4096x4096", 0),
    "argmax": Workload("ArgMax", "64x262144", lambda _, x: x.argmax(1), {"axis": 1}),
    "reducesum_all": Workload("ReduceSum", "4096x4096", lambda _, x: x.sum()),
    "reducesum_rows": Workload("ReduceSum", "4096x4096", lambda _, x: x.sum(1), {"axes": [1]}),
    "reducemax_cols": Workload("ReduceMax", "4096x4096", lambda _, x: x.amax(0), {"axes": [0]}),
    "reducemax_int8": Workload("ReduceMax", "8192x8192", lambda _, x: x.amax(1), {"axes": [1]}, "int8"),
    "matmul": _matmul("2048x2048; 2048x2048"),
    "matmul_f16": _matmul("2048x2048; 2048x2048", "float16"),
    "matvec": _matmul("1x4096; 4096x4096"),
    "einsum_attention": _einsum("bhqd,bhkd->bhqk", "8x16x512x64; 8x16x512x64"),
    "einsum_5d": _einsum("abcij,abcjk->abcik", "4x8x8x128x128; 4x8x8x128x128"),
    "scatternd_add": Workload(
        "ScatterND",
        "65536x128; 65536x1; 65536x128",
        lambda _, x, indices, updates: x.index_add(0, indices[:, 0], updates),
        {"reduction": "add"},
        indices=1,
    ),
    "gather": Workload("Gather", "32000x768; 16384", lambda _, x, indices: x.index_select(0, indices), indices=1),
    "cumsum": Workload("CumSum", "4096x4096", lambda _, x: x.cumsum(1), {"axis": 1}),
    "topk": Workload("TopK", "64x151936", lambda _, x: x.topk(50), {"k": 50}),
    "conv3x3": Workload(
        "Conv", "8x128x56x56; 128x128x3x3", lambda torch, x, w: torch.conv2d(x, w, padding=1), {"pads": [1, 1, 1, 1]}
    ),
}
# Layers of well-known models, at their own shapes.
_LAYERS = {
    "decoder_ffn": _matmul("512x2048; 2048x5632"),
    "decoder_ffn_f16": _matmul("512x2048; 2048x5632", "float16"),
    "decoder_token_f16": _matmul("1x4096; 4096x14336", "float16"),
    "decoder_8_tokens": Workload(
        "Gemm", "8x4096; 4096x4096; 4096", lambda torch, x, w, b: torch.addmm(b, x, w.T), {"transB": 1}
    ),
    "decoder_prefill": _attention("1x16x1024x128; 1x16x1024x128; 1x16x1024x128", is_causal=True),
    "decoder_prefill_f16": _attention("1x16x1024x128; 1x16x1024x128; 1x16x1024x128", "float16", is_causal=True),
    "decoder_step": _attention("1x24x1x128; 1x8x4096x128; 1x8x4096x128"),
    "decoder_step_f16": _attention("1x24x1x128; 1x8x8192x128; 1x8x8192x128", "float16"),
    "decoder_norm_f16": Workload(
        "RMSNormalization", "4096x4096; 4096", lambda torch, x, w: torch.rms_norm(x, w.shape, w, 1e-5), dtype="float16"
    ),
    "decoder_sigmoid_f16": Workload("Sigmoid", "2048x5632", lambda _, x: x.sigmoid(), dtype="float16"),
    "decoder_gate_f16": Workload("Mul", "2048x5632; 2048x5632", lambda _, a, b: a * b, dtype="float16"),
    "decoder_sort": Workload("TopK", "16x32000", lambda _, x: x.sort(descending=True), fitted=lambda x: {"k": x[1]}),
    "bert_attention": _attention("4x12x512x64; 4x12x512x64; 4x12x512x64"),
    "bert_attention_f16": _attention("4x12x512x64; 4x12x512x64; 4x12x512x64", "float16"),
    "bert_ffn": _matmul("8x512x768; 768x3072"),
    "bert_norm": _layernorm("16x512x768; 768; 768"),
    "bert_erf": Workload("Erf", "8x512x3072", lambda _, x: x.erf()),
    "bert_gelu_f16": Workload("Gelu", "8x512x3072", lambda torch, x: torch.nn.functional.gelu(x), dtype="float16"),
    "bert_div": Workload("Div", "16x512x768; 16x512x1", lambda _, a, b: a / b),
    "bert_heads": _transpose("16x512x12x64", 0, 2, 1, 3),
    "vit_patches": _conv("8x3x224x224; 768x3x16x16; 768", stride=16),
    "vit_attention": _attention("16x12x197x64; 16x12x197x64; 16x12x197x64"),
    "vit_softmax": Workload("Softmax", "16x12x197x197", lambda _, x: x.softmax(-1)),
    "vit_norm_f16": _layernorm("64x197x768; 768; 768", "float16"),
    "resnet_stem": _conv("8x3x224x224; 64x3x7x7; 64", stride=2, padding=3),
    "resnet_pool": Workload(
        "MaxPool",
        "8x64x112x112",
        lambda torch, x: torch.max_pool2d(x, 3, 2, 1),
        {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4},
    ),
    "resnet_1x1": _conv("8x256x56x56; 64x256x1x1; 64"),
    "resnet_3x3": _conv("8x256x14x14; 256x256x3x3; 256", padding=1),
    "resnet_norm": Workload(
        "BatchNormalization",
        "8x256x56x56; 256; 256; 256; 256",
        lambda torch, x, w, b, mean, variance: torch.nn.functional.batch_norm(x, mean, variance, w, b),
        variances=4,
    ),
    "resnet_mean": Workload("GlobalAveragePool", "64x2048x7x7", lambda _, x: x.mean((2, 3))),
    "convnext_7x7": _depthwise("16x96x56x56; 96x1x7x7; 96", 1, 3),
    "mobilenet_3x3": _depthwise("16x144x56x56; 144x1x3x3; 144", 2, 1),
    "unet_conv": _conv("2x320x64x64; 320x320x3x3; 320", padding=1),
    "unet_conv_f16": replace(_conv("2x320x64x64; 320x320x3x3; 320", padding=1), dtype="float16"),
    "unet_norm": Workload(
        "GroupNormalization",
        "2x320x64x64; 320; 320",
        lambda torch, x, w, b: torch.group_norm(x, math.gcd(32, x.shape[1]), w, b),
        fitted=lambda x: {"num_groups": math.gcd(32, x[1])},
    ),
    "unet_prompt": _attention("2x8x4096x40; 2x8x77x40; 2x8x77x40"),
    "unet_resize": Workload(
        "Resize",
        "2x320x64x64",
        lambda torch, x: torch.nn.functional.interpolate(x, scale_factor=2, mode="bilinear"),
        {"mode": "linear", "scales": [1, 1, 2, 2]},
    ),
    "whisper_stft": Workload("STFT", "4x480000x1; 400", _stft, {"frame_step": 160}),
    "whisper_conv": _conv("1x512x3000; 512x512x3; 512", stride=2, padding=1),
    "whisper_attention": _attention("1x8x1500x64; 1x8x1500x64; 1x8x1500x64"),
    "vocoder_dft": Workload("DFT", "4096x1024x2", lambda torch, x: torch.fft.fft(torch.view_as_complex(x))),
    "vocoder_dilated": _conv("1x128x32768; 128x128x7; 128", padding=9, dilation=3),
    "vocoder_upsample": Workload(
        "ConvTranspose",
        "1x256x4096; 256x128x16",
        lambda torch, x, w: torch.conv_transpose1d(x, w, stride=8, padding=4),
        {"strides": [8], "pads": [4, 4]},
    ),
}
_INT4 = {"int4_token": _int4(1), "int4_8_tokens": _int4(8), "int4_prefill": _int4(512)}
GROUPS = {"kernels": _KERNELS, "layers": _LAYERS, "int4 products": _INT4}
WORKLOADS = _KERNELS | _LAYERS | _INT4
