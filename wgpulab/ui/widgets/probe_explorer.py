"""Adapters to tick, and their probes side by side."""

from typing import Any

import ipywidgets

from ...debug.probe import Findings, Probe, probe
from ...runtime import adapters
from ...runtime.executor import Adapter


class ProbeExplorer(ipywidgets.VBox):  # type: ignore[misc]
    """`probe` holds the findings on show. An adapter is measured when it is first ticked."""

    def __init__(self, adapter: str | int | Adapter | None = None) -> None:
        first = adapters.choose(adapter)
        self._measured: dict[Adapter, Findings] = {}
        self._boxes = {
            each: ipywidgets.Checkbox(each == first, description=str(each), indent=False, layout={"width": "auto"})
            for each in adapters.adapters()
        }
        self._table = ipywidgets.HTML()
        super().__init__([*self._boxes.values(), self._table])
        for box in self._boxes.values():
            box.observe(self._update, "value")
        self._update()

    def _update(self, _change: Any = None) -> None:
        ticked = [each for each, box in self._boxes.items() if box.value]
        for each in set(ticked) - self._measured.keys():
            self._measured[each] = probe(each)[0]
        self.probe = Probe(self._measured[each] for each in ticked)
        self._table.value = self.probe._repr_html_()
