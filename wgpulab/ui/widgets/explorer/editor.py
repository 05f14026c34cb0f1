"""The shaders in the Explorer's editor, and a user's changes to them."""

from dataclasses import dataclass, replace

from ....check.case import Case
from ....check.library.subject import Library
from ....check.roles import Subject
from ....check.user.edits import Edit, Edited
from ....check.user.kernel import Kernel
from ....runtime.executor import Adapter


@dataclass(frozen=True)
class Editor:
    """Each pass as an Edit, changed or not. An edit that fits no pass of this case comes last, still visible."""

    variant: str | Kernel
    passes: tuple[Edit, ...]
    # For each pass that runs: the position of its text here, and how many lines come before it in that text.
    places: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, case: Case, adapter: Adapter) -> "Editor":
        if isinstance(kernel := case.subject, Kernel):
            source = kernel.source
            places = tuple((0, source.count("\n", 0, source.index(file.text))) for file in kernel.files)
            return cls(kernel, (Edit(kernel.name, 0, kernel.first_source, source),), places)
        edited = case.subject if isinstance(case.subject, Edited) else None
        launch = (replace(case, subject=Library(edited.variant)) if edited else case).launch(adapter)
        pending, passes = {(each.template, each.occurrence): each for each in edited.edits} if edited else {}, []
        for position, each in enumerate(launch.passes):
            key = each.name, sum(other.name == each.name for other in launch.passes[:position])
            text = pending[key].applied_to(each.source) if key in pending else each.source
            if text is not None:
                pending.pop(key, None)
                passes.append(Edit(*key, each.source, text))
        return cls(launch.variant, (*passes, *pending.values()), tuple((at, 0) for at in range(len(passes))))

    def place_of(self, pass_index: int, line: int) -> tuple[int, int]:
        """Where a line of a pass is: the position of the text, and the line there."""
        position, before = self.places[min(pass_index, len(self.places) - 1)]
        return position, before + line

    def pass_at(self, position: int, line: int) -> tuple[int, int]:
        """The other way round."""
        before = max(before for at, before in self.places if at == position and before < line)
        return self.places.index((position, before)), line - before

    def with_text(self, position: int, text: str | None) -> "Editor":
        """None resets the pass."""
        old = self.passes[position]
        new = replace(old, edited=old.original if text is None else text)
        return replace(self, passes=tuple(new if each is old else each for each in self.passes))

    @property
    def custom(self) -> Subject | None:
        """What to run: None if that is the library's own variant."""
        if isinstance(self.variant, Kernel):
            return self.variant.with_source(self.passes[0].edited)
        edits = [each for each in self.passes if each.is_changed]
        return Edited(self.variant, edits) if edits else None
