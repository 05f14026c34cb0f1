"""Starting JupyterLab on the first notebook."""

import os
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import AdapterError, InputError
from ..formats.course.lessons import FIRST_PAGE
from ..formats.course.work_folder import EARLIER, copy_notebooks
from ..runtime import adapters

WORK_FOLDER = "wgpulab-notebooks"


def prepare_folder() -> Path:
    """The work folder in the current one, or in the user's home if that cannot be written to."""
    here, reasons = Path.cwd(), []
    for folder in (here if here.name == WORK_FOLDER else here / WORK_FOLDER, Path.home() / WORK_FOLDER):
        try:
            if carried := copy_notebooks(folder):
                kept = f"Your old copies are in {folder / EARLIER}."
                print(f"The course has changed, and your work is now in {', '.join(carried)}. {kept}", file=sys.stderr)
            return folder
        except OSError as error:
            reasons.append(f"{folder} ({error.strerror})")
    raise InputError(f"Cannot copy the notebooks to {' or to '.join(reasons)}. Start in a writable folder.")


def launch(jupyter_arguments: Sequence[str]) -> None:
    folder = prepare_folder()
    try:
        adapter_line = f"Kernels run on {adapters.choose()}."
    except AdapterError as error:
        adapter_line = f"{error}\nUntil then, the notebooks can be read but not run."
    print(f"The notebooks are in {folder}.\n{adapter_line}", file=sys.stderr, flush=True)
    arguments = [
        "--ServerApp.ip=localhost",
        f"--ServerApp.root_dir={folder}",
        f"--LabApp.default_url=/lab/tree/{FIRST_PAGE}",
        # Jupyter refuses to start as root otherwise, and containers have no other user.
        *(["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        *jupyter_arguments,
    ]
    # Jupyter takes over this process, so that Ctrl-C and kill reach it. Windows has no exec.
    if os.name == "posix":
        os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", *arguments])
    sys.argv[1:] = arguments
    runpy.run_module("jupyterlab", run_name="__main__")
