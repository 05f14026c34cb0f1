"""What fields.ts draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Option:
    value: str
    label: str = ""
    hint: str = ""
    group: str = ""


@dataclass(frozen=True)
class Control:
    name: str
    value: str
    hint: str = ""
    options: Sequence[Option] | None = None
    presets: Sequence[tuple[str, str]] = ()
    placeholder: str = ""
    disabled: bool = False
    kind: Literal["lines", "search"] | None = None  # by default a list of the options, or else a text box

    def to_json(self) -> dict[str, Any]:
        options = None if self.options is None else list(map(vars, self.options))
        return vars(self) | {"options": options, "kind": self.kind or ("text" if options is None else "list")}
