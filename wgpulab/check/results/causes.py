"""Why a result is not ok, as a Report holds it."""

from collections.abc import Sequence
from dataclasses import dataclass


class Cause(str):
    """The name of a fault that would give the mismatches seen. It is a string.

    A cause is evidence and not proof, since another fault can give the same values.

    Attributes:
        elements: How many mismatches it accounts for.

    Examples:
        >>> (cause,) = wl.check("Softmax", [1000.0, 1000.0], variant="naive").causes
        >>> cause, cause.elements
        ('intermediate overflow', 2)
    """

    elements: int = 0

    @classmethod
    def of(cls, name: str, elements: int) -> "Cause":
        cause = cls(name)
        cause.elements = elements
        return cause


@dataclass(frozen=True)
class Diagnosis:
    """The root cause comes first. Any other accounts for elements that it does not."""

    causes: Sequence[Cause] = ()
    reasons: Sequence[str] = ()
