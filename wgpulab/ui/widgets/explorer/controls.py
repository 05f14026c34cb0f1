"""What form.js draws."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    value: str
    label: str = ""
    hint: str = ""


@dataclass(frozen=True)
class Control:
    name: str
    value: str
    hint: str = ""
    options: list[Option] | None = None  # None makes it a text box
    presets: Sequence[tuple[str, str]] = ()
    placeholder: str = ""
    disabled: bool = False
