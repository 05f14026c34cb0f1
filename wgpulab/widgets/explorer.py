"""The Explorer widget."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from .. import operators
from ..errors import Error
from ..gpu import adapters
from ..gpu.adapters import Adapter
from ..gpu.device import open_device
from ..operators.declarations import NAIVE
from ..workbench.case import Case, make_case
from ..workbench.check import check_case
from ..workbench.report import Report
from .form import DEFAULT, Form

# Naive Hardmax is wrong here on every driver, and in a second way on those that flush subnormals.
_OPENING = "Hardmax shape=8x5 pattern=specials"
# Up to this size, the other side of the default/naive switch is run too, to show its verdict.
_MOST_ELEMENTS_TO_PREVIEW = 2**17


class Explorer(anywidget.AnyWidget):
    """Pick an op, a shape and an input pattern, and see the GPU's result beside the CPU's.

    It takes the arguments of `wl.check`, to open on that case. `report` is the result on show.
    """

    _esm = Path(__file__).with_name("explorer.js")
    _css = Path(__file__).with_name("explorer.css")
    # All that the browser draws but the result, which only travels when it changes.
    _panel: Any = traitlets.Dict().tag(sync=True)
    _result: Any = traitlets.Unicode().tag(sync=True)

    def __init__(
        self, op: str | Case | None = None, /, *inputs: Any, adapter: str | int | Adapter | None = None, **keywords: Any
    ) -> None:
        case = make_case(_OPENING if op is None else op, inputs, keywords).with_own_copies()
        chosen = adapters.choose(adapter)
        report = check_case(case, chosen)
        super().__init__()
        self._form = Form.of(case, chosen.name)
        self._changes_handled = 0
        self._show(case, report)
        self._publish(None)
        self.on_msg(self._on_message)

    @property
    def report(self) -> Report:
        return self._report

    def _on_message(self, _widget: Any, change: dict[str, Any], _buffers: Any) -> None:
        self._changes_handled += 1
        error: Exception | None = None
        try:
            self._form = self._form.changed(str(change["name"]), str(change["value"]))
            case = self._form.case()
            self._show(case, check_case(case, self._form.adapter))
        except (Error, MemoryError) as caught:
            error = caught
        except BaseException as caught:
            # A widget's traceback only reaches the log console, so the form has to say it too.
            error = Error(f"The run stopped with {caught!r}.")
            raise
        finally:
            self._publish(error, str(change["name"]))

    def _show(self, case: Case, report: Report) -> None:
        capabilities = open_device(adapters.choose(self._form.adapter)).capabilities
        html = report._repr_html_()
        self._obstacles = operators.OPS[case.op].obstacles(case.node, capabilities)
        self._switch = [self._switch_side(case, report, variant) for variant in (DEFAULT, NAIVE)]
        self._report, self._result = report, html

    def _switch_side(self, case: Case, report: Report, variant: str) -> dict[str, Any]:
        side = {"variant": variant, "verdict": "", "hint": f"Show the {variant} kernel's result."}
        if variant == (case.variant or DEFAULT):
            return side | {"verdict": report.verdict}
        if max(x.size for x in (*case.inputs, report.cpu)) > _MOST_ELEMENTS_TO_PREVIEW:
            return side
        try:
            other = check_case(make_case(case, [], {"variant": variant}), report.adapter)
        except Error as error:
            return side | {"hint": str(error)}
        return side | {"verdict": other.verdict, "hint": other.summary}

    def _publish(self, error: Exception | None, changed: str = "op") -> None:
        rows = self._form.rows(self._obstacles if error is None else {})
        blamed = getattr(error, "field", None)
        self._panel = {
            "rows": [[asdict(control) for control in row] for row in rows],
            "error": error
            and {
                "control": blamed if any(control.name == blamed for row in rows for control in row) else changed,
                "message": str(error) or "The host ran out of memory.",
            },
            "switch": self._switch,
            "handled": self._changes_handled,
        }

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        # Viewers without widgets, such as a repository's page, fall back on the static report.
        bundle, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return {**bundle, "text/html": self._result}, metadata

    def __repr__(self) -> str:
        return f"Explorer\n{self._report!r}"
