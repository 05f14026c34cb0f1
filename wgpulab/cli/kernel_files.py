"""A Kernel in a user's Python file, named as `file.py:name`."""

import re
import runpy
import sys
import traceback
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from typing import Any

from ..check.user.kernel import Kernel
from ..core.errors import InputError, brief, unknown

_REFERENCE = re.compile(r"(.+\.py)(?::(\w*))?")


def resolved(word: Any) -> Any:
    """The Kernel that this word names, or else the word. Without `:name`, the file must have just one."""
    if not (isinstance(word, str) and (match := _REFERENCE.fullmatch(word))):
        return word
    path, name = Path(match[1]), match[2]
    variables = _run(path.absolute())
    kernels = {key: value for key, value in variables.items() if isinstance(value, Kernel)}
    if not name:
        if len(ready := [key for key, kernel in kernels.items() if kernel.op] or list(kernels)) != 1:
            raise InputError(f"Say which Kernel, as {path}:NAME. It has: {', '.join(ready) or 'none'}.", "op")
        name = ready[0]
    if name not in variables:
        raise unknown("Kernel", name, kernels, "op")
    if name not in kernels:
        raise InputError(f"{word} is {brief(variables[name])}, and no wl.Kernel.", "op")
    return kernels[name]


@cache
def _run(path: Path) -> dict[str, Any]:
    """Run a file as an import would, so a block under `if __name__ == "__main__"` does not run."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.", "op")
    sys.path.insert(0, str(path.parent))  # for its own imports, as when it is a script
    try:
        with redirect_stdout(sys.stderr):  # standard output may be JSON
            return runpy.run_path(str(path), run_name=path.stem)
    except (Exception, SystemExit) as error:
        lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == str(path)]
        place = f", at line {lines[-1]}" if lines else ""
        raise InputError(f"{path.name} failed{place}: {type(error).__name__}: {error}", "op") from error
