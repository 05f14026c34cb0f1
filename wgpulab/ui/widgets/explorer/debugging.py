"""When the Explorer's debugger opens, where it goes, and how it follows the selection and outlasts a run."""

from typing import Any

from .editor import Editor
from .stepper import Stepper
from .viewer import Viewer

ACTIONS = ("step", "debug", "fault", "nan", "access", "quote", "line")
_START = ("step", 0)


class Debugging:
    def __init__(self) -> None:
        self.stepper: Stepper | None = None
        # The next move waits for the user to pause, since it may take a whole simulation.
        self.due: tuple[Any, ...] | None = None

    def act(self, name: str, value: Any, viewer: Viewer, editor: Editor | None) -> None:
        move = value if name == "step" else (name, *(value or ()))
        if name == "line" and editor:
            move = "line", *editor.pass_at(*value)
        elif name in ("debug", "fault"):
            move = (name == "debug" and _to_selection(viewer)) or _to_fault(viewer)
        stepper, self.stepper, self.due = self.stepper or Stepper(viewer.inspection.trace), None, None
        stepper.act(*move)
        self.stepper = stepper

    def follow(self, viewer: Viewer, may_open: bool) -> None:
        """An open debugger goes to any selected element, and a closed one opens for one that fails."""
        fails = viewer.selection and viewer.selection.verdict not in ("exact", "close")
        if viewer.inspection.is_traceable and (self.stepper or self.due or (may_open and fails)):
            self.due = _to_selection(viewer)

    def pause(self) -> None:
        self.due = ("place", *self.stepper.place) if self.stepper else self.due
        self.stepper = None

    def resume(self, viewer: Viewer) -> None:
        """Go back to the selection in a new result, or else to the same place."""
        if self.due and viewer.inspection.is_traceable:
            self.due = _to_selection(viewer) or (self.due if self.due[0] == "place" else _START)
        else:
            self.due = None


def _to_selection(viewer: Viewer) -> tuple[Any, ...] | None:
    chosen = viewer.selection
    return ("element", chosen.output, viewer.inspection.offset_of(chosen.index)) if chosen else None


def _to_fault(viewer: Viewer) -> tuple[Any, ...]:
    for number, hazard in enumerate(viewer.report.hazards):
        if hazard.fails:
            return "access", number, len(hazard.accesses) - 1
    if not viewer.report.has_right_values:
        viewer.act("first", None)
    return _to_selection(viewer) or _START
