"""A widget that its own script draws, from a state that Python changes."""

from typing import Any

import anywidget
import ipywidgets
import traitlets

from .assets import style


class State(ipywidgets.Widget):  # type: ignore[misc]
    panel: Any = traitlets.Dict().tag(sync=True)
    # Apart from the panel, since it is large and only travels when it changes.
    html: Any = traitlets.Unicode().tag(sync=True)


class Scripted(anywidget.AnyWidget):
    """The state is a plain widget: anywidget drops all updates of one whose script took over two seconds to load."""

    _css = style()
    _state: Any = traitlets.Instance(State, ()).tag(sync=True, **ipywidgets.widget_serialization)

    def close(self) -> None:
        self._state.close()
        super().close()
