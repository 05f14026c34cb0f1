"""What a call says about how its result is judged."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from ...core.errors import InputError, unknown
from ...numerics import bounds

LIBRARY, ORDINARY = "library", "ordinary"
TOLERANCES = ("atol", "rtol", "ulps")
KEYWORDS = (*TOLERANCES, "bound")


@dataclass(frozen=True)
class Criterion:
    """Tolerances take the place of the bound. With nothing set, the subject decides which bound holds."""

    atol: float | None = None
    rtol: float | None = None
    ulps: int | None = None
    bound: str | None = None

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "Criterion":
        """From keywords, whose values may be text. Those that are None, or are not its own, are passed over."""
        limits = {name: _number(given[name]) for name in TOLERANCES if given.get(name) is not None}
        bounds.checked_tolerances(**limits)
        if not float(limits.get("ulps", 0)).is_integer():
            raise InputError(f"ulps must be a whole number, not {limits['ulps']}.", "ulps")
        if (bound := given.get("bound")) is not None:
            if (bound := str(bound).strip().lower()) not in (LIBRARY, ORDINARY):
                raise unknown("bound", given["bound"], (LIBRARY, ORDINARY))
            if limits:
                raise InputError(f"{min(limits)}= takes the place of the bound, so it cannot go with bound=.", "bound")
        typed: dict[str, Any] = {name: int(x) if name == "ulps" else float(x) for name, x in limits.items()}
        return cls(**typed, bound=bound)

    def is_tight(self, is_hardened: bool) -> bool:
        return self.bound == LIBRARY if self.bound else is_hardened

    def keywords(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def tolerances(self) -> dict[str, Any]:
        return {name: value for name, value in self.keywords().items() if name in TOLERANCES}


def _number(value: Any) -> Any:
    with suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value
