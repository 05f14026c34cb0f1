"""The shaders in the Explorer's editor, and a user's changes to them."""

import re
from dataclasses import dataclass, replace
from pathlib import PurePath

from ....check.case import Case
from ....check.library.subject import Library
from ....check.roles import Subject
from ....check.user.edits import Edit, Edited, keys_of
from ....check.user.kernel import Kernel
from ....runtime.executor import Adapter

_INCLUDE = re.compile(r'\s*#\s*include\s*["<](?:\.+/)*(.+?)[">]')


@dataclass(frozen=True)
class Place:
    """Where the text of a pass that runs is in the editor."""

    position: int  # among the editor's texts
    lines_before: int = 0  # in that text
    entry_point: str | None = None
    file: str = ""  # that its own lines come from, as opposed to those that it includes


@dataclass(frozen=True)
class Editor:
    """Each text as an Edit, changed or not. An edit that fits no pass of this case comes last, still visible."""

    variant: str | Kernel
    passes: tuple[Edit, ...]
    places: tuple[Place, ...]

    @classmethod
    def of(cls, case: Case, adapter: Adapter) -> "Editor":
        if isinstance(kernel := case.subject, Kernel):
            source = kernel.source
            places = [
                Place(0, source.count("\n", 0, source.index(file.text)), file.entry_point, str(file.path or ""))
                for file in kernel.files
            ]
            return cls(kernel, (Edit(kernel.name, 0, kernel.first_source, source),), tuple(places))
        edited = case.subject if isinstance(case.subject, Edited) else None
        launch = (replace(case, subject=Library(edited.variant)) if edited else case).launch(adapter)
        pending = {(each.template, each.occurrence): each for each in edited.edits} if edited else {}
        texts: dict[tuple[str, int], Edit] = {}
        places = []
        for key, each in zip(keys_of(launch.passes), launch.passes, strict=True):
            text = pending[key].applied_to(each.source) if key in pending else each.source
            if text is not None:
                pending.pop(key, None)
                texts.setdefault(key, Edit(*key, each.source, text))
                places.append(Place(list(texts).index(key), entry_point=each.entry_point))
        return cls(launch.variant, (*texts.values(), *pending.values()), tuple(places))

    def place_of(self, pass_index: int, file: str, line: int) -> tuple[int, int] | None:
        """Where a line of a pass is: the position of the text, and the line there.

        A line of an included file is put down to its `#include`, if the text has that.
        """
        place = self.places[min(pass_index, len(self.places) - 1)]
        if file == place.file:
            return place.position, place.lines_before + line
        found = self.line_including(place.position, file, place.lines_before)
        return None if found is None else (place.position, found)

    def text_of(self, pass_index: int) -> tuple[int, str]:
        """Give the position of a pass's text, and the file that its own lines come from."""
        place = self.places[min(pass_index, len(self.places) - 1)]
        return place.position, place.file

    def is_included(self, file: str) -> bool:
        return all(file != place.file for place in self.places)

    def line_including(self, position: int, file: str, after: int = 0) -> int | None:
        for number, line in enumerate(self.passes[position].edited.split("\n")[after:], after + 1):
            if (match := _INCLUDE.match(line)) and f"/{PurePath(file).as_posix()}".endswith(f"/{match[1]}"):
                return number
        return None

    def pass_at(self, position: int, line: int) -> tuple[int, str, int]:
        """The other way round. Of the passes that share a text, it takes the nearest entry point above."""
        before = max(x.lines_before for x in self.places if x.position == position and x.lines_before < line)
        sharing = [at for at, x in enumerate(self.places) if (x.position, x.lines_before) == (position, before)]
        above = re.findall(r"\bfn\s+(\w+)", "\n".join(self.passes[position].edited.split("\n")[before:line]))
        at = next((at for name in above[::-1] for at in sharing if self.places[at].entry_point == name), sharing[0])
        return at, self.places[at].file, line - before

    def with_text(self, position: int, text: str | None) -> "Editor":
        """Give a pass this text, or reset it if the text is None."""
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
