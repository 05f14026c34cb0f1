"""A recurrent layer's checked arguments."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...core.errors import InputError
from ...core.shapes import Shape
from ...program import ErrorFlag, Tensor
from ..common import indices
from ..spec.node import Node
from .activations import Activation, activations_of

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
DIRECTIONS = ("forward", "reverse", "bidirectional")


def operand_shapes(op: str, x: Shape, units: int, directions: int, batch_first: bool) -> dict[str, Shape]:
    """The shape of each input, in ONNX's order."""
    if len(x) != 3:
        raise InputError(f"X must have time, batch and feature axes, but has shape {x}.", "shape")
    batch, width = x[0 if batch_first else 1], GATES[op] * units
    state = (batch, directions, units) if batch_first else (directions, batch, units)
    shapes = {
        "X": x,
        "W": (directions, width, x[2]),
        "R": (directions, width, units),
        "B": (directions, 2 * width),
        "sequence_lens": (batch,),
        "initial_h": state,
    }
    return shapes | ({"initial_c": state, "P": (directions, 3 * units)} if op == "LSTM" else {})


@dataclass(frozen=True)
class Layer:
    op: str
    given: Mapping[str, Tensor]  # by ONNX's name
    shapes: Mapping[str, Shape]  # of those left out, too
    reversed: tuple[bool, ...]  # for each direction
    activations: list[list[Activation]]
    batch_first: bool
    clip: float | None
    couples_gates: bool
    linear_before_reset: bool
    output_count: int

    @classmethod
    def of(cls, node: Node) -> "Layer":
        direction, batch_first = node.choice("direction", DIRECTIONS), node.flag("layout")
        backwards = (False, True) if direction == "bidirectional" else (direction == "reverse",)
        given = {formal.name: tensor for formal, tensor in zip(node.formals, node.tensors, strict=True)}
        units = node.attrs["hidden_size"]
        units = (0, *given["R"].shape)[-1] if units is None else units
        if units < 0:
            raise InputError(f"hidden_size must not be negative, and is {units}.", "hidden_size")
        shapes = operand_shapes(node.op, given["X"].shape, units, len(backwards), batch_first)
        for name, tensor in given.items():
            if tensor.shape != shapes[name]:
                raise InputError(
                    f"{name} has shape {tensor.shape}, but a {direction} {node.op} of hidden_size {units} "
                    f"on X of shape {shapes['X']} needs {shapes[name]}.",
                    "shape",
                )
        if (clip := node.attrs["clip"]) is not None and not clip > 0:
            raise InputError(f"clip must be above 0, not {clip}.", "clip")
        activations = activations_of(node, len(backwards))
        couples, linear = node.flag("input_forget"), bool(node.attrs.get("linear_before_reset"))
        return cls(
            node.op, given, shapes, backwards, activations, batch_first, clip, couples, linear, node.output_count
        )

    @property
    def steps(self) -> int:
        return self.shapes["X"][self.batch_first]

    @property
    def state_shape(self) -> Shape:
        """Directions, batch and units, whatever the layout."""
        return len(self.reversed), self.shapes["sequence_lens"][0], self.shapes["R"][2]

    def bad_length(self, lengths: Tensor) -> ErrorFlag:
        return indices.bad_index("sequence_lens", lengths, lambda where: f"sequences of 0 to {self.steps:,} steps")
