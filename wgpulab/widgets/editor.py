"""The shaders in the Explorer's editor, and a user's changes to them."""

from dataclasses import dataclass, replace

from ..gpu.adapters import Adapter
from ..workbench.case import Case
from ..workbench.check import launch_of
from ..workbench.edits import Edit, Edited
from ..workbench.kernel import Kernel
from ..workbench.launch import Custom


@dataclass(frozen=True)
class Editor:
    """Each pass as an Edit, changed or not. An edit that fits no pass of this case comes last, still visible."""

    variant: str | Kernel
    passes: tuple[Edit, ...]

    @classmethod
    def of(cls, case: Case, adapter: Adapter) -> "Editor":
        if case.engine:
            return cls(str(case.engine), ())
        if isinstance(kernel := case.variant, Kernel):
            return cls(kernel, (Edit(kernel.name, 0, kernel.first_source, kernel.source),))
        edited = case.variant if isinstance(case.variant, Edited) else None
        launch = launch_of(replace(case, variant=edited.variant) if edited else case, adapter)
        pending, passes = {(each.template, each.occurrence): each for each in edited.edits} if edited else {}, []
        for position, each in enumerate(launch.job.passes):
            key = each.name, sum(other.name == each.name for other in launch.job.passes[:position])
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
    def custom(self) -> Custom | None:
        """What to run: None if that is the library's own variant."""
        if isinstance(self.variant, Kernel):
            return self.variant.with_source(self.passes[0].edited)
        edits = [each for each in self.passes if each.edited != each.original]
        return Edited(self.variant, edits) if edits else None
