"""A sweep's matrix, with progress and cancel. A cell opens in an Explorer below it."""

from typing import Any

import anywidget
import ipywidgets
import traitlets

from ..display.matrix import sweep_html
from ..errors import Error
from ..workbench.launch import Custom
from ..workbench.sweep import plan_sweep
from ..workbench.sweep_results import PENDING, Sweep
from .assets import script, style
from .explorer import Explorer

_STEP_SECONDS = 0.4


class _Matrix(anywidget.AnyWidget):
    _esm = script("dom", "matrix")
    _css = style()
    state: Any = traitlets.Dict().tag(sync=True)


class SweepExplorer(ipywidgets.VBox):  # type: ignore[misc]
    """Takes the arguments of `wl.sweep`, or a sweep that has run. `sweep` holds the results so far."""

    children: Any

    def __init__(self, op: str | Custom | Sweep, /, *, executor: Any = None, **keywords: Any) -> None:
        self.sweep = op if isinstance(op, Sweep) else plan_sweep(op, executor, keywords)
        self._matrix, self._turn = _Matrix(), 0
        self._matrix.on_msg(self._on_message)
        super().__init__([self._matrix])
        self._publish()

    def _on_message(self, _widget: Any, message: dict[str, Any], _buffers: Any) -> None:
        # The browser asks for each step, so the kernel is free between them, and can hear a cancel.
        remark = ""
        try:
            if message["name"] == "step":
                self.sweep.advance(_STEP_SECONDS)
            elif message["name"] == "cancel":
                self.sweep.cancel()
            else:
                self._open(int(message["value"]))
        except Error as error:
            remark = str(error)
        except KeyboardInterrupt:
            self.sweep.cancel()
        finally:
            self._publish(remark)

    def _open(self, position: int) -> None:
        wanted = self.sweep.cells[position].adapter or None
        explorer, previous = Explorer(self.sweep.case_of(position), adapter=wanted), self.children[1:]
        # An Explorer that holds an edit stays, so that the edit is not lost.
        kept = [each for each in previous if each.has_edits]
        self.children = [self._matrix, explorer, *kept]
        for each in set(previous) - set(kept):
            each.close()

    def _publish(self, remark: str = "") -> None:
        self._turn += 1
        total = len(self.sweep.cells)
        self._matrix.state = {
            "html": sweep_html(self.sweep, clickable=True),
            "done": total - self.sweep.counts.get(PENDING, 0),
            "total": total,
            "running": self.sweep.is_running,
            "remark": remark,
            "turn": self._turn,
        }

    def __repr__(self) -> str:
        return f"SweepExplorer\n{self.sweep!r}"
