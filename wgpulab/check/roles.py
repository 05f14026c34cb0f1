"""The two sides of a check: the subject that is tested, and the reference that it is judged against."""

import abc
import json
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from ..core.dtypes import Array, DType
from ..numerics.bounds import Expected
from ..numerics.verdicts import Comparison
from ..ops import find_op
from ..ops.spec.node import Node
from ..ops.spec.op import Op
from ..ops.spec.variants import TEXTBOOK
from ..runtime import adapters
from ..runtime.executor import Adapter
from .launch import Launch

AdapterChoice: TypeAlias = str | int | Adapter | None


class Role:
    """How a call chose it. `keyword=text` does in a case line, and no text stands for the default."""

    keyword: str
    is_users_code = False  # so its text cannot bring it back
    opsets: Sequence[int] = ()  # that it would rather have than the newest

    @property
    def text(self) -> str | None:
        return None

    def as_python(self) -> str:
        """An expression for it in the user's notebook, or nothing if there is none."""
        return json.dumps(self.text)

    def adapter_for(self, asked: AdapterChoice) -> Adapter:
        return adapters.choose(asked)


class Subject(Role, abc.ABC):
    """The library's kernels, a user's WGSL, or another runtime."""

    keyword = "variant"
    name: str
    title = "GPU"  # This heads its result in a view.

    @property
    def op(self) -> Op | None:
        """What it computes, unless a call says."""
        return None

    @property
    def own_inputs(self) -> Sequence[Array]:
        """These are its inputs unless a call gives or generates others, as a dispatch has its buffers."""
        return ()

    @property
    def own_reference(self) -> "Reference":
        """This judges it, unless a call says."""
        return CPU

    @property
    def is_hardened(self) -> bool:
        """Whether it is held to the library's tight bounds, unless a call says."""
        return not self.is_users_code and self.name.partition(":")[0] not in TEXTBOOK

    def op_named(self, name: str) -> Op:
        return find_op(name)

    def declared_dtype(self, op: Op) -> DType | None:
        """The dtype that it was written for, if it says. Generated and pasted inputs take it, unless a call says."""
        return None

    def peers(self, op: Op) -> list[str]:
        """The library's variants that it can be compared with."""
        return [each.name for each in op.variants]

    @property
    def judged_by(self) -> dict[str, Any]:
        """These are its own `precision` and `accept`, which hold unless a call gives others."""
        return {}

    def in_one_precision(self, op: Op, values: Sequence[Any]) -> Sequence[Any]:
        """Give a user's inputs as the op takes them, if this mixes floats that ONNX wants alike."""
        return values

    def as_held(self, op: Op, node: Node) -> Node:
        """Give the node with the values that its buffers will hold."""
        return node

    def as_declared(self, op: Op, node: Node, expected: Sequence[Expected]) -> Sequence[Expected]:
        """Give the reference's answer in the dtypes in which this gives it."""
        return expected

    def check_size(self, nbytes: int, adapter: Adapter) -> None:
        """Refuse an input that is too large, before it is made."""
        adapter.check_binds(nbytes)

    def pinned(self, launch: Launch) -> "Subject":
        """One that runs this launch's kernel at any other shape too."""
        return self

    def ran_on(self, adapter: Adapter | None) -> str:
        return str(adapter or "")

    def how_it_ran(self, variant: str | None, adapter: Adapter | None) -> str:
        return f"variant {variant}, on {self.ran_on(adapter)}"

    @abc.abstractmethod
    def launch(self, op: Op, node: Node, adapter: Adapter, expected: Callable[[], Sequence[Expected]]) -> Launch:
        """`expected` computes the reference's answer, for a subject that cannot tell its outputs' shapes itself."""


class Reference(Role):
    """The op's own, on the CPU."""

    keyword = "reference"
    title = "CPU"  # This heads its answer in a view, unless it has a text.
    knows_the_intent = True  # It says what the kernel should compute, and not only what its text allows.

    @property
    def name(self) -> str:
        return self.text or "the CPU result"

    def expected(self, ours: Sequence[Expected], node: Node, adapter: AdapterChoice) -> Sequence[Expected]:
        return ours

    def remarks(self, answer: Sequence[Expected]) -> Sequence[str]:
        """Say what it noticed on the way to its answer."""
        return ()

    def left_unjudged(self, answer: Sequence[Expected], comparisons: Sequence[Comparison]) -> str:
        """Say why the comparisons prove nothing, if that is so. The verdict is then `incomplete`."""
        return ""


CPU = Reference()
