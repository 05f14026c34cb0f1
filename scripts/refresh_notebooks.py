"""Runs the notebooks, or those whose names start with the arguments, and stores what they show."""

import re
import sys
from pathlib import Path

import nbclient
import nbformat

from wgpulab.core import resources

_LIVE_WIDGET = "application/vnd.jupyter.widget-view+json"


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    nbclient.NotebookClient(notebook, record_timing=False, store_widget_state=False, coalesce_streams=True).execute()
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            for stream in (output for output in cell.outputs if "text" in output):
                stream.text = re.sub(r".*\r", "", stream.text)  # progress bars
            cell.outputs = [each for each in cell.outputs if each.get("name") != "stderr" and each.get("text") != ""]
            # A widget's saved copy is an output of its own, and stays.
            cell.outputs = [output for output in cell.outputs if _LIVE_WIDGET not in output.get("data", {})]
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for prefix in sys.argv[1:] or [""]:
        for found in sorted(resources.NOTEBOOKS.glob(f"{prefix}*.ipynb")):
            refresh(found)
            print(f"{found.name}: {found.stat().st_size:,} bytes")
