"""The list of ops."""

from .. import dtypes, operators
from ..operators import schemas
from ..operators.declarations import Op


class OpInfo(str):
    """An op's name, which also carries the facts about it."""

    @property
    def _op(self) -> Op:
        return operators.OPS[self]

    @property
    def name(self) -> str:
        return str(self)

    @property
    def opsets(self) -> list[int]:
        """The opsets in which the op came or changed. Any from the first on can be asked for."""
        return [schema.version for schema in schemas.versions(self.name)]

    @property
    def dtypes(self) -> list[str]:
        """Those that its principal input takes in some opset."""
        history = schemas.versions(self.name)
        return [dtype.name for dtype in dtypes.ALL if any(dtype in each.principal.dtypes for each in history)]

    @property
    def variants(self) -> list[str]:
        return [variant.name for variant in self._op.family.variants]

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
    return [OpInfo(name) for name in operators.OPS]
