"""The Explorer widget."""

import itertools
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ....check.arguments import make_case
from ....check.case import Case
from ....check.checking import check_case, diagnosed, examined, judged
from ....check.results.report import Report
from ....check.roles import Subject
from ....check.user.kernel import Kernel
from ....core.errors import CompileError, Error, InputError
from ....debug.shrink import shrink
from ....formats.saving import save
from ....ops.spec.variants import PLAIN
from ....runtime import adapters
from ....runtime.executor import Adapter
from ...display.rendering import render
from ..saved_copy import SavedCopy
from ..scripted import LOCK, Scripted
from . import keeping, marks, pasting
from .debugging import ACTIONS, Debugging
from .editor import Editor
from .form import DEFAULT, PASTED, SHRUNK_INPUT, Form
from .form_rows import rows_of
from .sides import Side, library_sides
from .viewer import Viewer

# Naive Hardmax is wrong here on every driver, and in a second way on those that flush subnormals.
_OPENING = "Hardmax shape=8x5 pattern=specials"
# The page sends these by itself, so they leave an answer to the user on show.
_UNASKED = ("keep", "drafts")
_SELECTING = ("select", "block", "move", "next", "worst", "go_to")
_MOST_ELEMENTS_AT_ONCE = 2**12  # A larger failure shows its values while its cause is looked for.


