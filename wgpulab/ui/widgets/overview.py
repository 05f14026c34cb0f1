"""Many results that fill in as they run, with progress, cancel and resume. One of them opens in an Explorer below."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import ipywidgets

from ...core.errors import Error, InputError
from ...core.progress import Stepwise
from ..display.model_page import Listing
from .controls import Control
from .explorer import Explorer
from .saved_copy import SavedCopy, is_unattended
from .scripted import LOCK, Scripted


class Resumable(Stepwise, Protocol):
    def resume(self) -> None: ...


_SECONDS_BETWEEN_COPIES = 15
_Work = TypeVar("_Work", bound=Stepwise)


def work_for(first: Any, kind: type[_Work], plan: Callable[..., _Work], keywords: Mapping[str, Any]) -> _Work:
    """The work that a function's arguments describe, or its result if that comes first. A widget has its own bar."""
    given = {name: value for name, value in keywords.items() if name != "progress" and value is not None}
    if not isinstance(first, kind):
        return plan(first, **given)
    if given:
        raise InputError(f"This result has run already, so {', '.join(given)} cannot change it.", next(iter(given)))
    return first


class Overview(ipywidgets.VBox):  # type: ignore[misc]
    """A page's elements with `data-cell` call `_explorer_for`. Its controls and commands call `_change`."""

    children: Any
    _hint = ""
    _step_seconds = 0.4
    _commands: Mapping[str, str] = {}  # a button's label, by its message

    def __init__(self, work: Resumable) -> None:
        self._work, self._error, self._kept_at = work, "", time.monotonic()
        self._opened: dict[str, Any] | None = None
        self._openings = 0
        self._saved_copy = SavedCopy(self._static_html, self.__repr__)
        self._page = Scripted("overview", self._saved_copy)
        self._page.on_msg(self._on_message)
        super().__init__([self._page])
        self._publish(self._html())

    def _html(self) -> str:
        raise NotImplementedError

    def _explorer_for(self, cell: int) -> tuple[Explorer, str]:
        """Make the Explorer for a cell, and its heading."""
        raise NotImplementedError

    def _controls(self) -> Sequence[Control]:
        return ()

    def _change(self, name: str, value: str) -> None:
        raise NotImplementedError

    def _alternative(self) -> str:
        """The label of a button beside the open cell's heading. It calls `_change` with "alternative"."""
        return ""

    def _links(self, cell: int) -> Sequence[tuple[str, int]]:
        """Give the label and the cell of each button, above the open cell's Explorer, that opens another."""
        return ()

    def _finish(self) -> None:
        """Runs what is left, unless it was cancelled. An interrupt cancels it."""
        with LOCK:
            try:
                while self._work.is_running:
                    self._work.advance(self._step_seconds)
                    self._publish(self._html())
            except KeyboardInterrupt:
                self._work.cancel()
                self._publish(self._html())
                raise
            finally:
                self._saved_copy.update()

    def _on_message(self, _widget: Any, message: dict[str, Any], _buffers: Any) -> None:
        # The browser asks for each step, so the kernel is free between them, and can hear a cancel.
        name, value = message["name"], message.get("value")
        with LOCK:
            self._error = self._error if name in ("keep", "step") else ""
            try:
                match name:
                    case "step" if self._work.is_running:
                        self._work.advance(self._step_seconds)
                    case "cancel":
                        self._work.cancel()
                    case "resume":
                        self._work.resume()
                    case "open":
                        self._open(int(value or 0))
                    case "keep" | "step":
                        self._keep()
                    case _:
                        self._change(name, str(value))
            except Error as error:
                self._error = str(error)
            except KeyboardInterrupt:
                self._work.cancel()
            finally:
                self._publish(
                    self._page._state.html if name in ("open", "keep") else self._html(), message.get("stamp")
                )

    def _keep(self) -> None:
        """Update the saved copy, but only now and then while the work runs, since the page draws that copy too."""
        if not self._work.is_running or time.monotonic() > self._kept_at + _SECONDS_BETWEEN_COPIES:
            self._saved_copy.update()
            self._kept_at = time.monotonic()

    def _open(self, cell: int) -> None:
        (explorer, name), previous = self._explorer_for(cell), self.children[1:]
        explorer.open_below(name, self._saved_copy, lambda: self._close(explorer))
        self.children = [self._page, explorer, *previous]
        # An Explorer that holds an edit stays, under its own heading, until the user closes it.
        for each in previous:
            if not each.has_edits:
                self._close(each)
        self._openings += 1
        self._opened = {"cell": cell, "count": self._openings, "alternative": self._alternative()}
        self._opened["links"] = list(self._links(cell))

    def _close(self, explorer: Explorer) -> None:
        if explorer is self.children[1]:
            self._opened = None
            self._publish(self._page._state.html)
        self.children = [each for each in self.children if each is not explorer]
        explorer.close()
        self._saved_copy.update()

    def _publish(self, html: str, stamp: list[float] | None = None) -> None:
        (done, total), running = self._work.progress, self._work.is_running
        panel = {
            "done": done,
            "total": total,
            "running": running,
            "status": f"{done:,} of {total:,}{'' if running or done == total else ', cancelled'}. {self._hint}",
            "error": self._error,
            "controls": [control.to_json() for control in self._controls()],
            "commands": dict(self._commands),
            "opened": self._opened,
        }
        self._page.publish(html, panel, stamp)

    def _static_html(self) -> str:
        return "".join([self._work._repr_html_(), *(each.static_html() for each in self.children[1:])])

    def _ipython_display_(self) -> None:
        if is_unattended():
            self._finish()
        self._saved_copy.display_with(self.model_id)

    def __repr__(self) -> str:
        return f"{type(self).__name__}\n{self._work!r}"


class ListingOverview(Overview):
    """Its results are the rows of a table that can be sorted, searched and paged."""

    _listing = Listing()
    _searched = ""  # This says what a search looks in.

    def _controls(self) -> list[Control]:
        return [Control("find", self._listing.query, placeholder=self._searched)]

    def _change(self, name: str, value: str) -> None:
        self._listing = self._listing.changed(name, value)
