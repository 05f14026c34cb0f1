"""Honest implementations of every family, each with the faults that it could have. The manual counts them."""

from dataclasses import dataclass, replace
from functools import partial

import ml_dtypes
import numpy as np
from checking import on_onnxruntime

from wgpulab.check.arguments import make_case
from wgpulab.check.inputs import Given
from wgpulab.check.judging.standards import Standard
from wgpulab.check.results.diagnosis import diagnose
from wgpulab.program.job import Output

f16, f32 = np.float16, np.float32
RUNS = [(512, 0), (512, 1), (512, 2), (4096, 1), (4096, 2), (16384, 0), (16384, 1)]  # lengths and seeds


@dataclass(frozen=True)
class Trial:
    line: str
    name: str
    compute: object  # gives the first output for a case
    cause: str | None = None  # how the fault's name starts. None for an honest implementation

    def __str__(self):
        return f"{self.line}: {self.name}"

    def judged(self, seed):
        """As `check` judges an engine, without the worker process."""
        case = make_case(self.line, [], {"seed": seed, "bound": "ordinary", "opset": 23})
        with np.errstate(all="ignore"):
            return judged_result(case, self.compute(case))


def judged_result(case, result):
    """The verdict and the causes that this first output would get."""
    standard = Standard(case, case.cpu_answer[:1])
    want = standard.expected[0].value
    comparisons = standard.compare([(Output(np.asarray(result, want.dtype).reshape(want.shape), 0), None)])
    return comparisons[0].verdict.label, diagnose(comparisons, standard).causes


def through(dtype, x):
    return x.astype(dtype).astype(x.dtype)


def tf32(x):
    return (x.view(np.uint32) & 0xFFFFE000).view(f32)


NARROWINGS = {
    "float16": partial(through, f16),
    "bfloat16": partial(through, ml_dtypes.bfloat16),
    "TF32": tf32,
}


def one_by_one(terms, dtype=f32):
    return np.cumsum(terms.astype(dtype), -1, dtype)[..., -1:].astype(f32)


def backwards(terms):
    return one_by_one(terms[..., ::-1])


def pairwise(terms):
    return terms.astype(f32).sum(-1, keepdims=True)


def in_lanes(terms, dtype=f32):
    """As a workgroup of 64 threads adds."""
    lanes = one_by_one(terms.reshape(*terms.shape[:-1], -1, 64).swapaxes(-1, -2), dtype)
    return one_by_one(lanes[..., 0], dtype)


def in_halves(terms):
    return one_by_one(terms, f16)


def without_last(terms):
    return pairwise(terms[..., :-1])


def over_one_fewer(terms):
    return pairwise(terms) * f32(terms.shape[-1] / (terms.shape[-1] - 1))


def _products(a, b, add):
    return add(a[..., :, None, :].astype(f32) * b.swapaxes(-1, -2)[..., None, :, :])[..., 0]


def matmul(case, add):
    return _products(*case.inputs[:2], add) + sum(case.inputs[2:])


def conv(case, add):
    x, w, bias = case.inputs
    patches = np.lib.stride_tricks.sliding_window_view(x[0], w.shape[1:])[0].reshape(-1, w[0].size)
    return _products(w.reshape(len(w), -1), patches.T, add) + bias[:, None]


def total(case, add):
    return add(case.inputs[0])


def mean(case, add):
    return add(case.inputs[0]) / f32(case.shape[-1])


def softmax(case, add):
    return _softmax(case.inputs[0], add)


def _softmax(x, add):
    terms = np.exp(x - x.max(-1, keepdims=True))
    return terms / add(terms).astype(x.dtype)


def layer_norm(case, add, epsilon=1e-5):
    (x, scale, bias), n = case.inputs, f32(case.shape[-1])
    centred = x - pairwise(x) / n
    return (centred / np.sqrt(add(centred * centred) / n + f32(epsilon))).astype(x.dtype) * scale + bias


def one_pass_layer_norm(case, add):
    (x, scale, bias), n = case.inputs, f32(case.shape[-1])
    centre = add(x) / n
    return (x - centre) / np.sqrt(add(x * x) / n - centre * centre + f32(1e-5)) * scale + bias


def rms_norm(case, add, epsilon=1e-5):
    x, scale = case.inputs
    return x / np.sqrt(add(x * x) / f32(case.shape[-1]) + f32(epsilon)) * scale


def attention(case, add):
    q, k, v = case.inputs
    return _products(_softmax(_products(q, k.swapaxes(2, 3), pairwise) / f32(q.shape[3] ** 0.5), pairwise), v, add)


