"""Many results that fill in as they run, with progress and cancel. One of them opens in an Explorer below."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import ipywidgets

from ...core.errors import Error, InputError
from ...core.progress import Stepwise
from .assets import script
from .explorer import Explorer
from .scripted import Scripted

_Work = TypeVar("_Work", bound=Stepwise)


def work_for(first: Any, kind: type[_Work], plan: Callable[..., _Work], keywords: Mapping[str, Any]) -> _Work:
    """The work that a function's arguments describe, or its result if that comes first. A widget has its own bar."""
    given = {name: value for name, value in keywords.items() if name != "progress" and value is not None}
    if not isinstance(first, kind):
        return plan(first, **given)
    if given:
        raise InputError(f"This result has run already, so {', '.join(given)} cannot change it.", next(iter(given)))
    return first


class _Page(Scripted):
    _esm = script("dom", "scripted", "overview")

    def show(self, html: str | None, panel: dict[str, Any]) -> None:
        """None keeps the results on show."""
        with self._state.hold_sync():
            self._state.html, self._state.panel = html or self._state.html, panel


class Overview(ipywidgets.VBox):  # type: ignore[misc]
    """A page's elements with `data-cell` call `_explorer_for`, and those with `data-sort` call `_sort`."""

    children: Any
    _hint = ""
    _step_seconds = 0.4

    def __init__(self, work: Stepwise, controls: Sequence[Any] = ()) -> None:
        self._work, self._page, self._turn = work, _Page(), 0
        self._page.on_msg(self._on_message)
        self._fixed = [self._page, *controls]
        super().__init__(self._fixed)
        self._publish(self._html(), "")

    def _html(self) -> str:
        raise NotImplementedError

    def _explorer_for(self, cell: int) -> Explorer:
        raise NotImplementedError

    def _sort(self, column: str) -> None:
        raise NotImplementedError

    def _on_message(self, _widget: Any, message: dict[str, Any], _buffers: Any) -> None:
        # The browser asks for each step, so the kernel is free between them, and can hear a cancel.
        remark = ""
        try:
            match message["name"]:
                case "step":
                    self._work.advance(self._step_seconds)
                case "cancel":
                    self._work.cancel()
                case "sort":
                    self._sort(message["value"])
                case _:
                    self._open(int(message["value"]))
        except Error as error:
            remark = str(error)
        except KeyboardInterrupt:
            self._work.cancel()
        finally:
            self._publish(None if message["name"] == "open" else self._html(), remark)

    def _open(self, cell: int) -> None:
        explorer, previous = self._explorer_for(cell), self.children[len(self._fixed) :]
        # An Explorer that holds an edit stays, so that the edit is not lost.
        kept = [each for each in previous if each.has_edits]
        self.children = [*self._fixed, explorer, *kept]
        for each in set(previous) - set(kept):
            each.close()

    def _publish(self, html: str | None, remark: str) -> None:
        self._turn += 1
        (done, total), running = self._work.progress, self._work.is_running
        status = remark or f"{done:,} of {total:,}{'' if running or done == total else ', cancelled'}. {self._hint}"
        self._page.show(html, {"done": done, "total": total, "running": running, "status": status, "turn": self._turn})

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        # Viewers without widgets, such as a repository's page, fall back on the results so far.
        return super()._repr_mimebundle_(**kwargs) | {"text/html": self._work._repr_html_()}

    def __repr__(self) -> str:
        return f"{type(self).__name__}\n{self._work!r}"
