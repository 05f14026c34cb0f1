"""The kernels for weights of a few bits."""

import math
from collections.abc import Hashable
from dataclasses import dataclass

from ....core.dtypes import FLOAT16, FLOAT32, UINT8, UINT32
from ....core.shapes import MAX_BYTES, ceil_div
from ....program import Binding, Capabilities, Dispatch, Plan, Tensor, Uniform, View, read, u32, write
from ...common.precision import cast
from ...common.steps import Steps
from ...common.tiling import RESIDENT_THREADS
from ...spec.variants import NAIVE, Kernels, Variant, per_thread
from ..problem import Axis, Finish, Operand, Step
from . import tensor_cores
from .matrices import Matrices
from .passes import Passes

_COLUMNS = 4  # for each thread, which then reads A once for all of them
_LANES = (1, 2, 4, 8, 16, 32, 64, 128)
# Unpacking moves 8 bytes for each weight. Reading the packed ones again moves half a byte for each row.
_MOST_PACKED_ROWS, _MOST_SOFTWARE_ROWS = 64, 16
_BLOCK_ROWS = 8  # that share one unpacking
_WORKGROUP = 128
_ACCESS_BITS = 128
_LOOP_BUDGET = 60_000  # Mesa 22 ends an invocation's loops after 65,535 iterations