def onnx_runtime(case):
    return on_onnxruntime(case)[0]


def _on_narrowed(narrow, case):
    return onnx_runtime(case.on([narrow(x) if x.dtype == f32 else x for x in case.inputs]))


def _with(case, **settings):
    return onnx_runtime(replace(case, source=Given(replace(case.node, attrs={**case.node.attrs, **settings}))))


def _short_of(axis, case):
    x = case.inputs[0].copy()
    np.moveaxis(x, axis, 0)[-1] = 0
    return onnx_runtime(case.on([x, *case.inputs[1:]]))


def _of_runtime(line, *faults, summed=None, is_exact=False):
    yield Trial(line, "ONNX Runtime", onnx_runtime)
    for name, narrow in list(NARROWINGS.items())[: 2 if is_exact else 3]:
        yield Trial(line, f"{name} operands", partial(_on_narrowed, narrow), f"operands narrowed to {name}")
    if "factor" in faults:
        yield Trial(line, "a factor", lambda case: onnx_runtime(case) * f32(1.002), "a constant factor")
    for epsilon in (0.0, 1e-6, 1e-3) if "epsilon" in faults else ():
        yield Trial(line, f"epsilon {epsilon}", partial(_with, epsilon=epsilon), f"another epsilon ({epsilon:g}")
    if summed is not None:
        yield Trial(line, "a dropped term", partial(_short_of, summed), "a missing term")


def _of_formula(line, formula, *faults):
    is_half = "float16" in line
    for add in (one_by_one, backwards, pairwise, in_lanes):
        yield Trial(line, f"{formula.__name__} {add.__name__}", partial(formula, add=add))
    named = {
        in_halves: "half-precision accumulator",
        without_last: "a missing term",
        over_one_fewer: "a constant factor",
    }
    for add in faults:
        yield Trial(line, add.__name__, partial(formula, add=add), named[add])
    if formula in (layer_norm, rms_norm) and not is_half:
        for epsilon in (0, 1e-6):
            faulty = partial(formula, add=in_lanes, epsilon=epsilon)
            yield Trial(line, f"epsilon {epsilon}", faulty, f"another epsilon ({epsilon:g}")


def trials(n):
    """With rows and sums of about `n` terms."""
    side, channels = int(n**0.5), n // 8
    product = f"shape=8x{n};{n}x8"
    for line, formula, *faults in (
        (f"MatMul {product}", matmul, in_halves, without_last),
        (f"MatMul {product} dtype=float16", matmul, in_halves),
        (f"Gemm {product}", matmul, in_halves, without_last),
        (f"Conv shape=1x{channels}x5x7;4x{channels}x2x4", conv, in_halves, without_last),
        (f"Conv shape=1x{channels}x5x7;4x{channels}x2x4 dtype=float16", conv, in_halves),
        (f"ReduceSum shape=16x{n} axes=1", total, in_halves, without_last),
        (f"ReduceSum shape=16x{n} axes=1 dtype=float16", total, in_halves),
        (f"ReduceMean shape=16x{n} axes=1", mean, in_halves, without_last, over_one_fewer),
        (f"Softmax shape=8x{n}", softmax, in_halves, without_last),
        (f"Softmax shape=8x{n} dtype=float16", softmax),
        (f"LayerNormalization shape=4x{n}", layer_norm, in_halves, without_last, over_one_fewer),
        (f"LayerNormalization shape=4x{n}", one_pass_layer_norm),
        (f"LayerNormalization shape=4x{n} dtype=float16", layer_norm),
        (f"RMSNormalization shape=4x{n}", rms_norm, in_halves, without_last, over_one_fewer),
        (f"Attention shape=1x1x4x16;1x1x{n}x16", attention, without_last),
    ):
        yield from _of_formula(line, formula, *faults)
    for line, summed, *faults in (
        (f"MatMul {product}", None, "factor"),
        (f"Gemm {product}", None, "factor"),
        (f"Einsum {product}", 1, "factor"),
        (f"Conv shape=1x{channels}x5x7;4x{channels}x2x4", 1, "factor"),
        (f"ConvTranspose shape=1x{channels}x4x4;{channels}x4x2x4", 1, "factor"),
        (f"Attention shape=1x1x4x16;1x1x{n}x16", 3, "factor"),
        (f"RotaryEmbedding shape=1x1x{n // 64}x64", None, "factor"),
        (f"ReduceSum shape=16x{n} axes=1", 1, "factor"),
        # In a longer sum of squares, narrowing averages out to less than the rounding of the sum itself.
        (f"ReduceL2 shape=16x{min(n, 4096)} axes=1", 1, "factor"),
        (f"LogSoftmax shape=4x{n}", None, "factor"),
        (f"LayerNormalization shape=4x{n}", None, "factor", "epsilon"),
        (f"InstanceNormalization shape=2x4x{n}", None, "factor", "epsilon"),
        (f"GroupNormalization shape=2x4x{n // 2}", None, "factor", "epsilon"),
        (f"BatchNormalization shape=2x16x{n // 16}", None, "factor", "epsilon"),
        (f"CumSum shape=4x{n}", None, "factor"),
        (f"AveragePool shape=2x8x{side}x{side} kernel_shape={side},{side}", 3, "factor"),
        (f"GlobalAveragePool shape=2x8x{n}", 2, "factor"),
        (f"LSTM shape=4x2x{n} hidden_size=8", 2, "factor"),
        (f"GRU shape=4x2x{n} hidden_size=8", 2, "factor"),
        (f"MoE shape=4x{n};4x8", None, "factor"),
        (f"DFT shape=2x{n}x2", 1),
        (f"Resize shape=1x1x{side}x{side} mode=linear scales=1,1,1.5,1.5", None, "factor"),
        (f"GridSample shape=1x2x{side}x{side}", None, "factor"),
        (f"SoftmaxCrossEntropyLoss shape=32x{n} reduction=none", None, "factor"),
        (f"ScatterElements shape={n} reduction=add", None, "factor"),
        ("Det shape=16x8x8", None, "factor"),
        *((f"{op} shape={n}", None, "factor") for op in ("Gelu", "Sigmoid", "Exp", "Div", "HardSwish")),
    ):
        yield from _of_runtime(line, *faults, summed=summed)
    yield Trial(f"Gelu shape={n}", "the tanh form", partial(_with, approximate="tanh"), "another setting")
    for line in ("Transpose", "Gather", "TopK", "Compress", "Add"):
        yield from _of_runtime(f"{line} shape=4x{n}", is_exact=True)


