"""The Explorer widget."""

import itertools
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ....check.arguments import make_case
from ....check.case import Case
from ....check.checking import check_case
from ....check.library.subject import Library
from ....check.results.report import Report
from ....check.roles import Subject
from ....core.errors import CompileError, Error
from ....debug.shrink import shrink
from ....formats.saving import save
from ....ops.spec.variants import NAIVE
from ....runtime import adapters
from ....runtime.executor import Adapter
from ..assets import script
from ..scripted import Scripted
from .editor import Editor
from .form import DEFAULT, Form
from .form_rows import rows_of
from .viewer import Viewer

# Naive Hardmax is wrong here on every driver, and in a second way on those that flush subnormals.
_OPENING = "Hardmax shape=8x5 pattern=specials"
# Up to this size, the other side of the default/naive switch is run too, to show its verdict.
_MOST_ELEMENTS_TO_PREVIEW = 2**14


class Explorer(Scripted):
    """Pick an op, a shape and an input pattern, and see the GPU's result beside the CPU's.

    It opens on a Report, or on the case that `wl.check` would take its arguments for. `report` is the result on show.
    """

    _esm = script("dom", "scripted", "form", "viewer", "editor", "explorer")

    def __init__(
        self,
        op: str | Case | Subject | Report | None = None,
        /,
        *inputs: Any,
        adapter: str | int | Adapter | None = None,
        **keywords: Any,
    ) -> None:
        if isinstance(op, Report) and (op.case is None or not (inputs or keywords or adapter)):
            report = op
        else:
            source = _OPENING if op is None else op.case if isinstance(op, Report) else op
            report = check_case(make_case(source or _OPENING, inputs, keywords).detached(), adapter)
        super().__init__()
        self._messages_handled = 0
        self._form: Form | None = None
        self._editor: Editor | None = None
        self._refusals: dict[str, str | None] = {}
        self._switch: list[dict[str, str]] = []
        if (case := report.case) and (launch := report.launch):
            self._form, self._editor = Form.of(case, launch.adapter.name), Editor.of(case, launch.adapter)
        self._show(report)
        self._publish()
        self.on_msg(self._on_message)

    @property
    def report(self) -> Report:
        return self._report

    @property
    def has_edits(self) -> bool:
        return self._form is not None and self._form.has_edits

    def _on_message(self, _widget: Any, message: dict[str, Any], _buffers: Any) -> None:
        self._messages_handled += 1
        remark, error = "", None
        with self._state.hold_sync():  # one update, so one repaint
            try:
                remark = self._handle(message["name"], message.get("value"), message.get("is_action", False))
            except Error as caught:
                error = caught
            except BaseException as caught:
                # A widget's traceback only reaches the log console, so the form has to say it too.
                error = Error(f"The run stopped with {caught!r}.")
                raise
            finally:
                self._publish(remark, error, message["name"])

    def _handle(self, name: str, value: Any, is_action: bool) -> str:
        if is_action and name not in ("edit", "shrink", "save"):
            remark = self._viewer.act(name, value)
            self._state.html = self._viewer.html()
            return remark
        assert self._form and self._editor
        if not is_action:
            self._form = self._form.changed(name, str(value))
        elif name == "save":
            return self._save(str(value))
        elif name == "shrink":
            small = shrink(self._report)
            assert small.case
            self._form = self._form.with_shrunk(small.case)
        else:
            self._editor = self._editor.with_text(*value)
            self._form = self._form.with_custom(self._editor.custom, self._editor.variant)
        case, adapter = self._form.case(), adapters.choose(self._form.adapter)
        self._editor = Editor.of(case, adapter)
        self._show(check_case(case, adapter))
        return ""

    def _save(self, ending: str) -> str:
        stem = f"{self._form.op.lower() if self._form else 'diff'}_{self._report.verdict}"
        paths = (Path(f"{stem}_{number}{ending}") for number in itertools.count(1))
        return f"Saved as {save(self._report, next(path for path in paths if not path.exists()))}."

    def _show(self, report: Report) -> None:
        viewer = Viewer(report)
        html = viewer.html()
        self._refusals, self._switch = {}, []
        if (case := report.case) and report.adapter and case.subject.peers(case.declaration):
            self._refusals = case.declaration.refusals(case.node, report.adapter.capabilities)
            self._switch = [_switch_side(case, report, variant) for variant in (DEFAULT, NAIVE)]
        self._report, self._viewer, self._state.html = report, viewer, html

    def _publish(self, remark: str = "", error: Error | None = None, source: str = "") -> None:
        rows = rows_of(self._form, {} if error else self._refusals) if self._form else []
        names = {control.name for row in rows for control in row}
        place = error and (error.field if error.field in names else source)
        if isinstance(error, CompileError) or source == "edit":
            place = "editor"
        self._state.panel = {
            "rows": [[asdict(control) for control in row] for row in rows],
            "error": error and {"control": place, "message": str(error), "line": getattr(error, "line", None)},
            "remark": remark,
            "switch": self._switch,
            "can_shrink": not self._report.ok,
            "shaders": [
                {"name": each.template, "text": each.edited, "is_edited": each.edited != each.original}
                for each in (self._editor.passes if self._editor else ())
            ],
            "handled": self._messages_handled,
        }

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        # Viewers without widgets, such as a repository's page, fall back on the static report.
        bundle, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return {**bundle, "text/html": self._report._repr_html_()}, metadata

    def __repr__(self) -> str:
        return f"Explorer\n{self._report!r}"


def _switch_side(case: Case, report: Report, variant: str) -> dict[str, str]:
    side = {"variant": variant, "verdict": "", "hint": f"Show the {variant} kernel's result."}
    if variant == (case.subject.text or DEFAULT):
        return side | {"verdict": report.verdict}
    if max(x.size for x in (*case.inputs, *(each.want for each in report.comparisons))) > _MOST_ELEMENTS_TO_PREVIEW:
        return side
    try:
        other = check_case(replace(case, subject=Library(variant)), report.adapter)
    except Error as error:
        return side | {"hint": str(error)}
    return side | {"verdict": other.verdict, "hint": other.summary}
