"""The Fourier family's problem: a batch of signals to transform."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from ...program import Binding, Dispatch, Tensor, View, read, u32, write
from ..spec.variants import per_thread


@dataclass(frozen=True)
class Transform:
    """The views are group x signal x sample x part. A signal is cut or padded with zeros to `length`."""

    x: Tensor
    x_view: View
    y: Tensor
    y_view: View
    length: int
    inverse: bool = False
    is_half: bool = False  # x holds half the spectrum of a real signal
    window: Tensor | None = None

    @property
    def signals(self) -> int:
        return self.y_view.shape[0] * self.y_view.shape[1]

    @property
    def inputs(self) -> dict[str, Binding]:
        return {"x": read(self.x, view=self.x_view)} | ({"window": read(self.window)} if self.window else {})

    @property
    def output(self) -> dict[str, Binding]:
        return {"y": write(self.y, view=self.y_view)}

    @property
    def sizes(self) -> dict[str, int]:
        """The uniforms of shaders/signal/samples.wgsl."""
        return {
            "signals": self.signals,
            "length": self.length,
            "inverse": int(self.inverse),
            "is_half": int(self.is_half),
        }

    def dispatch(
        self, kernel: str, threads: int, bindings: Mapping[str, Binding], sizes: Mapping[str, int], **options: Hashable
    ) -> Dispatch:
        uniforms = {name: u32(size) for name, size in {**self.sizes, **sizes}.items()}
        # Passes that touch neither x nor y are the same shader for every dtype of one precision.
        options |= {"windowed": "window" in bindings, "in_pieces": "corner" in bindings}
        return per_thread(f"signal/{kernel}.wgsl", threads, bindings, uniforms, self.x.dtype.arithmetic, (), **options)


def radices_of(points: int, preferred: Sequence[int]) -> list[int] | None:
    """The stages of an FFT, or None if the length has a large prime factor."""
    found = []
    for radix in preferred:
        while points % radix == 0:
            found.append(radix)
            points //= radix
    return (found or [1]) if points == 1 else None