class Explorer(Scripted):
    """A widget in which you pick an op, a shape and an input pattern, and see the GPU's result beside the CPU's.

    You can edit the shader beside the result, and click a wrong element to step through the thread that wrote it. It
    works in JupyterLab, Notebook 7 and Voila.

    Parameters:
        op: What to open on: anything that `wl.check` takes first, or any Report, one from `wl.diff` included. By
            default it opens on an example.
        *inputs: Your own inputs, as in `wl.check`.
        adapter: Where to run, as in `wl.check`.
        debug: Whether to open the debugger at once: on a failing hazard, or else where the first wrong element is
            written.
        edits: Your own text for the library's shaders, as WGSL or as a Kernel, by the names that the editor shows.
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
        debug: bool = False,
        edits: Mapping[str, Kernel | str] | None = None,
        **keywords: Any,
    ) -> None:
        self._form: Form | None = None
        self._editor: Editor | None = None
        self._viewer: Viewer | None = None
        self._debugging = Debugging()
        self._wants_heat = False
        self._heat: marks.Heat | None = None
        self._drafts: list[tuple[int, str]] = []
        # Why the form's case has no result. It stays until a run succeeds.
        self._run_error: tuple[Error, str] | None = None
        # The answer to the last command.
        self._remark, self._complaint = "", ""
        self._html, self._launch_cell, self._restorations = "", "", 0
        self._refusals: dict[str, str | None] = {}
        self._switch: list[Side] = []
        self._heading = ""
        self._on_close: Callable[[], None] = lambda: None
        self._open(op, inputs, adapter, edits, keywords)
        self._opening = self._form
        self._opens_editor = bool(self._form and self._form.customs) or self._viewer is None
        # Until the user picks a variant, the editor starts from plain wherever that can run.
        self._has_picked = self._form is None or self._form.variant != DEFAULT
        self._follows_plain = False
        self.saved_copy = SavedCopy(self.static_html, self.__repr__)
        super().__init__("explorer", self.saved_copy)
        if debug:
            self._on_message(self, {"name": "debug", "is_action": True}, [])
        self._publish()
        self.on_msg(self._on_message)

    def _open(self, op: Any, inputs: Any, adapter: Any, edits: Mapping[str, Any] | None, keywords: Any) -> None:
        if isinstance(op, Report) and (op.case is None or not (inputs or keywords or adapter or edits)):
            report = op
        else:
            source = op.case if isinstance(op, Report) else op
            case = make_case(source or _OPENING, inputs, keywords).detached()
            case = keeping.with_edits(case, adapters.choose(adapter), edits) if edits else case
            try:
                report = check_case(case, adapter)
            except Error as error:
                # A fault of the user's shader opens in the editor, as a sweep's cell does whatever its error.
                if not isinstance(op, Case) and (isinstance(error, InputError) or not case.subject.is_users_code):
                    raise
                self._form, self._run_error = Form.of(case, adapters.choose(adapter).name), (error, "editor")
                with suppress(Error):
                    self._edit(case, adapters.choose(adapter))
                return
        if report.case and report.launch:
            self._form = Form.of(report.case, report.launch.adapter.name)
            self._edit(report.case, report.launch.adapter)
        self._show(Viewer(report))

    @property
    def report(self) -> Report:
        """The Report on show. If the case has never run, reading this raises the error."""
        if self._viewer is None:
            assert self._run_error
            raise self._run_error[0]
        return self._viewer.report

    @property
    def has_edits(self) -> bool:
        return bool(self._drafts) or (self._form is not None and self._form.has_edits)

    def open_below(self, heading: str, saved_copy: SavedCopy, on_close: Callable[[], None]) -> None:
        """Become a part of another widget, whose saved copy then holds this one's."""
        self._heading, self.saved_copy, self._on_close = heading, saved_copy, on_close
        self._publish()

    def _on_message(self, _widget: Any, message: dict[str, Any], _buffers: Any) -> None:
        name, value, is_action = message["name"], message.get("value"), message.get("is_action", False)
        with LOCK:
            if is_action and name == "close":
                return self._on_close()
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
                self._catch_up()
            case "close_debugger":
                self._debugging = Debugging()
            case _ if name in ACTIONS:
                self._debug(name, value)
            case "heat":
                self._wants_heat, self._heat = not self._wants_heat, None
                self._profile()
            case "open_editor":
                # A failure of the default is what the user has come to look at.
                if not (self._has_picked or self._run_error or self._drafts) and self.report.ok:
                    self._follows_plain = True
                    if self._refusals.get(PLAIN, "it has none") is None:
                        self._run("variant", lambda form: form)
            case "drafts":
                self._drafts = [(position, text) for position, text in value]
            case "edit":
                assert self._editor
                for position, text in value:
                    self._editor = self._editor.with_text(position, text)
                editor, self._drafts = self._editor, []
                self._run("editor", lambda form: form.with_custom(editor.custom, editor.variant))
            case "restore":
                assert self._form
                restored = keeping.with_work(self._form, value["work"])
                self._has_picked, self._follows_plain = True, False
                self._run("editor", lambda _: restored)
                self._drafts = [(position, text) for position, text in value["drafts"]]
                self._restorations += 1
            case "save":
                self._remark = f"Saved as {save(self._current_report(), self._new_path(str(value)))}."
            case "shrink":
                small = shrink(self._current_report())
                case = small.case
                assert case
                self._run("pattern", lambda form: form.with_shrunk(case))
                self._remark = " ".join(note for note in small.notes if note not in self.report.notes)
            case _ if viewer := self._viewer:
                before = viewer.selection
                self._remark, self._html = viewer.act(name, value), viewer.html()
                if name in _SELECTING and viewer.selection is not before:
                    self._debugging.follow(viewer, may_open=name != "move")

    def _catch_up(self) -> None:
        self.saved_copy.update()
        if self._viewer and not self._run_error:
            if self._debugging.due:
                self._debug("step", self._debugging.due)
            if self._viewer.simulate():
                self._html = self._viewer.html()
            self._profile()

    def _debug(self, name: str, value: Any) -> None:
        self._current_report()
        assert self._viewer
        before = self._viewer.selection
        self._debugging.act(name, value, self._viewer, self._editor)
        if self._viewer.selection is not before:
            self._html = self._viewer.html()

    def _profile(self) -> None:
        if self._wants_heat and self._heat is None:
            self._wants_heat = False  # It stays off if the simulator cannot give it.
            self._heat, self._wants_heat = marks.heat_of(self._current_report()), True

    def _edit(self, case: Case, adapter: Adapter) -> None:
        self._editor = Editor.of(case, adapter)
        self._launch_cell = keeping.launch_cell(case, adapter, self._editor) if self._editor.passes else ""

    def _run(self, control: str, change: Callable[[Form], Form]) -> None:
        assert self._form
        self._debugging.pause()
        self._heat = None
        try:
            self._form = change(self._form)
            if self._follows_plain:
                self._form = self._form.on_plain_if_it_runs()
            case, adapter = self._form.case(), adapters.choose(self._form.adapter)
            self._form = self._form.after(case)
            self._edit(case, adapter)
            report = judged(case, adapter)
            if report.examination is None or (not report.ok and sum(report.counts.values()) > _MOST_ELEMENTS_AT_ONCE):
                self._state.html = Viewer(report, self._viewer, is_early=True).html()
            self._show(viewer := Viewer(diagnosed(examined(report)), self._viewer))
            self._run_error = None
            self._debugging.resume(viewer)
        except Error as error:
            self._run_error = error, "editor" if isinstance(error, CompileError) else control
        except BaseException as error:
            self._run_error = Error(f"The run stopped with {error!r}."), control
            raise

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
        self._refusals, self._switch = {}, []
        if (case := report.case) and report.adapter and case.subject.peers(case.declaration):
            self._refusals = case.declaration.refusals(case.node, report.adapter.capabilities)
            self._switch = library_sides(case, report, self._refusals)
        self._viewer, self._html = viewer, html

    def _own_sides(self) -> list[Side]:
        """List the user's kernels and edits, so that a look at the library's is one click from them."""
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
        place = error.field if error.field in controls and (source != "editor" or not self._viewer) else source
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
                "name": keeping.edit_name(each),
                "variable": keeping.variable_for(each),
                "text": each.edited,
                "original": each.original if each.is_changed else None,
                "heat": marks.of_heat(self._heat or {}, editor, at),
                "unreached": [] if error else marks.unreached(self.report, editor, at),
                "marks": marks.of_compile_error(editor, at, error)
                if error
                else marks.of_hazards(self.report, editor, at),
            }
            for at, each in enumerate(editor.passes)
        ]

    def _marked_drafts(self) -> list[dict[str, Any]]:
        passes = self._editor.passes if self._editor else ()
        launch = self._viewer and self._viewer.report.launch
        is_for_browsers = not launch or all(each.target != "wgpu" for each in launch.passes)
        return [
            {"position": at, "text": text, "marks": marks.of_draft(text, passes[at].original, is_for_browsers)}
            for at, text in self._drafts
            if at < len(passes)
        ]

    @property
    def _full_heading(self) -> str:
        """The heading names the case that was opened, so it has to say when another is on show."""
        form, first = self._form, self._opening
        if not (self._heading and form and first):
            return self._heading
        if form.pattern == SHRUNK_INPUT:
            return f"Shrunk from {self._heading}"
        return self._heading if form.names_the_case_of(first) else f"Changed from {self._heading}"

    def _publish(self, stamp: list[float] | None = None) -> None:
        form, stepper, is_stale = self._form, self._debugging.stepper, self._run_error is not None
        rows = rows_of(form, {} if is_stale else self._refusals) if form else []
        case = self.report.case if form and form.pattern == PASTED and not is_stale else None
        panel = {
            "heading": self._full_heading,
            "rows": [[control.to_json() for control in row] for row in rows],
            "reading": pasting.how_it_was_read(form.inputs, case.inputs) if form and case else "",
            "error": self._error({control.name for row in rows for control in row}),
            "is_stale": is_stale,
            "remark": self._remark,
            "switch": [asdict(side) for side in self._switch + self._own_sides()],
            "can_shrink": not is_stale and not self.report.ok,
            "shaders": self._shaders(),
            "drafts": self._marked_drafts(),
            "debugger": stepper.to_json(self._editor) if stepper and self._editor else None,
            "is_debugger_due": bool(self._debugging.due) and not is_stale,
            "shows_heat": self._wants_heat,
            "opens_editor": self._opens_editor,
            "starts_from_plain": self._follows_plain and form is not None and form.variant == PLAIN,
            "keeping": form
            and {
                "cell": self.saved_copy.cell,
                "run": self.saved_copy.run,
                "work": keeping.work_of(form),
                "texts": form.typed_texts(),
                "launch": self._launch_cell,
                "restorations": self._restorations,
            },
        }
        self.publish(self._html, panel, stamp)

    def static_html(self) -> str:
        """The result, and whatever the user has typed that no cell holds."""
        own = self._form.typed_texts() if self._form else []
        own += [("Your edit, not run yet", text) for _, text in self._drafts]
        return render(
            "saved_explorer.html",
            heading=self._full_heading,
            result=self._viewer.static_html if self._viewer else "",
            error=self._run_error and self._run_error[0],
            own=own,
        )

    def _ipython_display_(self) -> None:
        self.saved_copy.display_with(self.model_id)

    def __repr__(self) -> str:
        return f"Explorer\n{self.report!r}" if self._viewer else f"Explorer\n{self._run_error and self._run_error[0]}"
