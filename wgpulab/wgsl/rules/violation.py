"""What a broken rule has to say."""

from collections.abc import Callable, Sequence
from typing import NamedTuple


class Step(NamedTuple):
    """A link in the chain of causes that leads to a violation."""

    offset: int
    text: str
    mend: str = ""


class Violation(NamedTuple):
    """WGSL that a browser must refuse. `reason` has no capital or full stop, so that it can follow its place."""

    offset: int
    reason: str
    steps: Sequence[Step] = ()
    mend: str = ""
    is_harmless: bool = False  # the shader's meaning is clear all the same

    def describe(self, place: Callable[[int], str]) -> str:
        """`place` puts an offset into words, such as "line 3"."""
        chain = "; ".join(f"{each.text} ({place(each.offset)})" for each in self.steps)
        return f"{self.reason}{': ' if chain else ''}{chain}. {self.mend}".strip()
