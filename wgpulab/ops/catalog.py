"""The list of ops."""

from .spec.op import Op
from .spec.registry import OPS


class OpInfo(str):
    """An op's name, which also carries the facts about it."""

    @property
    def _op(self) -> Op:
        return OPS[self]

    @property
    def name(self) -> str:
        return str(self)

    @property
    def opsets(self) -> list[int]:
        """The opsets in which the op came or changed. Any from the first on can be asked for."""
        return self._op.opsets

    @property
    def dtypes(self) -> list[str]:
        """Those that its principal input takes in some opset."""
        return [dtype.name for dtype in self._op.principal_dtypes]

    @property
    def variants(self) -> list[str]:
        return [variant.name for variant in self._op.variants]

    @property
    def patterns(self) -> list[str]:
        """Those that fit the op. Some fit only floats."""
        return self._op.patterns

    @property
    def bound(self) -> str:
        return self._op.bound

    @property
    def nan_rule(self) -> str:
        return self._op.nan_rule


def ops() -> list[OpInfo]:
    """The ops' names. Each also has `opsets`, `dtypes`, `variants`, `patterns`, `bound` and `nan_rule`."""
    return [OpInfo(name) for name in OPS]
