"""Starting JupyterLab on the first notebook."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..core import resources
from ..core.errors import AdapterError, InputError
from ..runtime import adapters

FIRST_NOTEBOOK = "00_primer.ipynb"
WORK_FOLDER = "wgpulab-notebooks"


def copy_notebooks(folder: Path) -> None:
    """Copy the notebooks that are not there yet, so that a user's edits stay."""
    folder.mkdir(exist_ok=True)
    # By way of a staging folder, since half a notebook would later be taken for an edit.
    with tempfile.TemporaryDirectory(dir=folder, prefix=".wgpulab-") as staging:
        for notebook in resources.NOTEBOOKS.glob("*.ipynb"):
            if not os.path.lexists(folder / notebook.name):
                shutil.copyfile(notebook, Path(staging, notebook.name)).replace(folder / notebook.name)
                _trust(notebook)


def _trust(shipped: Path) -> None:
    """Sign the notebooks as `jupyter trust` does, or JupyterLab strips their outputs' style sheets."""
    import nbformat.sign  # here, since the other commands do not need it

    with suppress(OSError), nbformat.sign.NotebookNotary() as notary:
        notary.sign(nbformat.read(shipped, as_version=4))


def prepare_folder() -> Path:
    """The work folder in the current one, or in the user's home if that cannot be written to."""
    here, reasons = Path.cwd(), []
    for folder in (here if here.name == WORK_FOLDER else here / WORK_FOLDER, Path.home() / WORK_FOLDER):
        try:
            copy_notebooks(folder)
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
    command = [
        sys.executable,
        *("-m", "jupyterlab"),
        "--ServerApp.ip=localhost",
        f"--ServerApp.root_dir={folder}",
        f"--LabApp.default_url=/lab/tree/{FIRST_NOTEBOOK}",
        # Jupyter refuses to start as root otherwise, and containers have no other user.
        *(["--allow-root"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
        *jupyter_arguments,
    ]
    if os.name == "posix":
        os.execv(sys.executable, command)  # so that Ctrl-C and kill reach Jupyter itself
    sys.exit(subprocess.call(command))
