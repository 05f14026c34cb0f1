"""What a call says about how its result is judged."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core import dtypes
from ...core.dtypes import Array, DType
from ...core.errors import InputError, brief, unknown
from ...core.user_names import name_of
from ...numerics import bounds

LIBRARY, ORDINARY = "library", "ordinary"
TOLERANCES = ("atol", "rtol", "ulps")
BOUNDS = (*TOLERANCES, "bound")  # A call that gives one of these replaces those that the case had.
KEYWORDS = (*BOUNDS, "precision", "accept", "hazards")
PRECISIONS = (dtypes.FLOAT16, dtypes.BFLOAT16, dtypes.FLOAT32)
_YOURS = "your_"


class Precision(str):
    """This dtype is known to be meant for judging, and not as QuantizeLinear's attribute of the same name."""


@dataclass(frozen=True)
class Accept:
    """A user's function that admits other right answers. A line or a file holds only its name."""

    name: str
    function: Callable[..., Any] | None = None

    @classmethod
    def parse(cls, given: Any) -> "Accept":
        if isinstance(given, Accept):
            return given
        if isinstance(given, str) and given.startswith(_YOURS):
            return cls(given.removeprefix(_YOURS))
        if not callable(given):
            raise InputError(f"accept must be a function of the result and the inputs, not {brief(given)}.", "accept")
        return cls(name_of(given), given)

    def asks(self, outputs: Sequence[Array], inputs: Sequence[Array]) -> tuple[bool, str]:
        """Say whether it admits the outputs, and add a remark if it could not tell."""
        if self.function is None:
            raise InputError("This case had your own accept function, which a file cannot hold. Pass it as accept=.")
        got = tuple(each.copy() for each in outputs)
        try:
            answer = np.asarray(self.function(got if got[1:] else got[0], *(each.copy() for each in inputs)))
        except Exception as error:  # A wrong index may well make it fail, and that is no pass.
            return False, f"Your accept function failed on this result: {type(error).__name__}: {error}"
        if answer.dtype != bool:
            raise InputError(f"accept must return True or False, not {brief(answer.tolist())}.", "accept")
        return bool(answer.all()), ""

    def __str__(self) -> str:
        return _YOURS + (self.name if self.name.isidentifier() else "function")

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Criterion:
    """Tolerances take the place of the bound. With nothing set, the subject decides which bound holds."""

    atol: float | None = None
    rtol: float | None = None
    ulps: int | None = None
    bound: str | None = None
    precision: str | None = None  # The kernel narrows its operands to this dtype on purpose.
    accept: Accept | None = None
    hazards: float | None = None  # These are the seconds in which to look for them, or False not to look.

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "Criterion":
        """Read keywords, whose values may be text. Those that are None, or are not its own, are passed over."""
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
        if (precision := given.get("precision")) is not None and dtypes.parse(precision) not in PRECISIONS:
            raise unknown("precision", precision, map(str, PRECISIONS), "precision")
        accept = None if given.get("accept") is None else Accept.parse(given["accept"])
        return cls(
            **typed,
            bound=bound,
            precision=None if precision is None else Precision(dtypes.parse(precision).name),
            accept=accept,
            hazards=_hazards(given.get("hazards")),
        )

    @property
    def narrowed_dtype(self) -> DType | None:
        return dtypes.parse(self.precision) if self.precision else None

    def is_tight(self, is_hardened: bool) -> bool:
        return self.bound == LIBRARY if self.bound else is_hardened

    def keywords(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}

    @property
    def tolerances(self) -> dict[str, Any]:
        return {name: value for name, value in self.keywords().items() if name in TOLERANCES}


def _number(value: Any) -> Any:
    with suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value


def _hazards(given: Any) -> float | None:
    value = {"false": False, "true": True}.get(str(given).strip().lower(), _number(given))
    if value is None or isinstance(value, bool):
        return False if value is False else None
    if not (isinstance(value, numbers.Real) and float(value) > 0):
        raise InputError(f"hazards must be True, False or a positive number of seconds, not {brief(given)}.", "hazards")
    return int(seconds) if (seconds := float(value)).is_integer() else seconds
