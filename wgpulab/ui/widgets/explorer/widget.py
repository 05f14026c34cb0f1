"""The Explorer widget."""

import itertools
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ....check.arguments import make_case
from ....check.case import Case
from ....check.checking import check_case, diagnosed, examined, judged
from ....check.results.report import Report
from ....check.roles import Subject
from ....core.errors import CompileError, Error, InputError
from ....debug.shrink import shrink
from ....formats.saving import save
from ....ops.spec.variants import PLAIN
from ....runtime import adapters
from ....runtime.executor import Adapter
from ...display.rendering import render
from ..saved_copy import SavedCopy
from ..scripted import LOCK, Scripted
from . import marks
from .editor import Editor
from .form import DEFAULT, Form
from .form_rows import rows_of
from .sides import Side, library_sides
from .viewer import Viewer

# Naive Hardmax is wrong here on every driver, and in a second way on those that flush subnormals.
_OPENING = "Hardmax shape=8x5 pattern=specials"
# The page sends these by itself, so they leave an answer to the user on show.
_UNASKED = ("keep", "draft")


class Explorer(Scripted):
    """A widget in which you pick an op, a shape and an input pattern, and see the GPU's result beside the CPU's.

    You can click an element for its bits and the thread that wrote it, and edit the shader beside the result. It works
    in JupyterLab, Notebook 7 and Voila.

    Parameters:
        op: What to open on: anything that `wl.check` takes first, or any Report, one from `wl.diff` included. By
            default it opens on an example.
        *inputs: Your own inputs, as in `wl.check`.
        adapter: Where to run, as in `wl.check`.
        **keywords: The other arguments of `wl.check`.

    Examples:
        >>> wl.Explorer("Hardmax", pattern="ties").report.verdict
        'exact'
    """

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
        self.saved_copy = SavedCopy(self.static_html, self.__repr__)
        super().__init__("explorer", self.saved_copy)
        self._form: Form | None = None
        self._editor: Editor | None = None
        self._draft: dict[str, Any] | None = None
        # Why the form's case has no result. It stays until a run succeeds.
        self._run_error: tuple[Error, str] | None = None
        # The answer to the last command.
        self._remark, self._complaint = "", ""
        if (case := report.case) and (launch := report.launch):
            self._form, self._editor = Form.of(case, launch.adapter.name), Editor.of(case, launch.adapter)
        self._opens_editor = bool(report.case and report.case.subject.is_users_code)
        # Until the user picks a variant, the editor starts from plain wherever that can run.
        self._has_picked = self._form is None or self._form.variant != DEFAULT
        self._follows_plain = False
        self._show(Viewer(report))
        self._publish()
        self.on_msg(self._on_message)

    @property
    def report(self) -> Report:
        """The Report on show."""
        return self._viewer.report

    @property
    def has_edits(self) -> bool:
        return self._draft is not None or (self._form is not None and self._form.has_edits)

    def _on_message(self, _widget: Any, message: dict[str, Any], _buffers: Any) -> None:
        name, value, is_action = message["name"], message.get("value"), message.get("is_action", False)
        with LOCK:
            if not (is_action and name in _UNASKED):
                self._remark = self._complaint = ""
            try:
                if is_action:
                    self._act(name, value)
                else:
                    if name == "variant":
                        self._has_picked, self._follows_plain = True, False
                    self._run(name, lambda form: form.changed(name, str(value)))
            except Error as error:
                self._complaint = str(error)
            except BaseException as error:
                # A widget's traceback only reaches the log console, so the page has to say it too.
                self._complaint = f"That stopped with {error!r}."
                raise
            finally:
                self._publish(message.get("stamp"))

    def _act(self, name: str, value: Any) -> None:
        match name:
            case "keep":
                self.saved_copy.update()
                if self._viewer.simulate():
                    self._html = self._viewer.html()
            case "line":
                if self._editor and not self._run_error:
                    self._viewer.look_at(*self._editor.pass_at(*value))
                    self._html = self._viewer.html()
            case "open_editor":
                # A failure of the default is what the user has come to look at.
                if not (self._has_picked or self._run_error or self._draft) and self.report.ok:
                    self._follows_plain = True
                    if self._refusals.get(PLAIN, "it has none") is None:
                        self._run("variant", lambda form: form)
            case "draft":
                self._note_draft(*value)
            case "edit":
                assert self._editor
                self._editor = editor = self._editor.with_text(*value)
                self._draft = None
                self._run("editor", lambda form: form.with_custom(editor.custom, editor.variant))
            case "save":
                self._remark = f"Saved as {save(self._current_report(), self._new_path(str(value)))}."
            case "shrink":
                small = shrink(self._current_report())
                case = small.case
                assert case
                self._run("pattern", lambda form: form.with_shrunk(case))
                self._remark = " ".join(note for note in small.notes if note not in self.report.notes)
            case _:
                self._remark = self._viewer.act(name, value)
                self._html = self._viewer.html()

    def _run(self, control: str, change: Callable[[Form], Form]) -> None:
        assert self._form
        try:
            self._form = change(self._form)
            if self._follows_plain:
                self._form = self._form.on_plain_if_it_runs()
            case, adapter = self._form.case(), adapters.choose(self._form.adapter)
            self._editor = Editor.of(case, adapter)
            if (report := judged(case, adapter)).examination is None:  # The values show while hazards are looked for.
                self._state.html = Viewer(report, self._viewer).html()
            self._show(Viewer(diagnosed(examined(report)), self._viewer))
            self._run_error = None
        except Error as error:
            self._run_error = error, "editor" if isinstance(error, CompileError) else control
        except BaseException as error:
            self._run_error = Error(f"The run stopped with {error!r}."), control
            raise

    def _note_draft(self, position: int, text: str) -> None:
        assert self._editor
        edit = self._editor.passes[position]
        is_new = text != edit.edited
        self._draft = (
            {"position": position, "text": text, "marks": marks.of_draft(text, edit.original)} if is_new else None
        )

    def _current_report(self) -> Report:
        if self._run_error:
            raise InputError("The result on show is out of date. Fix the error first.")
        return self.report

    def _new_path(self, ending: str) -> Path:
        stem = f"{self._form.op.lower().replace('.', '_') if self._form else 'diff'}_{self.report.verdict}"
        paths = (Path(f"{stem}_{number}{ending}") for number in itertools.count(1))
        return next(path for path in paths if not path.exists())

    def _show(self, viewer: Viewer) -> None:
        report, html = viewer.report, viewer.html()
        self._refusals: dict[str, str | None] = {}
        self._switch: list[Side] = []
        if (case := report.case) and report.adapter and case.subject.peers(case.declaration):
            self._refusals = case.declaration.refusals(case.node, report.adapter.capabilities)
            self._switch = library_sides(case, report, self._refusals)
        self._viewer, self._html = viewer, html

    def _own_sides(self) -> list[Side]:
        """The user's kernels and edits, so that a look at the library's is one click from them."""
        form = self._form
        if form is None or not self._switch:
            return []
        sides = [
            Side(name, "yours", "Your own WGSL.", result="click to run") for op, name in form.customs if op == form.op
        ]
        return [side.showing(self.report) if side.variant == form.variant else side for side in sides]

    def _error(self, controls: set[str]) -> dict[str, Any] | None:
        if self._run_error is None:
            return {"control": "", "message": self._complaint, "line": None} if self._complaint else None
        error, source = self._run_error
        self._remark = self._remark or self._complaint
        place = error.field if error.field in controls and source != "editor" else source
        line = error.line if isinstance(error, CompileError) else None
        if isinstance(error, CompileError) and error.file and self._editor and self._editor.is_included(error.file):
            line = self._editor.line_including(0, error.file)
        return {"control": place, "message": str(error), "line": line}

    def _shaders(self) -> list[dict[str, Any]]:
        if (editor := self._editor) is None:
            return []
        error = self._run_error and self._run_error[0]
        return [
            {
                "name": each.template,
                "text": each.edited,
                "is_edited": each.is_changed,
                "marks": marks.of_compile_error(editor, at, error)
                if error
                else marks.of_hazards(self.report, editor, at),
            }
            for at, each in enumerate(editor.passes)
        ]

    def _publish(self, stamp: list[float] | None = None) -> None:
        is_stale = self._run_error is not None
        lit = None if is_stale else self._viewer.spotlight
        rows = rows_of(self._form, {} if is_stale else self._refusals) if self._form else []
        panel = {
            "rows": [[control.to_json() for control in row] for row in rows],
            "error": self._error({control.name for row in rows for control in row}),
            "is_stale": is_stale,
            "remark": self._remark,
            "switch": [asdict(side) for side in self._switch + self._own_sides()],
            "can_shrink": not is_stale and not self.report.ok,
            "shaders": self._shaders(),
            "draft": self._draft,
            "spotlight": self._editor.place_of(*lit) if self._editor and lit else None,
            "opens_editor": self._opens_editor,
            "starts_from_plain": self._follows_plain and self._form is not None and self._form.variant == PLAIN,
        }
        self.publish(self._html, panel, stamp)

    def static_html(self) -> str:
        """The result, and whatever the user has typed that no cell holds."""
        own = self._form.typed_texts() if self._form else []
        own += [("Your edit, not run yet", self._draft["text"])] if self._draft else []
        error = self._run_error and self._run_error[0]
        return render("saved_explorer.html", result=self._viewer.static_html, error=error, own=own)

    def _ipython_display_(self) -> None:
        self.saved_copy.display_with(self.model_id)

    def __repr__(self) -> str:
        return f"Explorer\n{self.report!r}"
