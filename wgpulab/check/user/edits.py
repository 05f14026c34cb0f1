"""A user's edits to the library's shaders, which follow the shader when a change of shape renders it anew."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from diff_match_patch import diff_match_patch

from ...core.errors import UnsupportedError
from ...numerics.bounds import Expected
from ...ops.spec.node import Node
from ...ops.spec.op import Op
from ...program.job import Pass
from ...runtime.executor import Adapter
from ...wgsl import outline
from ..launch import Launch
from ..library.subject import Library
from .wgsl_subject import DEFAULT_TIMEOUT, UsersWgsl


@dataclass(frozen=True)
class Edit:
    template: str
    occurrence: int  # among the passes made from that template. It covers each of a file's entry points
    original: str
    edited: str

    @property
    def is_changed(self) -> bool:
        return self.edited != self.original

    def applied_to(self, source: str) -> str | None:
        """A three-way merge by lines. None if the lines that the edit changes, or those beside them, are not there."""
        if source != self.original and _without_names(source) == _without_names(self.original):
            return self.edited  # Another release wrote the same shader in other words.
        texts = [text.split("\n") for text in (self.original, self.edited, source)]
        # The library patches characters, so each line becomes one. It keeps the lowest codes for itself.
        letters = {line: chr(at) for at, line in enumerate(dict.fromkeys(x for text in texts for x in text), 0x10000)}
        original, edited, new = ("".join(map(letters.__getitem__, text)) for text in texts)
        patcher = diff_match_patch()
        patcher.Patch_Margin, patcher.Match_MaxBits = 1, 2**20
        patcher.Match_Threshold, patcher.Match_Distance = 1e-7, 1e15  # the very lines, however far they have moved
        merged, applied = patcher.patch_apply(
            patcher.patch_make(original, patcher.diff_main(original, edited, False)), new
        )
        lines = {letter: line for line, letter in letters.items()}
        return "\n".join(map(lines.__getitem__, merged)) if all(applied) else None


def _without_names(source: str) -> list[str]:
    """Give a shader's tokens, without its comments and the names that it declares."""
    code = re.sub("//.*", "", source)
    declared = {a or b for a, b in re.findall(r"\b(?:let|var(?:<[^>]*>)?|const|fn|alias|struct) (\w+)|(\w+):", code)}
    return ["" if token in declared else token for token in re.findall(r"\w+|\S", code)]


def keys_of(passes: Sequence[Pass]) -> list[tuple[str, int]]:
    """Give each pass's template and occurrence, by which an Edit names it."""
    counts: defaultdict[tuple[str, str], Iterator[int]] = defaultdict(itertools.count)
    return [(each.name, next(counts[each.name, each.entry_point])) for each in passes]


class Edited(UsersWgsl):
    def __init__(self, variant: str, edits: Sequence[Edit]) -> None:
        self.variant, self.edits = variant, tuple(edits)
        self.name = f"{variant}_edited"

    def launch(self, op: Op, node: Node, adapter: Adapter, expected: Callable[[], Sequence[Expected]]) -> Launch:
        launch = Library(self.variant).launch(op, node, adapter)
        # The library's arithmetic in float64 is wgpu's own, and no fault of the edit's.
        passes = [replace(x, target="wgpu") if "f64" in outline(x.source).whole.names else x for x in launch.job.passes]
        for edit in self.edits:
            places = [at for at, key in enumerate(keys_of(passes)) if key == (edit.template, edit.occurrence)]
            if not places or (source := edit.applied_to(passes[places[0]].source)) is None:
                raise UnsupportedError(
                    f"Your edit of {edit.template} does not fit the shader that this case needs. "
                    "It is kept: go back to a case that it fits, or reset the shader."
                )
            for at in places:
                passes[at] = replace(passes[at], source=source)
        job = replace(launch.job, passes=passes, trusted=False)
        return replace(launch, variant=self.name, job=job, is_users=True, executor=adapter.sandbox(DEFAULT_TIMEOUT))
