"""The passes of an elimination."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...core.dtypes import FLOAT32, INT32
from ...core.shapes import ceil_div
from ...program import Binding, Capabilities, Dispatch, Plan, Records, Struct, Tensor, read, u32, write
from ..spec.variants import NAIVE, Kernels, Variant

_WORKGROUP = 64
_LARGEST_FOR_A_THREAD = 32  # whose loops take some 14,000 iterations


@dataclass(frozen=True)
class Matrices:
    x: Tensor  # as matrices x size x size
    y: Tensor

    @property
    def size(self) -> int:
        return self.x.shape[1]

    def entries(self, count: int) -> Binding:
        return write(Records(Struct.of("Entry", mantissa=self.x.dtype.value_type, exponent="i32"), count))

    def dispatch(self, kernel: str, threads: int, bindings: Mapping[str, Binding], k: int = 0) -> Dispatch:
        return Dispatch(
            f"determinant/{kernel}.wgsl",
            ceil_div(threads, _WORKGROUP),
            bindings,
            {"matrices": u32(self.y.size), "size": u32(self.size), "k": u32(k)},
            self.x.dtype.arithmetic,
            {"workgroup": _WORKGROUP},
            ("determinant/elimination.wgsl",),
        )


def _build_thread(matrices: Matrices, capabilities: Capabilities) -> Plan:
    x, y = matrices.x, matrices.y
    bindings = {"x": read(x), "work": matrices.entries(x.size), "y": write(y)}
    return Plan([matrices.dispatch("thread", y.size, bindings)], [y])


def _build_columns(matrices: Matrices, capabilities: Capabilities) -> Plan:
    x, y, size = matrices.x, matrices.y, matrices.size
    work, exponents = {"work": matrices.entries(x.size)}, Tensor(INT32, (y.size, size))
    passes = [matrices.dispatch("load", exponents.size, work | {"x": read(x), "exponents": write(exponents)})]
    pivoting = work | {"exponents": read(exponents), "products": matrices.entries(y.size), "y": write(y)}
    for k in range(size):
        passes.append(matrices.dispatch("pivot", y.size * _WORKGROUP, pivoting, k))
        if left := size - k - 1:
            passes.append(matrices.dispatch("update", y.size * left**2, work, k))
    return Plan(passes, [y])


def _build_naive(matrices: Matrices, capabilities: Capabilities) -> Plan:
    x, y = matrices.x, matrices.y
    bindings = {"x": read(x), "a": write(Tensor(FLOAT32, x.shape)), "y": write(y)}
    return Plan([matrices.dispatch("naive", y.size, bindings)], [y])


def _too_large(matrices: Matrices, capabilities: Capabilities) -> str | None:
    fits = matrices.size <= _LARGEST_FOR_A_THREAD
    return None if fits else f"one thread takes at most {_LARGEST_FOR_A_THREAD} rows; use 'columns'"


KERNELS = Kernels[Matrices](
    "determinant",
    [
        Variant("thread", "One thread for each matrix. For small ones.", _build_thread, _too_large),
        Variant(
            "columns",
            "Two passes for each column: one finds the pivot, and one updates every entry at once.",
            _build_columns,
            lambda matrices, capabilities: None if matrices.size else "an empty matrix has no columns",
        ),
        Variant(NAIVE, "The textbook LU decomposition in plain floats.", _build_naive),
    ],
    choose=lambda matrices, capabilities: "thread" if matrices.size <= 8 else "columns",
)
