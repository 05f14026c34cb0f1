"""What fields.ts draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ...runtime import adapters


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


_ON_DEMAND = {
    "dawn": Option("dawn", "Dawn", "Chrome's WebGPU, headless."),
    "browser": Option("browser", "this browser", "The WebGPU of this tab."),
    "simulator": Option("simulator", "simulator (on the CPU)", "Runs the shader in NumPy. It is no GPU."),
}


def adapter_options(*chosen: str) -> list[Option]:
    """The drivers, then the adapters that only start when they are chosen, then any other that has been."""
    found = {
        each.name: Option(each.name, each.device + (" (software)" if each.software else ""), str(each))
        for each in adapters.adapters()
    }
    known = found | _ON_DEMAND
    return [*known.values(), *(Option(name) for name in chosen if name not in known)]
