"""Runs notebooks, and stores what they show. Each argument is a notebook's path, its name, or the start of that."""

import argparse
import os
import re
import tempfile
from pathlib import Path

import nbclient
import nbformat
from nbformat import NotebookNode

from wgpulab.core import resources

_ADAPTER = "swiftshader"  # it needs no GPU, and flushes subnormals as most GPUs do
_LABEL = "Stored output from another machine. Run the cell to see yours."
_LIVE_WIDGET = "application/vnd.jupyter.widget-view+json"
_DRIFT = "The clock drifted"
_TRIES = 30


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    client = nbclient.NotebookClient(notebook, record_timing=False, store_widget_state=False, coalesce_streams=True)
    environment = os.environ | {"WGPULAB_ADAPTER": _ADAPTER}
    with tempfile.TemporaryDirectory() as folder, client.setup_kernel(env=environment, cwd=folder):
        for index, cell in enumerate(notebook.cells):
            if cell.cell_type == "code":
                _run_until_steady(client, cell, index)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            _store(cell)
    notebook.metadata.language_info = {"name": "python"}
    nbformat.write(notebook, path)


def _run_until_steady(client: nbclient.NotebookClient, cell: NotebookNode, index: int) -> None:
    for _ in range(_TRIES):
        client.execute_cell(cell, index)
        if _DRIFT not in str(cell.outputs):
            return
    raise SystemExit(f"The clock drifted in all {_TRIES} runs of this cell. Close other programs.\n\n{cell.source}")


def _store(cell: NotebookNode) -> None:
    for stream in (output for output in cell.outputs if "text" in output):
        stream.text = re.sub(r".*\r", "", stream.text)  # progress bars
    kept = [each for each in cell.outputs if each.get("name") != "stderr" and each.get("text") != ""]
    # A widget's saved copy is an output of its own, and stays.
    kept = [each for each in kept if _LIVE_WIDGET not in each.get("data", {})]
    # The label is an output too, so it goes when the reader runs the cell.
    label = {"text/html": f'<small style="opacity:0.7"><i>{_LABEL}</i></small>', "text/plain": _LABEL}
    cell.outputs = [nbformat.v4.new_output("display_data", label), *kept] if kept else []
    # No cell has run in the reader's kernel.
    for counted in (cell, *(each for each in kept if "execution_count" in each)):
        counted.execution_count = None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", default=[""], help="such as 05; by default, all")
    for name in parser.parse_args().notebooks:
        paths = [path for path in sorted(resources.NOTEBOOKS.glob("*.ipynb")) if path.name.startswith(Path(name).name)]
        if not paths:
            parser.error(f"No notebook's name starts with {name!r}.")
        for path in paths:
            refresh(path)
            print(f"{path.name}: {path.stat().st_size:,} bytes", flush=True)


if __name__ == "__main__":
    main()