def _altered(change, case, at=0):
    inputs = [x.copy() for x in case.inputs]
    change(inputs[at])
    return onnx_runtime(case.on(inputs))


def _lose_a_middle_term(x):
    x[..., x.shape[-1] // 3] = 0


def _count_a_term_twice(x):
    x[..., x.shape[-1] // 3] *= 2


def _swap_two_neighbours(x):
    x[..., [5, 6]] = x[..., [6, 5]]


def _lose_a_term_of_one_row(x):
    row = x.reshape(-1, x.shape[-1])[1]
    row[np.abs(row).argmax()] = 0


def _keep_12_bits(x):
    x.view(np.uint32)[...] &= 0xFFFFF800


def _fixed_point(x):
    x[...] = np.round(x * 1024) / 1024


def _clip_outliers(x):
    np.clip(x, -2.5, 2.5, x)


def _offset(case):
    y = onnx_runtime(case)
    return y + f32(1e-4) * np.abs(y).mean()


def _bent(case):
    y = onnx_runtime(case)
    return y * (1 + f32(2e-4) * np.tanh(y / np.abs(y).mean()))


def _one_element_off(case):
    y = onnx_runtime(case).copy()
    y.flat[np.abs(y).argmax()] *= f32(1.001)
    return y


def unlisted_faults(n):
    """Faults that no known fault predicts, so only the size of their error can fail them."""
    changes = [_lose_a_middle_term, _count_a_term_twice, _lose_a_term_of_one_row, _keep_12_bits, _fixed_point]
    for line, *more in (
        (f"MatMul shape=8x{n};{n}x8", _swap_two_neighbours),
        (f"Conv shape=1x{n // 8}x5x7;4x{n // 8}x2x4", _swap_two_neighbours),
        (f"ReduceSum shape=16x{n} axes=1",),
        (f"Softmax shape=8x{n}", _swap_two_neighbours),
        (f"LayerNormalization shape=4x{n}", _swap_two_neighbours),
        (f"Attention shape=1x1x64x16;1x1x{n}x16", _swap_two_neighbours),
        (f"CumSum shape=4x{n} axis=1", _swap_two_neighbours),
        (f"Gelu shape=4x{n}", _swap_two_neighbours),
    ):
        for change in (*changes, _clip_outliers, *more):
            yield Trial(line, change.__name__, partial(_altered, change), "")
        yield from (Trial(line, each.__name__, each, "") for each in (_offset, _bent, _one_element_off))