@dataclass(frozen=True)
class LowBitProduct:
    a: Tensor
    b: Tensor
    scales: Tensor
    zeros: Tensor | None
    bias: Tensor | None
    columns: int
    bits: int
    block_size: int
    levels: Tensor | None = None  # what each code stands for, if not for its distance from the zero point
    # With several sets of weights, each row of A gives one row of Y for each set that its row of these indices names.
    experts: Tensor | None = None

    @property
    def terms(self) -> int:
        return self.a.shape[-1]

    @property
    def rows(self) -> int:
        return math.prod(self.output().shape[:-1])

    def output(self) -> Tensor:
        return Tensor(self.a.dtype, (*(self.experts.shape if self.experts else self.a.shape[:-1]), self.columns))

    def weights(self, words: int = 1) -> tuple[dict[str, Binding], dict[str, Uniform], dict[str, Hashable]]:
        """What contract/low_bit/weights.wgsl needs, for a kernel that reads so many words of B at a time."""
        bindings = {"b": _flat(self.b.reshaped((self.b.size // 4,), UINT32), words), "scales": _flat(self.scales)}
        blocks = ceil_div(self.terms, self.block_size)
        uniforms = {"K": u32(self.terms), "N": u32(self.columns), "blocks": u32(blocks)}
        zeros = self.zeros and ("packed" if self.zeros.dtype == UINT8 else "floats")
        options: dict[str, Hashable] = {"width": self.bits, "block": self.block_size, "zeros": zeros, "words": words}
        optional = {"zeros": self.zeros, "levels": self.levels, "experts": self.experts}
        bindings |= {name: _flat(each) for name, each in optional.items() if each}
        uniforms |= {"picks": u32(self.experts.shape[1] if self.experts else 1)}
        return bindings, uniforms, options | {"has_levels": bool(self.levels), "has_experts": bool(self.experts)}

    def operands(self, y: Tensor, a_width: int = 1, y_width: int = 1) -> dict[str, Binding]:
        bindings = {"a": _flat(self.a, a_width), "y": write(y, y_width, View.contiguous((y.size,)))}
        return bindings | ({"bias": _flat(self.bias)} if self.bias else {})


def _flat(tensor: Tensor, width: int = 1) -> Binding:
    return read(tensor, width, View.contiguous((tensor.size,)))


def _packed(problem: LowBitProduct, capabilities: Capabilities) -> Plan:
    words = 4 if problem.block_size * problem.bits % _ACCESS_BITS == 0 else 1
    span, y = words * 32 // problem.bits, problem.output()
    bindings, uniforms, options = problem.weights(words)
    most_rows = capabilities.knob("rows", 1 if capabilities.software or problem.experts else _BLOCK_ROWS)
    rows = ceil_div(problem.rows, ceil_div(problem.rows, most_rows)) if problem.rows else 1
    spans, blocks, teams = (
        ceil_div(problem.terms, span),
        ceil_div(problem.rows, rows),
        ceil_div(problem.columns, _COLUMNS),
    )
    # A CPU gains nothing from sharing a sum, and pays for each barrier.
    wanted = (
        1
        if capabilities.software
        else min(spans, max(capabilities.cores * RESIDENT_THREADS // max(blocks * teams, 1), 2))
    )
    lanes = capabilities.knob("lanes", max(each for each in _LANES if each <= max(wanted, 1)))
    is_whole, stores_vec4s = problem.terms % span == 0, problem.columns % 4 == 0
    options |= {"workgroup": _WORKGROUP, "lanes": lanes, "block_rows": rows}
    options |= {"is_whole": is_whole, "stores_vec4s": stores_vec4s, "has_bias": bool(problem.bias)}
    # Products of float16 values are always well inside float32's range.
    options["watches"] = any(each and each.dtype not in (FLOAT16, UINT8) for each in (problem.a, problem.zeros))
    bindings |= problem.operands(y, 4 if is_whole else 1, 4 if stores_vec4s else 1)
    uniforms |= {"M": u32(problem.rows)}
    workgroups = blocks * ceil_div(teams * lanes, _WORKGROUP)
    return Plan([Dispatch("contract/low_bit/packed.wgsl", workgroups, bindings, uniforms, FLOAT32, options)], [y])


def _packed_refusal(problem: LowBitProduct, capabilities: Capabilities) -> str | None:
    # Where its values call for an unbounded exponent, one thread goes through all its columns' terms.
    if capabilities.software and problem.terms * 9 // 8 > _LOOP_BUDGET:
        return f"{problem.terms:,} terms are too many for one thread of this adapter"
    return None


def _matrices(problem: LowBitProduct, y: Tensor) -> Matrices:
    rows = Axis(problem.rows, a=problem.terms, y=problem.columns)
    columns = Axis(problem.columns, b=problem.terms, y=1, c=1)
    finish = Finish(Operand(problem.bias, {}) if problem.bias else None)
    step = Step(problem.a, problem.b, y, (rows, columns), (Axis(problem.terms, 1, 1),), finish)
    return Matrices(step, (rows,), (columns,), (Axis(1),))


def _on_tensor_cores(problem: LowBitProduct, capabilities: Capabilities) -> Plan:
    y, unpacking = problem.output(), tensor_cores.Unpacking("contract/low_bit/fragments.wgsl", *problem.weights(4))
    return Plan(tensor_cores.multiply(Passes(FLOAT16, capabilities, "plain"), _matrices(problem, y), unpacking), [y])


def _tensor_cores_refusal(problem: LowBitProduct, capabilities: Capabilities) -> str | None:
    if reason := tensor_cores.unusable(problem.a.dtype == FLOAT16, capabilities):
        return reason
    if not problem.a.size * problem.columns:
        return "an input is empty"
    if problem.levels or (problem.zeros and problem.zeros.dtype != UINT8):
        return "with a zero point or a level that is a float, two float16 values cannot hold a weight"
    if problem.bits < 4 or problem.block_size * problem.bits < _ACCESS_BITS:
        return f"it takes weights of 4 or 8 bits, in blocks of {_ACCESS_BITS} bits or more"
    return tensor_cores.matrices_refusal(_matrices(problem, problem.output()), capabilities, unpacks=True)


def unpack(steps: Steps, problem: LowBitProduct) -> Tensor:
    """Give the weights in float32, with a row for each column of the product."""
    weights, (bindings, uniforms, options) = Tensor(FLOAT32, (problem.columns, problem.terms)), problem.weights()
    bindings["values"] = write(weights)
    steps.add(per_thread("contract/low_bit/unpack.wgsl", weights.size, bindings, uniforms, FLOAT32, (), **options))
    return weights


def by_floats(steps: Steps, problem: LowBitProduct, weights: Tensor) -> Tensor:
    """Give the product with weights that are unpacked already."""
    a, bias = cast(steps, problem.a, FLOAT32), problem.bias and cast(steps, problem.bias, FLOAT32)
    y = steps.run("Gemm", a.reshaped((problem.rows, problem.terms)), weights, bias, transB=1)
    return cast(steps, y, problem.a.dtype).reshaped(problem.output().shape)


def _unpacked(problem: LowBitProduct, capabilities: Capabilities) -> Plan:
    steps = Steps(capabilities)
    return steps.plan([by_floats(steps, problem, unpack(steps, problem))])


def _unpacked_refusal(problem: LowBitProduct, capabilities: Capabilities) -> str | None:
    size = FLOAT32.nbytes(problem.columns * problem.terms)
    return f"the weights would take {size:,} bytes" if size > min(capabilities.largest_binding, MAX_BYTES) else None


def _naive(problem: LowBitProduct, capabilities: Capabilities) -> Plan:
    (bindings, uniforms, options), y = problem.weights(), problem.output()
    bindings, options = bindings | problem.operands(y), options | {"has_bias": bool(problem.bias)}
    return Plan([per_thread("contract/low_bit/naive.wgsl", y.size, bindings, uniforms, FLOAT32, (), **options)], [y])


def _choose(problem: LowBitProduct, capabilities: Capabilities) -> str:
    if problem.experts:
        return "packed"
    if problem.rows > _BLOCK_ROWS and not _tensor_cores_refusal(problem, capabilities):
        return "tensor_cores"
    most = _MOST_SOFTWARE_ROWS if capabilities.software else _MOST_PACKED_ROWS
    is_thin = problem.rows <= most and not _packed_refusal(problem, capabilities)
    return "packed" if is_thin or _unpacked_refusal(problem, capabilities) else "unpacked"


KERNELS = Kernels[LowBitProduct](
    "low-bit product",
    [
        Variant(
            "packed",
            "A team of threads for four columns, which reads the weights as they are stored. For a few rows.",
            _packed,
            _packed_refusal,
            {"lanes": _LANES, "rows": (1, 2, 4, 8)},
        ),
        Variant(
            "tensor_cores",
            "float16 tiles multiplied as subgroup matrices. Each weight is unpacked into two float16 parts. For Dawn.",
            _on_tensor_cores,
            _tensor_cores_refusal,
            tensor_cores.KNOBS,
        ),
        Variant(
            "unpacked", "The weights become float32 first, and Gemm's kernels follow.", _unpacked, _unpacked_refusal
        ),
        Variant(NAIVE, "One thread for each output, which unpacks one weight at a time.", _naive),
    ],
    choose=_choose,
)
