"""The tab's GPU and a saved page, in Firefox."""

import nbformat
import pytest
from browser import jupyter_lab
from firefox import PROGRAM, firefox_tab
from user_kernels import DOUBLE

import wgpulab as wl

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not PROGRAM, reason="Firefox is not installed")]
CELL = f"""import wgpulab as wl
kernel = wl.Kernel({DOUBLE!r}, timeout=60).against(lambda x: 2 * x)
reports = [wl.check(op, adapter="browser") for op in (kernel, *OPS)]
print("failed:", [str(each.case) for each in reports if not each.ok], "on", reports[0].ran_on, "done")"""


def run_in_tab(folder, cell, seconds=120):
    (folder / "wgpulab-notebooks").mkdir()
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)], metadata=kernel)
    nbformat.write(notebook, folder / "wgpulab-notebooks" / "test.ipynb")
    with jupyter_lab(folder) as (address, token), firefox_tab(folder) as tab:
        tab.goto(f"{address.replace('localhost', '127.0.0.1')}/lab/tree/test.ipynb?token={token}")
        tab.text("#jp-main-statusbar", r"\| Idle")
        tab.evaluate("document.querySelector('.jp-CodeCell .cm-content').focus()")
        tab.press_shift_enter()
        return tab.text(".jp-OutputArea", "done|Error", seconds)


def test_a_kernel_and_some_ops_run_on_the_tabs_gpu(tmp_path):
    said = run_in_tab(tmp_path, CELL.replace("OPS", "['Softmax', 'MatMul', 'TopK', 'Conv', 'CumSum', 'ScatterND']"))
    assert "failed: [] on" in said and "this tab's Firefox" in said


def test_a_saved_page_runs_again(tmp_path):
    page = wl.save(wl.check("Transpose", shape=(3, 70)), tmp_path / "case.html")
    with firefox_tab(tmp_path) as tab:
        tab.goto(page.as_uri())
        assert tab.text("#verdict", "exact|mismatch|Could not").startswith("exact: 0 outside the error bound")
