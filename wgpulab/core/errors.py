"""Every error that wgpulab raises on purpose."""

import difflib
import itertools
import re
import traceback
from collections.abc import Iterable
from pathlib import Path

_EXCERPT_WIDTH = 200
_PACKAGE = Path(__file__).parents[1]


class Error(Exception):
    """The base class of every error that wgpulab raises on purpose.

    An error for WGSL that does not compile also has a `line` and a `column`, which count from 1.

    Parameters:
        message: What went wrong.
        field: The name of the argument at fault, or None. It is kept as the attribute `field`.

    Examples:
        >>> try:
        ...     wl.check("Softmax", pattern="tie")
        ... except wl.Error as error:
        ...     print(error.field, "|", error)
        pattern | Unknown pattern 'tie'. Did you mean 'ties'?
    """

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field

    def _render_traceback_(self) -> list[str]:
        """What IPython shows: the message, after the user's own frames if a function of theirs was the cause."""
        frames = traceback.extract_tb(self.__cause__.__traceback__) if self.__cause__ else []
        theirs = list(itertools.takewhile(lambda each: not Path(each.filename).is_relative_to(_PACKAGE), frames[::-1]))
        shown = traceback.format_list(theirs[::-1]) if isinstance(self, InputError) else []
        return [*(each.rstrip() for each in shown), f"\x1b[31m{type(self).__name__}\x1b[0m: {self}"]


class InputError(Error, ValueError):
    """An argument or a file is not valid."""


class UnsupportedError(Error):
    """The request is valid, but the library, the variant or the adapter cannot run it."""


class AdapterError(Error):
    """There is no usable adapter, or the driver failed."""


class DeviceLostError(AdapterError):
    """The system took the device away. The next run opens a new one."""


class NoKernelError(UnsupportedError):
    """Another runtime has no kernel for a node, or none on the GPU."""


class RunFailedError(AdapterError):
    """What ran in a worker crashed, raised an error, or did not finish."""


class TimedOutError(RunFailedError):
    """What ran in a worker was stopped at its time limit."""


class SubjectFailedError(RunFailedError):
    """Another runtime failed on a valid node. In a check, that is a `wrong` verdict."""


class ProgramError(Error):
    """A shader and its declared bindings or uniforms do not fit together."""


class CompileError(ProgramError):
    """The WGSL is not valid. `line` and `column` count from 1, in `file` if the line came from one."""

    def __init__(
        self,
        message: str,
        field: str | None = "shader",
        line: int | None = None,
        column: int | None = None,
        file: str = "",
    ) -> None:
        super().__init__(message, field)
        self.line, self.column = line, column
        self.file = file

    @classmethod
    def at(cls, source: str, line: int, column: int, reason: str) -> "CompileError":
        start = max(column - _EXCERPT_WIDTH // 2, 0) if column > _EXCERPT_WIDTH else 0
        excerpt = source.split("\n")[line - 1].replace("\t", " ")[start : start + _EXCERPT_WIDTH].rstrip()
        head = f"The shader does not compile, at line {line}, column {column}: {reason}"
        return cls(f"{head}\n{excerpt}\n{'^':>{column - start}}", line=line, column=column)


def unknown(kind: str, name: object, known: Iterable[str], field: str | None = None) -> InputError:
    """The error for a name that is not among `known`, with the nearest match or the choices."""
    by_lower_case = {choice.lower(): choice for choice in known}
    nearest = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    if nearest:
        hint = f"Did you mean {by_lower_case[nearest[0]]!r}?"
    else:
        hint = f"The choices are: {', '.join(by_lower_case.values()) or 'none'}."
    return InputError(f"Unknown {kind} {brief(name)}. {hint}", field or kind)


def brief(value: object, limit: int = 60) -> str:
    """A value's repr, cut short enough to quote in a message."""
    text = re.sub(r"\n\s*", " ", repr(value))
    return text if len(text) <= limit else text[: limit - 1] + "…"
