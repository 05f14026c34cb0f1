"""A case: an op and its inputs, the subject that runs it, and the reference that judges it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.dtypes import Array
from ..core.errors import brief
from ..core.shapes import Shape
from ..numerics.bounds import Expected
from ..ops.spec.node import Node
from ..ops.spec.op import Op
from . import case_line
from .inputs import Given, Inputs
from .judging.criterion import Criterion
from .launch import Launch
from .library.subject import DEFAULT
from .roles import CPU, AdapterChoice, Reference, Role, Subject


@dataclass(frozen=True, eq=False)
class Case:
    """One thing to check: an op, its inputs and attributes, and the kernel that runs it.

    `str(case)` is the case's line, which `wl.check` and `wgpulab check` take back. The line names no adapter, so it
    runs on any machine.

    Attributes:
        attrs: The op's attributes, by name.
        opset: The opset that was asked for, or None for the newest that takes the dtype.

    Examples:
        >>> case = wl.check("Softmax", shape=(2, 3), pattern="ties", axis=0).case
        >>> print(case)
        Softmax shape=2x3 dtype=float32 pattern=ties seed=0 axis=0
        >>> case.op, case.shape, case.attrs
        ('Softmax', (2, 3), {'axis': 0})
        >>> wl.check(str(case)).case == case
        True
    """

    declaration: Op
    attrs: Mapping[str, Any]
    opset: int | None
    source: Inputs
    subject: Subject = DEFAULT
    reference: Reference = CPU
    criterion: Criterion = field(default_factory=Criterion)

    @property
    def op(self) -> str:
        """The op's name."""
        return self.declaration.key

    @property
    def dtype(self) -> str:
        """The name of the dtype of the op's main input."""
        return self.source.dtype.name

    @property
    def shapes(self) -> tuple[Shape, ...]:
        """The shapes that the inputs were given or generated with."""
        return self.source.shapes

    @property
    def shape(self) -> Shape:
        """The first of `shapes`."""
        return self.shapes[0]

    @property
    def pattern(self) -> str | None:
        """The pattern that generated the inputs, or None for your own arrays."""
        return self.source.pattern

    @property
    def seed(self) -> int:
        """The seed that generated the inputs."""
        return self.source.seed

    @cached_property
    def node(self) -> Node:
        return self.subject.as_held(self.declaration, self.source.node)

    @property
    def inputs(self) -> tuple[Array, ...]:
        """The input arrays, in ONNX's order."""
        return self.node.inputs

    @cached_property
    def cpu_answer(self) -> Sequence[Expected]:
        """This is what the op's own reference gives, in the subject's dtypes."""
        return self.subject.as_declared(self.declaration, self.node, self.declaration.expect(self.node))

    def expected(self, adapter: AdapterChoice) -> Sequence[Expected]:
        return self.reference.expected(self.cpu_answer, self.node, adapter)

    def launch(self, adapter: AdapterChoice) -> Launch:
        chosen = self.subject.adapter_for(adapter)
        self.source.sized_node(lambda nbytes: self.subject.check_size(nbytes, chosen))
        return self.subject.launch(self.declaration, self.node, chosen, lambda: self.cpu_answer)

    def on(self, inputs: Sequence[Array]) -> "Case":
        """The case on other values for its node's inputs."""
        return replace(self, source=Given(self.node.with_inputs([np.asarray(x, order="C") for x in inputs])))

    def detached(self) -> "Case":
        return replace(self, source=self.source.detached())

    def unshared(self) -> "Case":
        return replace(self, source=self.source.unshared())

    def without_users_code(self) -> "Case":
        """The part of the case that a line can hold."""
        subject = DEFAULT if self.subject.is_users_code else self.subject
        reference = CPU if self.reference.is_users_code else self.reference
        return replace(self, subject=subject, reference=reference, criterion=replace(self.criterion, accept=None))

    def keywords(self) -> dict[str, Any]:
        """The keyword arguments that make this case again, beside the op and any arrays."""
        colliding = {name: value for name, value in self.attrs.items() if name in case_line.RESERVED}
        keywords = self.source.keywords() | {"variant": None, "opset": self.opset, "attrs": colliding or None}
        keywords |= {role.keyword: role for role in (self.subject, self.reference) if role.text}
        keywords |= {name: value for name, value in self.attrs.items() if name not in colliding}
        keywords |= self.criterion.keywords()
        return {name: value for name, value in keywords.items() if value is not None}

    def __str__(self) -> str:
        words = {name: value.text if isinstance(value, Role) else value for name, value in self.keywords().items()}
        return case_line.to_line(self.op, self.source.arrays, words)

    def __reduce__(self) -> tuple[Any, ...]:
        return Case, tuple(getattr(self, each.name) for each in fields(self))  # without the answer, whose bound is code

    def __repr__(self) -> str:
        return f"Case({brief(str(self), 300)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Case) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash((self.op, self.shapes, self.dtype, self.pattern, self.seed))
