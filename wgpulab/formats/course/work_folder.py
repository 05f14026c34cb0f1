"""The learner's copy of the course. It follows each new release, and keeps their work.

The folder has a record of the cells that were shipped into it, so any other cell is the learner's. When a lesson
changes or gets a new name, those cells move into the new notebook, and the old one goes to `earlier/` whole.
"""

import hashlib
import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias

from ...core import resources
from .lessons import FIRST_PAGE, contents

Json: TypeAlias = dict[str, Any]
EARLIER = "earlier"
_RECORD = ".shipped.json"
_RECORD_OF_0_1 = Path(__file__).with_name("shipped_in_0_1.json")  # That release left no record in the folder.
_RENAMED = {"start_here": "relu"}


def copy_notebooks(folder: Path) -> list[str]:
    """Bring the folder up to date, and give the names of the lessons into which the learner's cells were moved."""
    folder.mkdir(exist_ok=True)
    record, carried = _read(folder / _RECORD) or json.loads(_RECORD_OF_0_1.read_bytes()), []
    for shipped in sorted(resources.NOTEBOOKS.glob("*.ipynb")):
        notebook, target = json.loads(shipped.read_bytes()), folder / shipped.name
        digests = [_digest(cell) for cell in notebook["cells"]]
        old = next((folder / name for name in record if _lesson_in(name) == _lesson_in(shipped.name)), target)
        is_taken = os.path.lexists(target)
        if is_taken and (old != target or record.get(old.name, digests) == digests):
            continue
        if copy := _read_notebook(old):
            carried += [target.name] if _carry_over(copy, notebook, record[old.name]) else []
            shutil.copyfile(old, _free_name(folder / EARLIER, old))
        elif is_taken:
            continue
        _write(target, notebook)
        _trust(target)
        if copy and old != target:
            old.unlink()
        record.pop(old.name, None)
        _write(folder / _RECORD, record := record | {target.name: digests})
    _tick(folder)
    return carried


def _lesson_in(file: str) -> str:
    name = Path(file).stem.partition("_")[2]
    return _RENAMED.get(name, name)


def _digest(cell: Json) -> str:
    return hashlib.sha256("".join(cell["source"]).replace("\r\n", "\n").strip().encode()).hexdigest()[:8]


def _carry_over(copy: Json, notebook: Json, shipped_then: Collection[str]) -> bool:
    """Put the learner's cells into the new notebook, and say whether there were any.

    An edit takes the place of the cell that was edited. If the course has changed that cell too, the edit follows it,
    unless it is an answer. A cell of the learner's own follows the one that it followed before.
    """
    cells = notebook["cells"]
    by_id, by_digest = {cell["id"]: cell for cell in cells}, {_digest(cell): cell for cell in cells}
    not_theirs = {*shipped_then, *by_digest}
    before, found = cells[0], False
    for cell in copy["cells"]:
        same = by_id.get(cell.get("id"))
        # Some tools drop the ids. A cell that has not changed then still shows the place.
        before = next((each for each in (same, by_digest.get(_digest(cell))) if each in cells), before)
        if _digest(cell) in not_theirs or not "".join(cell["source"]).strip():
            continue
        # The outputs stay behind in the old notebook, since the new one is signed as trusted.
        theirs = cell | {"outputs": [], "execution_count": None} if cell["cell_type"] == "code" else cell
        if same and same in cells and (_digest(same) in shipped_then or "answer" in same["metadata"].get("tags", ())):
            cells[cells.index(same)] = theirs
        else:
            theirs = theirs | {"id": os.urandom(4).hex()}
            cells.insert(cells.index(before) + 1, theirs)
        before, found = theirs, True
    return found


def _tick(folder: Path) -> None:
    """Store today's ticks as the output of the first page's cell, so that they show before anything runs."""
    page, text = _read_notebook(folder / FIRST_PAGE), str(contents(folder))
    outputs = [{"output_type": "display_data", "data": {"text/markdown": text, "text/plain": text}, "metadata": {}}]
    for cell in page.get("cells", ()):
        if "contents" in cell["metadata"].get("tags", ()) and cell.get("outputs", outputs) != outputs:
            cell["outputs"] = outputs
            _write(folder / FIRST_PAGE, page)


def _free_name(folder: Path, path: Path) -> Path:
    folder.mkdir(exist_ok=True)
    names = itertools.chain([path.name], (f"{path.stem}-{number}.ipynb" for number in itertools.count(2)))
    return next(folder / name for name in names if not os.path.lexists(folder / name))


def _read(path: Path) -> Json:
    """A file that is missing or damaged counts as empty."""
    with suppress(OSError, ValueError):
        if isinstance(found := json.loads(path.read_bytes()), dict):
            return found
    return {}


def _read_notebook(path: Path) -> Json:
    notebook = _read(path)
    with suppress(KeyError, TypeError, AttributeError):
        if all(cell.keys() >= {"cell_type", "metadata", "source"} for cell in notebook["cells"]):
            return notebook
    return {}


def _write(path: Path, data: Json) -> None:
    # By way of a staging folder, so that no half of a notebook is left.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".wgpulab-") as staging:
        Path(staging, path.name).write_bytes(f"{json.dumps(data, indent=1, ensure_ascii=False)}\n".encode())
        Path(staging, path.name).replace(path)


def _trust(path: Path) -> None:
    """Sign the notebook as `jupyter trust` does, or JupyterLab strips its outputs' style sheets."""
    import nbformat.sign  # here, since most starts copy nothing

    with suppress(OSError), nbformat.sign.NotebookNotary() as notary:
        notary.sign(nbformat.read(path, as_version=4))
