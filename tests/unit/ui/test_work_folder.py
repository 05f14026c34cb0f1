"""The learner's folder follows the course through new names and new text, and loses none of their work."""

import json
import shutil

import nbformat
import pytest

from wgpulab.core import resources
from wgpulab.formats.course import work_folder
from wgpulab.formats.course.lessons import FIRST_PAGE, lessons
from wgpulab.formats.course.work_folder import copy_notebooks
from wgpulab.tutorial import contents

RELEASED = resources.NOTEBOOKS.parent / "tests/data/release_0_1/01_start_here.ipynb"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(work_folder, "_trust", lambda path: None)  # test_install.py tests that.
    (tmp_path / "mine").mkdir()
    return tmp_path / "mine"


@pytest.fixture
def ship(tmp_path, monkeypatch):
    """Makes a release that holds one lesson, whose cells are given by their ids."""
    monkeypatch.setattr(resources, "NOTEBOOKS", course := tmp_path / "course")

    def release(name, **cells):
        shutil.rmtree(course, ignore_errors=True)
        course.mkdir()
        made = [code(text, id) for id, text in cells.items()]
        nbformat.write(nbformat.v4.new_notebook(cells=made, metadata={"question": "Why?"}), course / name)

    return release


def code(text, id):
    return nbformat.v4.new_code_cell(text, id=id, metadata={"tags": ["answer"]} if id == "answer" else {})


def sources(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    return [cell.source for cell in notebook.cells]


def edit(path, **cells):
    """A cell with a new id goes at the end."""
    notebook = nbformat.read(path, 4)
    notebook.cells = [code(cells.pop(x.id), x.id) if x.id in cells else x for x in notebook.cells]
    notebook.cells += [code(text, id) for id, text in cells.items()]
    nbformat.write(notebook, path)


def names(folder):
    return sorted(path.name for path in folder.glob("*.ipynb"))


def test_work_from_release_0_1_moves_into_the_renamed_lesson(folder):
    old = json.loads(RELEASED.read_bytes())
    answer = next(cell for cell in old["cells"] if "answer" in cell["metadata"].get("tags", ()))
    answer["source"] = mine = "%%wgsl answer\n// größer"
    (folder / RELEASED.name).write_text(saved := json.dumps(old))
    assert copy_notebooks(folder) == ["03_relu.ipynb"] and names(folder) == names(resources.NOTEBOOKS)
    shipped = sources(resources.NOTEBOOKS / "03_relu.ipynb")
    assert sources(folder / "03_relu.ipynb") == [mine if x.startswith("%%wgsl answer") else x for x in shipped]
    assert (folder / "earlier" / RELEASED.name).read_text() == saved
    before = {path: path.read_bytes() for path in folder.rglob("*.ipynb")}
    assert copy_notebooks(folder) == [] and before == {path: path.read_bytes() for path in folder.rglob("*.ipynb")}


def test_every_lesson_of_release_0_1_has_a_successor():
    successors = {work_folder._lesson_in(each.file) for each in lessons()}
    assert {work_folder._lesson_in(name) for name in json.loads(work_folder._RECORD_OF_0_1.read_bytes())} <= successors


@pytest.mark.parametrize("new_name", ["01_sums.ipynb", "07_sums.ipynb"])
def test_edits_and_added_cells_are_merged_with_a_new_release(new_name, folder, ship):
    ship("01_sums.ipynb", title="# Sums", same="a", changed="b", dropped="c", answer="d", last="e")
    copy_notebooks(folder)
    edit(folder / "01_sums.ipynb", same="my a", changed="my b", dropped="my c", answer="my d", added="my notes")
    ship(new_name, title="# Better sums", same="a", changed="new b", answer="new d", last="new e")
    assert copy_notebooks(folder) == names(folder) == [new_name]
    merged = ["# Better sums", "my a", "new b", "my b", "my c", "my d", "new e", "my notes"]
    assert sources(folder / new_name) == merged
    ship("09_sums.ipynb", title="# Best sums", same="a", changed="new b", answer="new d", last="new e")
    copy_notebooks(folder)
    assert sources(folder / "09_sums.ipynb") == ["# Best sums", *merged[1:]] and len(names(folder / "earlier")) == 2


def test_a_copy_without_ids_and_with_windows_line_ends_keeps_its_order(folder, ship):
    ship("01_sums.ipynb", title="# Sums", first="a\nb", last="c")
    copy_notebooks(folder)
    cells = [{"cell_type": "markdown", "metadata": {}, "source": x} for x in ("# Sums", "a\r\nb", "mine", "c")]
    (folder / "01_sums.ipynb").write_text(json.dumps({"cells": cells}), encoding="utf-8-sig")
    ship("02_sums.ipynb", title="# Better sums", first="a\nb", last="c")
    copy_notebooks(folder)
    assert sources(folder / "02_sums.ipynb") == ["# Better sums", "a\nb", "mine", "c"]


@pytest.mark.parametrize("text", ["mine", '{"cells": [{}]}', '{"cells": 1}', "[]"])
def test_what_cannot_be_merged_is_left_alone(text, folder, ship):
    ship("01_sums.ipynb", title="# Sums")
    copy_notebooks(folder)
    for name in ("01_sums.ipynb", "01_sums-Copy1.ipynb", "03_sums.ipynb"):
        (folder / name).write_text(text)
    for name in ("01_sums.ipynb", "03_sums.ipynb", "02_sums.ipynb"):
        ship(name, title="# Better sums")
        copy_notebooks(folder)
    assert sources(folder / "02_sums.ipynb") == ["# Better sums"]
    assert [path.read_text() for path in folder.glob("0[13]*")] == [text] * 3


def test_the_first_page_opens_with_its_ticks(folder):
    (folder / "passed").mkdir()
    for name in ("fade_in", "map", "zip"):
        (folder / "passed" / f"{name}.wgsl").touch()
    copy_notebooks(folder)
    (shown,) = (
        x.data["text/markdown"] for c in nbformat.read(folder / FIRST_PAGE, 4).cells for x in c.get("outputs", ())
    )
    assert shown == str(contents(folder)) and shown.count("✓") == 1
    assert "| ✓ | [1. " in shown and "| 2 of 6 | [2. " in shown and "Next is [2. " in shown
