"""The passes of a Fourier transform: Stockham's FFT, inside Bluestein's algorithm for awkward lengths."""

from collections.abc import Mapping
from functools import cached_property

from ...core.dtypes import UINT32
from ...core.shapes import ceil_div, power_of_two_above
from ...program import Binding, Capabilities, Dispatch, Plan, Records, Struct, Tensor, atomic, read, write
from ..common.copy import clear
from ..common.piecewise import Pieces
from ..spec.variants import NAIVE, Kernels, Variant
from . import one_pass
from .problem import Transform, radices_of

_RADICES = (8, 4, 10, 6, 2, 9, 3, 5, 7, 11, 13)  # the preferred first
_SAMPLES_PER_THREAD = 32


class _Passes:
    def __init__(self, transform: Transform, capabilities: Capabilities, chirped: bool) -> None:
        self.transform, self.chirped = transform, chirped
        self.points = power_of_two_above(2 * transform.length - 1) if chirped else transform.length
        self.pieces = Pieces.fitting((transform.signals,), self.buffer(self.points).nbytes, capabilities)
        self.once: list[Dispatch] = []
        self.for_each_piece: list[Dispatch] = []

    def plan(self) -> Plan:
        return Plan([*self.once, *self.pieces.each(self.for_each_piece)], [self.transform.y])

    def buffer(self, size: int) -> Records:
        return Records(Struct.of("Point", z=f"vec2<{self.transform.x.dtype.value_type}>"), size)

    def table(self, length: int, chirp: bool) -> Records:
        table = self.buffer(length)
        fill = self.transform.dispatch("roots", length, {"table": write(table)}, {"length": length}, chirp=chirp)
        self.once.append(fill)
        return table

    @cached_property
    def roots(self) -> Records:
        return self.table(self.points, chirp=False)

    @cached_property
    def chirp(self) -> dict[str, Binding]:
        return {"chirp": read(self.table(self.transform.length, chirp=True))} if self.chirped else {}

    @cached_property
    def scales(self) -> dict[str, Binding]:
        transform = self.transform
        scales, lanes = Tensor(UINT32, (transform.signals,)), ceil_div(transform.length, _SAMPLES_PER_THREAD)
        bindings = transform.inputs | {"scales": atomic(scales)}
        find = transform.dispatch("scales", scales.size * lanes, bindings, {"lanes": lanes})
        self.once += [clear(scales=scales), find]
        return {"scales": read(scales)}

    @property
    def per_signal(self) -> dict[str, Binding]:
        """What a stage needs to read x or to write y."""
        return self.scales | self.chirp | self.pieces.bindings

    def fft(self, source: str, inputs: Mapping[str, Binding], to_output: bool) -> Records:
        """Add the stages of one FFT. Returns the buffer that holds its result, unless that goes to the output."""
        radices, done = radices_of(self.points, _RADICES), 1
        assert radices
        signals, stages = (1, self.once) if source == "chirp" else (self.pieces.shape[0], self.for_each_piece)
        later, spare = (self.buffer(signals * self.points) for _ in range(2))
        for count, radix in enumerate(radices, 1):
            is_last = to_output and count == len(radices)
            outputs = self.transform.output | self.per_signal if is_last else {"later": write(later)}
            stage = self.transform.dispatch(
                "stage",
                signals * self.points // radix,
                {**inputs, "roots": read(self.roots), **outputs},
                {"signals": signals, "points": self.points, "done": done},
                radix=radix,
                source=source,
                is_last=is_last,
                chirped=self.chirped,
            )
            stages.append(stage)
            source, inputs, done = "earlier", {"earlier": read(later)}, done * radix
            later, spare = spare, later
        return spare


def _build_stockham(transform: Transform, capabilities: Capabilities) -> Plan:
    passes = _Passes(transform, capabilities, chirped=False)
    passes.fft("signal", transform.inputs | passes.per_signal, to_output=True)
    return passes.plan()


def _build_bluestein(transform: Transform, capabilities: Capabilities) -> Plan:
    passes = _Passes(transform, capabilities, chirped=True)
    response = passes.fft("chirp", passes.chirp, to_output=False)
    spectra = passes.fft("signal", transform.inputs | passes.per_signal, to_output=False)
    passes.fft("product", {"earlier": read(spectra), "response": read(response)}, to_output=True)
    return passes.plan()


def _build_naive(transform: Transform, capabilities: Capabilities) -> Plan:
    bins = transform.signals * transform.y_view.shape[2]
    return Plan([transform.dispatch("naive", bins, transform.inputs | transform.output, {})], [transform.y])


def _large_factor(transform: Transform, capabilities: Capabilities) -> str | None:
    return (
        None
        if radices_of(transform.length, _RADICES)
        else f"{transform.length:,} has a prime factor above {max(_RADICES)}"
    )


def _choose(transform: Transform, capabilities: Capabilities) -> str:
    # A CPU gains nothing from workgroup memory, and would compile a shader for each length.
    if not capabilities.software and not one_pass.VARIANT.refusal(transform, capabilities):
        return one_pass.VARIANT.name
    return "bluestein" if _large_factor(transform, capabilities) else "stockham"


KERNELS = Kernels[Transform](
    "fourier",
    [
        one_pass.VARIANT,
        Variant("stockham", "A mixed-radix FFT, with one pass for each factor.", _build_stockham, _large_factor),
        Variant("bluestein", "A convolution with a chirp, by power-of-two FFTs. For any length.", _build_bluestein),
        Variant(NAIVE, "The textbook sum, with one thread for each bin.", _build_naive),
    ],
    choose=_choose,
)
