"""Starting JupyterLab on the first notebook."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from . import resources
from .errors import InputError

FIRST_NOTEBOOK = "01_start_here.ipynb"
WORK_FOLDER = "wgpulab-notebooks"


def copy_notebooks(folder: Path) -> None:
    """Copy the notebooks that are not there yet, so that a user's edits stay."""
    try:
        folder.mkdir(exist_ok=True)
        for notebook in resources.NOTEBOOKS.glob("*.ipynb"):
            if not (folder / notebook.name).exists():
                shutil.copyfile(notebook, folder / notebook.name)
    except OSError as error:
        raise InputError(
            f"Cannot copy the notebooks to {folder}: {error.strerror}. Start in a writable folder."
        ) from None


def launch(jupyter_arguments: Sequence[str]) -> None:
    folder = Path.cwd() / WORK_FOLDER
    copy_notebooks(folder)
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
