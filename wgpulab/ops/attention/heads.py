"""Tensors that hold one vector for each batch, head and token."""

from dataclasses import dataclass

from ...core.errors import InputError
from ...core.shapes import Shape
from ...program import View


@dataclass(frozen=True)
class Heads:
    batch: int
    heads: int
    length: int
    size: int
    packed: bool  # batch x tokens x (heads * size), and not batch x heads x tokens x size

    @classmethod
    def of(cls, name: str, shape: Shape, attribute: str, heads: int | None) -> "Heads":
        """`heads` is the value of the `attribute` that says how to unpack a shape of rank 3."""
        if len(shape) == 4:
            return cls(shape[0], shape[1], shape[2], shape[3], False)
        if len(shape) != 3:
            raise InputError(f"{name} must have rank 3 or 4, not shape {shape}.", "shape")
        if heads is None:
            raise InputError(f"{name} has rank 3, so {attribute} must say how many heads it holds.", attribute)
        if heads < 1 or shape[2] % heads:
            raise InputError(
                f"{attribute} is {heads}, which does not divide {name}'s last size, {shape[2]}.", attribute
            )
        return cls(shape[0], heads, shape[1], shape[2] // heads, True)

    @property
    def unpacked(self) -> Shape:
        return (self.batch, self.heads, self.length, self.size)

    @property
    def shape(self) -> Shape:
        return (self.batch, self.length, self.heads * self.size) if self.packed else self.unpacked

    @property
    def view(self) -> View:
        """This views the tensor as batch x heads x tokens x size."""
        if not self.packed:
            return View.contiguous(self.unpacked)
        width = self.heads * self.size
        return View(self.unpacked, (self.length * width, self.size, width, 1))


def require_shape(name: str, shape: Shape, *allowed: Shape) -> None:
    if shape not in allowed:
        wanted = " or ".join(map(str, dict.fromkeys(allowed)))
        raise InputError(f"{name} must have shape {wanted} to go with the other inputs, not {shape}.", "shape")
