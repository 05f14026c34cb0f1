"""A widget's result as plain HTML, in an output of its own, which a saved notebook keeps and any viewer shows."""

import uuid
from collections.abc import Callable
from typing import Any

from IPython import display
from IPython.core.getipython import get_ipython

from ..display.rendering import render

_show: Callable[..., None] = display.publish_display_data
_LIVE = "application/vnd.jupyter.widget-view+json"


class SavedCopy:
    """A live view hides the copy. Without one, the copy hides what is left of the widget."""

    def __init__(self, html: Callable[[], str], text: Callable[[], str]) -> None:
        self.name = uuid.uuid4().hex[:12]
        # The browser keeps a widget's edits by its cell, and offers them to the widgets of that cell's next run.
        self.cell, self.run = _request().get("metadata", {}).get("cellId", ""), _request().get("msg_id", "")
        self._html, self._text = html, text
        self._shown: dict[str, str] | None = None
        self._observer: Callable[[dict[str, str]], None] = lambda bundle: None

    def observe_with(self, observer: Callable[[dict[str, str]], None]) -> None:
        """A page that was reloaded ignores updates of an output, so the widget takes them there too."""
        self._observer = observer

    def display_with(self, model_id: str) -> None:
        self._shown = self._bundle()
        _show(self._shown, transient={"display_id": self.name})
        _show({_LIVE: {"version_major": 2, "version_minor": 0, "model_id": model_id}})

    def update(self) -> None:
        if self._shown and (bundle := self._bundle()) != self._shown:
            self._shown = bundle
            _show(bundle, transient={"display_id": self.name}, update=True)
            self._observer(bundle)

    def _bundle(self) -> dict[str, str]:
        return {"text/html": render("saved.html", name=self.name, html=self._html()), "text/plain": self._text()}


def _request() -> dict[str, Any]:
    """Give the message that the kernel is handling, which is empty outside Jupyter."""
    kernel = getattr(get_ipython(), "kernel", None)
    return dict(kernel.get_parent("shell")) if kernel else {}


def is_unattended() -> bool:
    """Whether the cell is run by a program such as nbconvert, which takes no input and asks for no steps."""
    return not _request().get("content", {}).get("allow_stdin", True)
