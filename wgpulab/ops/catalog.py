"""The list of ops."""

from .spec.op import Op
from .spec.registry import OPS


class OpInfo(str):
    """An op's name. It is a string that also carries the facts about the op.

    Examples:
        >>> hardmax = next(op for op in wl.ops() if op == "Hardmax")
        >>> hardmax.opsets
        [1, 11, 13]
        >>> "float16" in hardmax.dtypes, "naive" in hardmax.variants, "ties" in hardmax.patterns
        (True, True, True)
    """

    @property
    def _op(self) -> Op:
        return OPS[self]

    @property
    def name(self) -> str:
        """The name as a plain string."""
        return str(self)

    @property
    def opsets(self) -> list[int]:
        """The opsets in which the op was added or changed. You can ask for any opset from the first on."""
        return self._op.opsets

    @property
    def dtypes(self) -> list[str]:
        """The dtypes that its main input takes, in some opset."""
        return [dtype.name for dtype in self._op.principal_dtypes]

    @property
    def variants(self) -> list[str]:
        """The names of its kernels, which `variant=` takes."""
        return [variant.name for variant in self._op.variants]

    @property
    def patterns(self) -> list[str]:
        """The input patterns that fit the op. Some of them fit only floats."""
        return self._op.patterns

    @property
    def bound(self) -> str:
        """The error bound that its hardened kernels meet, in words."""
        return self._op.bound

    @property
    def nan_rule(self) -> str:
        """What the op does with a NaN, in words."""
        return self._op.nan_rule


def ops() -> list[OpInfo]:
    """List the ops that wgpulab has kernels for.

    Returns:
        The ops' names. Each also has `opsets`, `dtypes`, `variants`, `patterns`, `bound` and `nan_rule`.

    Examples:
        >>> "Softmax" in wl.ops()
        True
    """
    return [OpInfo(name) for name in OPS]
