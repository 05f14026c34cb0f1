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

    @classmethod
    def of(cls, case: Case, adapter: Adapter) -> "Editor":
        if isinstance(kernel := case.subject, Kernel):
            return cls(kernel, (Edit(kernel.name, 0, kernel.first_source, kernel.source),))
        edited = case.subject if isinstance(case.subject, Edited) else None
        launch = (replace(case, subject=Library(edited.variant)) if edited else case).launch(adapter)
        pending, passes = {(each.template, each.occurrence): each for each in edited.edits} if edited else {}, []
        for position, each in enumerate(launch.passes):
            key = each.name, sum(other.name == each.name for other in launch.passes[:position])
            text = pending[key].applied_to(each.source) if key in pending else each.source
            if text is not None:
                pending.pop(key, None)
                passes.append(Edit(*key, each.source, text))
        return cls(launch.variant, (*passes, *pending.values()))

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
