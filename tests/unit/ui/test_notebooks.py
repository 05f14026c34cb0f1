"""Every walkthrough runs, shows what its prose says, and has an exercise that only a right answer passes.

A cell's `must_show` metadata is a regular expression for its text, on any driver. Tags mark the exercise's cells.
"""

import re

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

from wgpulab.core import resources

NOTEBOOKS = sorted(resources.NOTEBOOKS.glob("*.ipynb"))
# For each notebook, slips that turn its solution into a plausible wrong answer.
SLIPS = {
    "01": [
        ("bits & 0x7fffffffu", "bits ^ 0x80000000u"),
        ("bits & 0x7fffffffu", "bitcast<u32>(abs(bitcast<f32>(bits)))"),
    ],
    "02": [
        ("<= key", "< key"),
        ("!is_nan(leader) && ", ""),
        ("!is_nan(challenger) && ", ""),
        ("-magnitude", "~magnitude"),
    ],
    "03": [("2147483647i", "2147483646i"), ("k = 0u", "k = 1u")],
    "04": [("axis < 8u", "axis < 7u"), ("term < terms.count", "term < max(terms.count, 1u)")],
    "05": [("if attempt.exchanged { break; }", "if true { break; }")],
    "06": [("select(255i, 127i, is_signed)", "127i"), ("select(255i, 127i, is_signed)", "255i")],
    "07": [
        ("(value - top) - log(sum)", "value - log(sum * exp(top))"),
        ("(value - top) - log(sum)", "value - (top + log(sum))"),
    ],
    "08": [("row < sizes.rows", "row < min(sizes.rows, 2u * groups)"), ("row < sizes.rows", "row <= sizes.rows")],
    "09": [("row >= sizes.m || k >= sizes.k", "row >= sizes.m"), ("k >= sizes.k || column", "column")],
    "11": [("clamp(v, -10.0, 10.0)", "v"), ("abs(v) < 0.1", "v < 0.1"), ("-10.0, 10.0", "-4.0, 4.0")],
    "10": [("k < length", "k < length / 64u * 64u"), ("x[row * length + k]", "i32(f32(x[row * length + k]))")],
}
_FUNCTION = re.compile(r"^(?:@compute.*\n)?fn (\w+)\((?:.*\}$|[\s\S]*?^\})", re.MULTILINE)


@pytest.fixture(scope="module")
def run():
    """Runs a cell and gives its text. The notebooks share a Jupyter kernel, as starting one is most of their cost."""
    manager, client = start_new_kernel()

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

    yield run_cell
    client.stop_channels()
    manager.shutdown_kernel()


def tagged(notebook, tag):
    (cell,) = [cell for cell in notebook.cells if tag in cell.metadata.get("tags", ())]
    return cell.source


def solved(notebook):
    """The exercise's kernel, with the solution's functions in place of its own."""
    (solution,) = re.findall(r"```wgsl\n(.*?)```", tagged(notebook, "solution"), re.DOTALL)
    replaced = _FUNCTION.findall(solution)
    return _FUNCTION.sub(lambda match: "" if match[1] in replaced else match[0], tagged(notebook, "answer")) + solution


@pytest.mark.slow
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_walkthrough_is_true_and_its_grader_is_fair(path, adapter, run):
    notebook = nbformat.read(path, as_version=4)
    run(f"%reset -f\n%env WGPULAB_ADAPTER={adapter.name}")
    for cell in notebook.cells:
        if cell.cell_type == "code":
            shown = run(cell.source)
            assert re.search(cell.metadata.get("must_show", ""), shown), f"{cell.source}\n{shown}"

    def graded(answer):
        run(answer)
        return run(tagged(notebook, "grade"))

    solution = solved(notebook)
    assert (shown := graded(solution)).startswith("Passed"), shown
    idle = re.sub(r"(fn main\([\s\S]*?\) \{\n)[\s\S]*?^\}", r"\1}", solution, count=1, flags=re.MULTILINE)
    for wrong in [idle, *(solution.replace(right, slip) for right, slip in SLIPS[path.name[:2]])]:
        assert graded(wrong).startswith("Not yet"), wrong


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_walkthrough_reads_without_running(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert path.stat().st_size < 150_000 and "widget-view" not in path.read_text(encoding="utf-8")
    for cell in notebook.cells:
        stored = (each.get("text") or each.data["text/plain"] for each in cell.get("outputs", ()))
        assert re.search(cell.metadata.get("must_show", ""), "".join(stored)), "run scripts/refresh_notebooks.py"
        assert all((path.parent / name).exists() for name in re.findall(r"\]\((\w+\.ipynb)\)", cell.source))
