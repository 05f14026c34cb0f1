"""Every lesson runs, shows what its prose says, and keeps to the course's conventions.

A cell's `must_show` metadata is a regular expression for its text, on any driver. The tags `setup`, `answer`, `grade`
and `solution` mark the exercise's cells.
"""

import re

import nbformat
import pytest
from course import EXERCISES, FIRST_PAGE, LESSONS, NOTEBOOKS, cells_of, tagged
from jupyter_client.manager import start_new_kernel

COLUMNS = 96  # of code, in JupyterLab at 1280 px beside the file browser

every_lesson = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a cell and gives its text. The notebooks share a Jupyter kernel, as starting one is most of their cost."""
    manager, client = start_new_kernel(cwd=tmp_path_factory.mktemp("course"))

    def run_cell(source):
        shown = []

        def keep(message):
            content = message["content"]
            if content.get("name") != "stderr":
                shown.append(content.get("text") or content.get("data", {}).get("text/plain", ""))
            # A picture that fails to draw only shows as an error among the outputs.
            assert message["msg_type"] != "error", f"{source}\n{content['ename']}: {content['evalue']}"

        reply = client.execute_interactive(source, output_hook=keep, timeout=300, stop_on_error=False)["content"]
        assert reply["status"] == "ok", f"{source}\n{reply['evalue']}"
        return re.sub(r"\r.*\r", "", "".join(shown))  # a slow machine shows progress, and then wipes it

    run_cell("from wgpulab.ui.tab import channel; channel._SILENT_SECONDS = 0.1")  # There is no tab to wait for.
    yield run_cell
    client.stop_channels()
    manager.shutdown_kernel()


@pytest.mark.slow
@every_notebook
def test_a_lesson_shows_what_it_says(path, adapter, run):
    run(f"%reset -f\n%env WGPULAB_ADAPTER={adapter.name}")
    for cell in cells_of(path):
        if cell.cell_type == "code":
            shown = run(cell.source)
            assert re.search(cell.metadata.get("must_show", ""), shown), f"{cell.source}\n{shown}"


@every_notebook
def test_stored_outputs_are_current_and_say_where_they_come_from(path):
    nbformat.validate(nbformat.read(path, as_version=4))
    text = path.read_text(encoding="utf-8")
    assert len(text) < 250_000 and "widget-view" not in text and "clock drifted" not in text
    for cell in cells_of(path):
        label, *stored = [each.get("text") or each.data["text/plain"] for each in cell.get("outputs", ())] or [None]
        assert label is None or "from another machine" in label, "run scripts/refresh_notebooks.py"
        assert re.search(cell.metadata.get("must_show", ""), "".join(stored)), "run scripts/refresh_notebooks.py"


@every_lesson
def test_a_lesson_links_to_its_neighbours_and_to_the_manual(path):
    at, cells = LESSONS.index(path), cells_of(path)
    assert cells[0].source.startswith(f"# {int(path.name[:2])}. ")
    for cell in (cells[0], cells[-1]):
        for word, neighbours in (("Previous", LESSONS[:at][-1:]), ("Next", LESSONS[at + 1 :][:1])):
            assert re.findall(rf"{word}: \[.*?\]\((.*?)\)", cell.source) == [each.name for each in neighbours]
        assert all(f"({x})" in cell.source for x in (FIRST_PAGE.name, "../docs/index.md", "../docs/reference/wgsl.md"))


@every_notebook
def test_every_link_leads_to_a_file(path):
    prose = "\n".join(cell.source for cell in cells_of(path) if cell.cell_type == "markdown")
    targets = re.findall(r"\]\(([\w./-]+\.(?:ipynb|md))\)", prose)
    assert targets and [each for each in targets if not (path.parent / each).exists()] == []
    numbered = re.findall(r"\[(?:[^]]*[Ll]esson )?(\d+)\b[^]]*\]\((\d+)_", prose)
    assert [pair for pair in numbered if int(pair[0]) != int(pair[1])] == []


@every_notebook
def test_code_fits_the_window_and_plots_suit_both_themes(path):
    for cell in cells_of(path):
        blocks = [cell.source] if cell.cell_type == "code" else re.findall(r"```.*?```", cell.source, re.DOTALL)
        assert [line for block in blocks for line in block.splitlines() if len(line) > COLUMNS] == []
        assert "pyplot" not in cell.source, "use wgpulab.tutorial.plot"


@every_lesson
def test_an_exercise_says_where_to_start_and_has_a_whole_solution(path):
    cells = cells_of(path)
    setup, answer, grade, solution = (tagged(path, tag) for tag in ("setup", "answer", "grade", "solution"))
    at, exercise = cells.index(setup[0]), [*setup, *answer, *grade]
    assert "You can start here" in cells[at - 1].source and answer[0].source.startswith("%%wgsl answer\n")
    assert len(grade) > 1 or cells[at : at + len(exercise)] == exercise
    assert all(cell.cell_type == "code" and cell.metadata.jupyter.source_hidden for cell in solution)
    # They have names of their own, so that running every cell neither passes the starter nor replaces an answer.
    assert all(re.match(r"%%wgsl solution\n|def solution_", cell.source) for cell in solution)
    hints = " ".join(cell.source for cell in cells[at:] if cell.cell_type == "markdown")
    for name in re.findall(r"\b(wl|np|show_bits|plot)[.(]", hints):
        assert re.search(rf"import .*\b{name}\b", setup[0].source)


def test_each_exercise_has_a_name_of_its_own():
    assert len(EXERCISES) == sum(len(tagged(path, "grade")) for path in LESSONS)


@pytest.mark.parametrize(
    ("used", "taught"),
    [
        (r"\bstruct ", "A struct groups values"),
        (r"fn (?!main)", "A function gives the types"),
        (r"\(&", "makes a pointer"),
        (r"\bloop \{", "while True"),
        (r"\bselect\(", "select(if false, if true"),
        (r"var<workgroup>", "declared with `var<workgroup>`"),
        (r"workgroupBarrier", "`workgroupBarrier()` makes each thread wait"),
        (r"\boverride ", "An `override` is a constant"),
        (r"atomic<", "`atomicAdd` makes the three steps one"),
    ],
)
def test_a_part_of_wgsl_is_taught_where_it_is_first_used(used, taught):
    cells = [cell for path in LESSONS for cell in cells_of(path)]
    first = next(at for at, cell in enumerate(cells) if cell.cell_type == "code" and re.search(used, cell.source))
    assert any(taught in cell.source for cell in cells[: first + 1])
