"""The two sides of a check: the subject that is tested, and the reference that it is judged against."""

import abc
import json
from collections.abc import Callable, Sequence
from typing import TypeAlias

from ..core.dtypes import DType
from ..numerics.bounds import Expected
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

    @property
    def op(self) -> Op | None:
        """What it computes, unless a call says."""
        return None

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

    def as_declared(self, expected: Sequence[Expected], node: Node) -> Sequence[Expected]:
        """The reference's answer, in the dtypes in which this gives it."""
        return expected

    def check_size(self, nbytes: int, adapter: Adapter) -> None:
        """Refuse an input that is too large, before it is made."""
        adapter.check_binds(nbytes)

    def pinned(self, launch: Launch) -> "Subject":
        """One that runs this launch's kernel at any other shape too."""
        return self

    def ran_on(self, adapter: Adapter | None) -> str:
        return str(adapter or "")

    @abc.abstractmethod
    def launch(self, op: Op, node: Node, adapter: Adapter, expected: Callable[[], Sequence[Expected]]) -> Launch:
        """`expected` computes the reference's answer, for a subject that cannot tell its outputs' shapes itself."""


class Reference(Role):
    """The op's own, on the CPU."""

    keyword = "reference"

    @property
    def name(self) -> str:
        return self.text or "the CPU result"

    def expected(self, ours: Sequence[Expected], node: Node, adapter: AdapterChoice) -> Sequence[Expected]:
        return ours


CPU = Reference()
