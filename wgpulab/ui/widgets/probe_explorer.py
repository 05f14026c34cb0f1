"""Adapters to choose, and their probes side by side."""

from typing import Any

from ...core.errors import Error
from ...debug.probe import Findings, Probe, probe
from ...runtime import adapters
from ...runtime.executor import Adapter
from ..display.probe_page import probe_html
from .controls import adapter_options
from .saved_copy import SavedCopy
from .scripted import LOCK, Scripted


class ProbeExplorer(Scripted):
    """A widget that shows what `wl.probe` finds, side by side for the adapters that you tick.

    Parameters:
        adapter: The adapter to open on, as in `wl.check`. Another is measured when you first tick it.

    Attributes:
        probe: The findings on show.

    Examples:
        >>> len(wl.ProbeExplorer("simulator").probe)
        1
    """

    def __init__(self, adapter: str | int | Adapter | None = None) -> None:
        first = adapters.choose(adapter)
        self._offered = {each.value: each.label or each.value for each in adapter_options(first.name)}
        self._measured: dict[str, Findings] = {first.name: probe(first)[0]}
        self._show({first.name})
        self._saved_copy = SavedCopy(lambda: probe_html(self.probe), self.__repr__)
        super().__init__("overview", self._saved_copy)
        self._publish()
        self.on_msg(self._on_message)

    def _show(self, chosen: set[str]) -> None:
        for each in chosen - self._measured.keys():
            self._measured[each] = probe(each)[0]
        self._chosen, self.probe = chosen, Probe(self._measured[each] for each in self._offered if each in chosen)
        self._draw()

    def _draw(self, error: str = "") -> None:
        offered = [(name, label, name in self._chosen) for name, label in self._offered.items()]
        self._html = probe_html(self.probe, offered, error)

    def _on_message(self, _widget: Any, message: dict[str, Any], _buffers: Any) -> None:
        with LOCK:
            try:
                if message["name"] == "keep":
                    self._saved_copy.update()
                else:
                    self._show(self._chosen ^ {message["value"]})
            except Error as error:
                self._draw(str(error))
            finally:
                self._publish(message.get("stamp"))

    def _publish(self, stamp: list[float] | None = None) -> None:
        idle = {"done": 1, "total": 1, "running": False, "controls": [], "commands": {}, "opened": None, "error": ""}
        self.publish(self._html, idle | {"status": "Choose adapters to see them side by side."}, stamp)

    def _ipython_display_(self) -> None:
        self._saved_copy.display_with(self.model_id)

    def __repr__(self) -> str:
        return f"ProbeExplorer\n{self.probe!r}"
