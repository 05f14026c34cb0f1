"""#include, #define and #if, as projects put them around their WGSL."""

import io
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pcpp

from ..core.errors import CompileError, InputError
from .source import MAX_CHARACTERS

_MOST_NESTED_INCLUDES = 32
# Of the tokens that macros give at every depth, for one use of a macro and in all.
_MOST_EXPANDED, _MOST_EXPANDED_IN_ALL = 2**17, 2**21
_NEED_AN_ARGUMENT = ("define", "undef", "include", "if", "ifdef", "ifndef", "elif")
_TEXT = "<text>"  # pcpp needs a name for a source that is in no file


class Preprocessed(NamedTuple):
    text: str
    origins: tuple[tuple[str, int], ...]  # each line's file, and its line there. Text from no file has ""


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > 4 * MAX_CHARACTERS:
            raise InputError(f"{path} is too large for a shader, which has {MAX_CHARACTERS:,} characters at most.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "source") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, as WGSL must be. Save it in that encoding.", "source") from None


def preprocess(text: str, path: Path | None, defines: Mapping[str, str], folders: Sequence[Path]) -> Preprocessed:
    """Includes come from the file's own folder and from `folders`. `defines` win over the text's own #define."""
    name = str(path or "")
    if not defines and not any(line.lstrip().startswith("#") for line in text.split("\n")):
        return Preprocessed(text, tuple((name, line) for line in range(1, text.count("\n") + 2)) if path else ())
    preprocessor = _Preprocessor(path, defines, folders)
    pieces, origins, size = [], [], 0
    for token in preprocessor.tokens_of(text):
        is_continuation = token.type == "CPP_LINECONT"
        pieces.append("" if is_continuation else token.value)
        origins += [(preprocessor.name_of(token.source), token.lineno + at) for at in range(pieces[-1].count("\n"))]
        if (size := size + len(pieces[-1])) > MAX_CHARACTERS:
            raise CompileError(f"The shader grows past {MAX_CHARACTERS:,} characters as it is preprocessed.")
    return Preprocessed("".join(pieces), (*origins, (name, text.count("\n") + 1)))


def place(file: str, line: int) -> str:
    return f"line {line} of {file}" if file else f"line {line}"


class _Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    def __init__(self, path: Path | None, defines: Mapping[str, str], folders: Sequence[Path]) -> None:
        super().__init__()
        self.rewrite_paths: list[Any] = []  # so that each token names its file by its whole path
        self._given, self._main = defines, str(path.absolute()) if path else _TEXT
        self._names = {self._main: str(path or "")}
        self._folders = [*([path.parent] if path else []), *folders]
        self.path = [str(folder.absolute()) for folder in self._folders]
        self._line = self._main, 1  # of the latest directive
        self.auto_pragma_once_enabled = False  # An include guard may be undefined again.
        self._expanded = self._expanded_in_all = 0
        for name, value in defines.items():
            self.define(f"{name} {value}".strip())

    def tokens_of(self, text: str) -> Iterator[Any]:
        try:
            yield from self.parsegen(text, self._main, self._main)
        except (IndexError, AttributeError, RecursionError):  # how pcpp meets some directives that it cannot read
            self.on_error(*self._line, "this directive or a macro after it is malformed")

    def group_lines(self, text: str, source: str) -> Iterator[list[Any]]:
        """Keep a suffix that C lacks, as in `7.0h`, from being taken for a macro."""
        for line in super().group_lines(text, source):
            for before, token in itertools.pairwise(line):
                if token.type in ("CPP_ID", "CPP_DOT") and before.type in ("CPP_INTEGER", "CPP_FLOAT"):
                    token.type = "CPP_FLOAT"
            yield line

    def expand_macros(self, tokens: list[Any], expanding_from: Sequence[str] = ()) -> Any:
        if len(expanding_from) == 1:
            self._expanded = 0
        tokens = super().expand_macros(tokens, list(expanding_from))
        if expanding_from:
            self._expanded += len(tokens) + 1
            self._expanded_in_all += len(tokens) + 1
            if self._expanded > _MOST_EXPANDED or self._expanded_in_all > _MOST_EXPANDED_IN_ALL:
                macro = self.macros[expanding_from[0]]
                self.on_error(macro.source, macro.lineno, f"the macro {macro.name} grows too large as it is expanded")
        return tokens

    def evalexpr(self, tokens: list[Any]) -> Any:
        """In a condition, a macro that has no value counts as 1, as it does for llama.cpp."""
        empty = [each for each in self.macros.values() if not each.value and each.arglist is None]
        for each in empty:
            each.value = self.tokenize("1")
        try:
            return super().evalexpr(tokens)
        finally:
            for each in empty:
                each.value = []

    def name_of(self, source: str) -> str:
        return self._names.get(source, self._names[self._main])

    def on_error(self, file: str, line: int, reason: str) -> None:
        name = self.name_of(file)
        message = f"The shader cannot be preprocessed, at {place(name, line)}: {reason}"
        raise CompileError(message, line=line, column=1, file=name)

    def on_comment(self, token: Any) -> bool:
        return True  # keep it

    def on_directive_handle(self, directive: Any, tokens: list[Any], *_: Any) -> bool:
        self._line = directive.source, directive.lineno
        tokens[:] = self.tokenstrip([each for each in tokens if each.type not in self.t_COMMENT])
        if directive.value in _NEED_AN_ARGUMENT and not tokens:
            self.on_error(*self._line, f"#{directive.value} needs something after it")
        if directive.value in ("define", "undef") and tokens[0].value in self._given:
            raise pcpp.OutputDirective(pcpp.Action.IgnoreAndRemove)  # the file's value is only a default
        return True

    def on_directive_unknown(self, directive: Any, tokens: list[Any], *_: Any) -> bool:
        if directive.value == "error":
            self.on_error(*self._line, "#error " + "".join(each.value for each in tokens))
        if directive.value not in ("warning", "pragma"):
            self.on_error(*self._line, f"#{directive.value} is no directive")
        return True

    def on_file_open(self, is_system_include: bool, whole_path: str) -> io.StringIO:
        path = Path(whole_path).resolve()
        folder = next((each for each in self._folders if path.is_relative_to(each.resolve())), None)
        if folder is None or not path.is_file():
            raise FileNotFoundError  # so pcpp tries the next folder
        if self.include_depth > _MOST_NESTED_INCLUDES:
            self.on_error(*self._line, f"includes nest {_MOST_NESTED_INCLUDES} deep. Does {path.name} include itself?")
        self._names.setdefault(whole_path, str(folder / path.relative_to(folder.resolve())))
        return io.StringIO(read_text(path))

    def on_include_not_found(self, is_malformed: bool, is_system_include: bool, folder: str, name: str) -> None:
        searched = f"is not inside {' or '.join(map(str, self._folders))}" if self._folders else "has no folder"
        advice = f"the included file {name!r} {searched}. Give its folder in include_dirs="
        self.on_error(*self._line, "#include needs a file's name in quotes" if is_malformed else advice)
