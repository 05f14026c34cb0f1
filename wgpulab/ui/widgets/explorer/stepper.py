"""The debugger in the Explorer: what each of its controls does, and what stepper.ts draws."""

from dataclasses import asdict
from typing import Any

import numpy as np

from ....core.errors import Error, InputError, brief
from ....debug.debugger import Debugger
from ....debug.tracing.annotations import number_text
from ....debug.tracing.trace import Trace
from ....runtime.simulated import SimulatedAdapter
from ....simulator.lines import users_line
from ...display import cells
from ...display.memory_picture import BARRIERS_SHOWN, memory_html
from .editor import Editor

_ACTIVE = "rgba(60,130,230,0.45)"


class Stepper:
    def __init__(self, trace: Trace) -> None:
        self.debugger, self._passes = Debugger(trace), trace.passes
        self._error = ""
        self._memory: tuple[object, str] = None, ""

    def act(self, name: str, *values: Any) -> None:
        """A move that fails leaves the debugger where it was, and says why. If nothing can be simulated, it raises."""
        self._error = ""
        try:
            self._move(name, *values)
            self.debugger.annotations()  # Another thread's values may have to be recorded on the GPU, which can fail.
        except Error as error:
            self._error = str(error)
            self.debugger.shows_gpu &= isinstance(error, InputError)
        _ = self.debugger.current

    def _move(self, name: str, *values: Any) -> None:
        debugger = self.debugger
        match name, values:
            case "into", [direction]:
                debugger.move(direction)
            case "over", [direction]:
                debugger.move(direction, debugger.step.frame.depth)
            case "out", _:
                debugger.move(1, max(debugger.step.frame.depth - 1, 0))
            case "loop", [offset] if debugger.step.loops:
                debugger.to_iteration(len(debugger.step.loops) - 1, debugger.step.loops[-1].number + offset)
            case "neighbour", [offset]:
                debugger.to_thread((debugger.current.thread + offset) % debugger.current.threads)
            case "thread", [text]:
                debugger.to_thread(_number(text, "thread"))
            case "workgroup", [text]:
                debugger.to_workgroup(_number(text, "workgroup"))
            case "access", [number, side]:
                hazard = debugger.trace.report.hazards[number]
                if hazard.accesses:
                    debugger.to_access(hazard, side)
                elif hazard.source_lines:
                    self._move("quote", hazard.pass_index, hazard.source_lines[-1])
            case "quote", [pass_index, line]:
                debugger.to_line(pass_index, *users_line(self._passes[pass_index], line))
            case _ if move := {
                "step": debugger.to_step,
                "iteration": debugger.to_iteration,
                "barrier": debugger.to_barrier,
                "frame": debugger.to_frame,
                "source": debugger.to_thread,
                "memory": debugger.to_phase,
                "line": debugger.to_line,
                "element": debugger.to_element,
                "nan": debugger.to_first_nan,
                "place": debugger.open,
                "gpu": debugger.toggle_gpu,
            }.get(name):
                move(*values)  # type: ignore[operator]

    @property
    def place(self) -> tuple[int, int, int, int]:
        here = self.debugger.current
        return here.pass_index, here.workgroup, here.thread, self.debugger.step.time

    def to_json(self, editor: Editor) -> dict[str, Any]:
        debugger = self.debugger
        here, step = debugger.current, debugger.step
        one_pass, line = self._passes[here.pass_index], here.line(step.node)
        position, own_file = editor.text_of(here.pass_index)

        def shown_at(source_line: int) -> int:
            place = editor.place_of(here.pass_index, *users_line(one_pass, source_line))
            return place[1] if place else 1

        # The editor lacks an included file's lines, so only the current one of those is shown, at its `#include`.
        file, number = users_line(one_pass, line)
        text = here.source.text.split("\n")[line - 1].strip()
        annotations = debugger.annotations()
        lines = sorted(
            (at for at in annotations if at == line or users_line(one_pass, at)[0] == own_file), key=line.__eq__
        )
        loops = [
            {
                "line": shown_at(here.line(run.node)),
                "number": at,
                "count": here.iteration_count(debugger.position, level),
            }
            for level, (run, at) in enumerate(step.loops)
        ]
        return {
            "position": position,
            "line": shown_at(line),
            "annotations": {shown_at(at): list(map(asdict, annotations[at])) for at in lines},
            "frames": [{"name": frame.function.name, "line": shown_at(at)} for frame, at in debugger.frames],
            "loops": loops,
            "step": debugger.position,
            "steps": len(here.steps),
            "thread": here.thread,
            "threads": self._threads(),
            "workgroup": here.workgroup,
            "workgroups": debugger.workgroups,
            "has_barriers": any(here.steps[-1].barriers),
            "shows_gpu": None if isinstance(debugger.replay.adapter, SimulatedAdapter) else debugger.shows_gpu,
            "manner": debugger.replay.manner,
            "error": self._error,
            "remark": debugger.remark or ("" if file == own_file else f"At line {number} of {file}: `{text}`"),
            "difference": debugger.difference,
            "memory": self._memory_html(),
        }

    def _threads(self) -> list[tuple[str, str]]:
        """Give each thread's colour and words at this step. One that is idle has no colour."""
        step = self.debugger.step
        if step.across is None:
            return [(_ACTIVE, "takes this step") if each else ("", "is idle") for each in step.active.tolist()]
        # Threads often agree, and spelling a number is the slow part.
        values, kinds = np.unique(np.broadcast_to(step.across, step.active.shape), return_inverse=True)
        scale = float(np.abs(cells.ordinary_values(values[kinds[step.active]])).max())
        looks = [(cells.tint(float(each), scale), f"has {number_text(each)}") for each in values]
        return [looks[kind] if each else ("", "is idle") for kind, each in zip(kinds, step.active, strict=True)]

    def _memory_html(self) -> str:
        here = self.debugger.current
        if not here.phases:
            return ""
        number = here.phase_at(self.debugger.position)
        if self._memory[0] != (here, number):
            first = number // BARRIERS_SHOWN * BARRIERS_SHOWN
            barriers = self.debugger.barriers(range(first, min(first + BARRIERS_SHOWN, len(here.phases))))
            self._memory = (
                (here, number),
                memory_html(barriers, len(here.phases), here.thread, barriers[number - first]),
            )
        return self._memory[1]


def _number(text: str, name: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise InputError(f"The {name} is a whole number, not {brief(text)}.", name) from None
