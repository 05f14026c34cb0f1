"""A widget that its own script draws, from a state that Python changes."""

import threading
from functools import cache
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import traitlets

from ..display.rendering import render
from .saved_copy import SavedCopy

# JupyterLab has a widget's messages handled on a thread of their own, even while a cell runs.
LOCK = threading.RLock()
_BUILT = Path(__file__).parents[1] / "built"
_NOT_BUILT = "export default { render({ el }) { el.append('The widgets are not built. Run scripts/lab.'); } }"


@cache
def _built(name: str, otherwise: str) -> str:
    path = _BUILT / name
    return path.read_text(encoding="utf-8") if path.exists() else otherwise


class State(ipywidgets.Widget):  # type: ignore[misc]
    panel: Any = traitlets.Dict().tag(sync=True)
    # Apart from the panel, since it is large and only travels when it changes.
    html: Any = traitlets.Unicode().tag(sync=True)
    saved: Any = traitlets.Dict().tag(sync=True)
    # The stamp of the last message handled, and a count that makes each answer differ.
    answered: Any = traitlets.List([0, 0, 0]).tag(sync=True)


class Scripted(anywidget.AnyWidget):
    """The state is a plain widget: anywidget drops all updates of one whose script took over two seconds to load."""

    _esm: Any = traitlets.Unicode().tag(sync=True)
    _css: Any = traitlets.Unicode().tag(sync=True)
    _saved_as: Any = traitlets.Unicode().tag(sync=True)
    _state: Any = traitlets.Instance(State, ()).tag(sync=True, **ipywidgets.widget_serialization)

    def __init__(self, script: str, saved_copy: SavedCopy) -> None:
        style = render("report.css") + _built("widgets.css", "")
        super().__init__(_esm=_built(f"{script}.js", _NOT_BUILT), _css=style, _saved_as=saved_copy.name)
        saved_copy.observe_with(lambda bundle: setattr(self._state, "saved", bundle))

    def publish(self, html: str, panel: dict[str, Any], stamp: list[float] | None = None) -> None:
        """One update, so one repaint. `stamp` is that of the message that this answers."""
        *last, count = self._state.answered
        with self._state.hold_sync():
            self._state.html, self._state.panel, self._state.answered = html, panel, [*(stamp or last), count + 1]

    def close(self) -> None:
        self._state.close()
        super().close()
