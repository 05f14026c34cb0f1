"""A user's edits to the library's shaders, which follow the shader when a change of shape renders it anew."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..errors import UnsupportedError
from ..gpu.adapters import Adapter
from ..operators.declarations import Op
from ..operators.node import Node
from .launch import DEFAULT_TIMEOUT, Custom, Launch, prepare


@dataclass(frozen=True)
class Edit:
    template: str
    occurrence: int  # among the passes made from that template
    original: str
    edited: str

    def applied_to(self, source: str) -> str | None:
        """A three-way merge by lines. None if the edit touches lines that are different in `source`."""
        base, new = self.original.split("\n"), source.split("\n")
        kept = difflib.SequenceMatcher(None, base, new, autojunk=False).get_matching_blocks()
        edited = self.edited.split("\n")
        for kind, start, end, first, last in reversed(
            difflib.SequenceMatcher(None, base, edited, autojunk=False).get_opcodes()
        ):
            if kind != "equal":
                block = next((each for each in kept if each.a <= start and end <= each.a + each.size), None)
                if block is None:
                    return None
                new[start - block.a + block.b : end - block.a + block.b] = edited[first:last]
        return "\n".join(new)


class Edited(Custom):
    def __init__(self, variant: str, edits: Sequence[Edit]) -> None:
        self.variant, self.edits = variant, tuple(edits)
        self.name = f"{variant}_edited"

    def launch_for(self, op: Op, node: Node, adapter: Adapter) -> Launch:
        launch = prepare(op, node, self.variant, adapter)
        passes = list(launch.job.passes)
        for edit in self.edits:
            places = [index for index, each in enumerate(passes) if each.name == edit.template][edit.occurrence :]
            if not places or (source := edit.applied_to(passes[places[0]].source)) is None:
                raise UnsupportedError(
                    f"Your edit of {edit.template} does not fit the shader that this case needs. "
                    "It is kept: go back to a case that it fits, or reset the shader."
                )
            passes[places[0]] = replace(passes[places[0]], source=source)
        job = replace(launch.job, passes=passes, trusted=False)
        return replace(launch, variant=self.name, job=job, timeout=DEFAULT_TIMEOUT)
