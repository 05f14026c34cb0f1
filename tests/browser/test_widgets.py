"""The widgets under real keys and clicks. The tests share one JupyterLab, and the last one restarts its kernel."""

import re
import time
from pathlib import Path

import nbformat
import pytest
from browser import notebook_in_lab, scroll_to
from playwright.sync_api import expect
from user_kernels import DOUBLE

from wgpulab import ui

expect.set_options(timeout=90_000)
pytestmark = pytest.mark.slow

MODEL = """<ir_version: 10, opset_import: ["": 18]> g (float[1, 8] x) => (float[1, 1] y) {
    gain = Constant<value_float = 300.0>() [scale] loud = Mul(x, gain) [pool] y = ReduceLogSumExp(loud) }"""
RACY = """%%wgsl total
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
var<workgroup> partial: array<f32, 2>;
@compute @workgroup_size(2)
fn main(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) row: vec3u) {
    partial[t] = x[2u * row.x + t];
    if t == 0u { y[row.x] = partial[0] + partial[1]; }
}"""
CELLS = {
    "import": "import wgpulab as wl\nprint('ready')",
    "typo": "%%wgsl double\n" + DOUBLE.replace("* x[", "* z["),
    "magic": "%%wgsl double\n" + DOUBLE.replace("2.0 * x[id.x]", "2.0 * min(x[id.x], 20.0)"),
    "explorer": "wl.Explorer(double.against(lambda x: 2 * x), shape=(30, 40), pattern='ramp')",
    "interrupt": "print('started')\nwhile True:\n    double(x=[1.0], y=[1.0], workgroups=1)",
    "racy": RACY,
    "threads": "wl.Explorer(total.as_op('ReduceSum', lambda x: {'workgroups': len(x)}), shape=(3, 2), axes=[1])",
    "sweep": "wl.SweepExplorer('Hardmax', variants=['naive', 'default'], dtypes='all', shapes=[5, (999, 999)])",
    "probe": "wl.ProbeExplorer()",
    "model": f"import onnx.parser\nwl.ModelExplorer(onnx.parser.parse_model({MODEL!r}), variant='naive')",
    "race": "wl.RaceExplorer('MaxPool', variants=['default'], shapes=['1x2x8x8'])",
    "opening": "wl.Explorer()",
    "read at once": "w = wl.SweepExplorer('Hardmax', variants=['naive'], dtypes=['float32'], patterns=['specials'],"
    " shapes=[(8, 5), (9, 5)])\ndisplay(w)\nprint(len(w.sweep.failures), 'failed')",
}
# Longer than the two seconds that anywidget waits for a script.
DELAY_SCRIPTS = """() => {
    const create = URL.createObjectURL, wait = "await new Promise((done) => setTimeout(done, 2500));";
    URL.createObjectURL = (blob) =>
        create(blob.type === "text/javascript" ? new Blob([wait, blob], { type: blob.type }) : blob);
    window.stopDelayingScripts = () => void (URL.createObjectURL = create);
}"""


class Lab:
    def __init__(self, page, run, folder):
        self.page, self._run, self.folder = page, run, folder

    def cell(self, name):
        return self.page.locator(f'.jp-CodeCell[data-windowed-list-index="{list(CELLS).index(name)}"]')

    def run(self, name):
        return self._run(list(CELLS).index(name))

    def widget(self, name):
        """Runs the cell, and gives its live view and not an earlier one."""
        earlier = self.cell(name).locator(".wl-explorer").element_handles()
        output = self.run(name)
        for each in earlier:
            self.page.wait_for_function("node => !node.isConnected", arg=each)
        return output.locator(".wl-explorer")

    def _saved_outputs(self, name):
        try:
            return str(nbformat.read(self.folder / "test.ipynb", 4).cells[list(CELLS).index(name)].outputs)
        except (nbformat.reader.NotJSONError, UnicodeDecodeError):  # Jupyter is writing it
            return ""

    def wait_until_saved(self, name, text):
        deadline = time.monotonic() + 60
        while text not in self._saved_outputs(name):
            assert time.monotonic() < deadline, f"{text!r} was never saved"
            self.page.wait_for_timeout(300)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    (folder / "JUPYTER_DATA_DIR").mkdir()  # for the extension as it is built now, and not as it was when installed
    (folder / "JUPYTER_DATA_DIR/labextensions").symlink_to(Path(ui.__file__).with_name("built") / "labextensions")
    settings = folder / "JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/notebook-extension"
    settings.mkdir(parents=True)
    (settings / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')  # so every cell can be clicked
    with notebook_in_lab(folder, *CELLS.values(), height=1600) as (page, run):
        expect(run(0)).to_contain_text("ready")
        yield Lab(page, run, folder / "wgpulab-notebooks")


def type_after(explorer, line, text):
    scroll_to(explorer, line).click(position={"x": 2, "y": 5})
    explorer.page.keyboard.press("End")
    explorer.page.keyboard.press("Enter")
    explorer.page.keyboard.type(text)


def test_a_wgsl_cell_is_numbered_coloured_and_commented_as_wgsl(lab):
    line = lab.cell("magic").locator(".cm-line", has_text="fn main")
    expect(line.locator("span").first).to_have_css("font-weight", "700")
    expect(lab.cell("magic").locator(".cm-lineNumbers")).to_contain_text("10")
    line.click()
    lab.page.keyboard.press("Control+/")
    expect(line).to_have_text(re.compile("^// fn main"))
    lab.page.keyboard.press("Control+/")
    expect(line).to_have_text(re.compile("^fn main"))


def test_write_explore_shrink_save_and_fix_a_kernel(lab):
    page = lab.page
    expect(lab.run("typo")).to_contain_text("line 8, column 25")
    lab.run("magic")
    explorer = lab.widget("explorer")
    verdict, card = explorer.locator(".wl-verdict"), explorer.locator(".wl-card")
    expect(verdict).to_contain_text("1,179 of 1,200")

    explorer.get_by_role("button", name="Worst").click()
    expect(card).to_contain_text(re.compile(r"\[29, 39\] is wrong.*2398\.0.*Fed by 1 of Input 0:\s+\[29, 39\]", re.S))
    page.keyboard.press("N")
    expect(card).to_contain_text("[0, 21] is wrong")
    page.keyboard.press("ArrowLeft")
    expect(card).to_contain_text("[0, 20] is exact")
    explorer.get_by_role("button", name="Repeat").click()
    expect(explorer.locator(".wl-remark")).to_contain_text("every element kept its bits")

    explorer.get_by_role("button", name="Shrink").click()
    expect(verdict).to_contain_text("The one element differs")
    explorer.get_by_role("button", name="Save as").click()
    expect(explorer.locator(".wl-remark")).to_contain_text("double_wrong_1.md")
    assert "min(x[id.x], 20.0)" in (lab.folder / "double_wrong_1.md").read_text()

    text = explorer.get_by_label("WGSL")
    type_after(explorer, "min(x", "y[id.x] = 2.0 * x[id.x];")  # not run: the change of pattern must bring it along
    explorer.get_by_label("pattern", exact=True).select_option("ramp")
    explorer.get_by_role("button", name="1025").click()
    expect(verdict).to_contain_text("All 4,100 elements match")
    explorer.get_by_role("button", name="Reset").click()
    expect(verdict).to_contain_text("wrong")
    expect(text).not_to_contain_text("2.0 * x[id.x]")
    page.keyboard.press("Control+z")  # Reset has left the focus in the editor.
    expect(text).to_contain_text("2.0 * x[id.x]")
    page.keyboard.press("Escape")
    expect(lab.cell("explorer")).to_be_focused()

    looping = lab.run("interrupt")
    expect(looping).to_contain_text("started")
    page.get_by_role("button", name="Interrupt the kernel").click()
    expect(looping).to_contain_text("KeyboardInterrupt")
    expect(lab.widget("explorer").locator(".wl-verdict")).to_contain_text("1,179 of 1,200")


def test_an_error_is_marked_and_stays_until_it_is_undone(lab):
    explorer, keys = lab.widget("opening"), lab.page.keyboard
    explorer.locator("[data-variant=naive]").click()
    expect(explorer.locator(".wl-verdict")).to_contain_text("wrong")
    explorer.get_by_role("button", name="Shader").click()
    type_after(explorer, "var winner", "let t = 1i; let sum = t + row;")
    expect(explorer.locator(".cm-lint-marker-error")).to_have_count(1)  # before it has run
    keys.press("Shift+Enter")
    alert = explorer.get_by_role("alert")
    expect(alert).to_contain_text("`t` is i32 and `row` is u32")

    explorer.locator("[data-at]").nth(1).click()
    expect(explorer.locator(".wl-card")).to_contain_text("[0, 1]")
    expect(alert).to_be_visible()
    expect(explorer.get_by_text("Out of date")).to_be_visible()
    expect(explorer.get_by_role("button", name="Save as")).to_be_disabled()

    text = explorer.get_by_label("WGSL")
    for _ in range(40):
        text.press("Control+z")
    keys.press("Control+Enter")
    expect(alert).to_have_count(0)
    expect(explorer.locator(".wl-head")).to_contain_text("variant naive ·")


def test_three_kernels_are_side_by_side_and_an_edit_starts_from_plain(lab):
    explorer = lab.widget("opening")
    sides, head = explorer.locator(".wl-switch button"), explorer.locator(".wl-head")
    expect(sides).to_have_text([re.compile(x) for x in ("^naive✗ wrong", "^plain✓ exact", "^default✓ exact")])
    explorer.get_by_role("button", name="Shader").click()
    expect(head).to_contain_text("variant plain ·")
    expect(explorer.get_by_text("Edits start from plain")).to_be_visible()

    type_after(explorer, "let magnitude", "if index == 0u { return Candidate(-HIGHEST, 0u); }")
    lab.page.keyboard.press("Control+Enter")
    expect(sides.last).to_contain_text("plain_edited✗ wrong")
    for variant, words in (("naive", "as a textbook has it"), ("plain", "Not handled")):
        explorer.locator(f"[data-variant={variant}]").click()
        expect(head).to_contain_text(f"variant {variant} ·")
        expect(scroll_to(explorer, words)).to_be_attached()
    sides.last.click()
    expect(scroll_to(explorer, "if index == 0u")).to_be_attached()

    explorer.locator("[data-variant=default]").click()
    explorer.get_by_label("dtype").select_option("float16")
    expect(explorer.locator("[data-variant=plain]")).to_contain_text("cannot run")
    expect(explorer.locator(".wl-verdict")).to_contain_text("exact")


def test_a_race_shows_its_two_accesses_and_an_element_its_thread(lab):
    lab.run("racy")
    explorer = lab.widget("threads")
    expect(explorer.locator(".wl-hazard .wl-quote")).to_have_text([re.compile("^line 7 "), re.compile("^line 8 ")])
    expect(explorer.locator(".cm-lint-marker-error")).to_have_count(2)

    explorer.locator("[data-at='[2, 0]']").first.click()
    explorer.get_by_role("button", name="debug it").click()
    expect(explorer.get_by_label("workgroup")).to_have_value("2")
    expect(explorer.locator(".wl-spotlight")).to_contain_text("y[row.x]")
    lit = explorer.locator("td.wl-lit")
    assert [each.get_attribute("data-at") for each in lit.all()] == ["[2, 0]", "[2, 1]"]
    explorer.locator(".cm-lineNumbers").get_by_text("7", exact=True).click()
    lab.page.keyboard.press("]")
    expect(explorer.locator(".wl-spotlight")).to_contain_text(re.compile(r"partial\[1\] = .*x\[5\] = "))
    expect(explorer.locator(".wl-memory .wl-legend")).to_contain_text("race")

    type_after(explorer, "partial[t] =", "workgroupBarrier();")
    lab.page.keyboard.press("Control+Enter")
    expect(explorer.locator(".wl-verdict")).to_contain_text(re.compile("exact|close"))
    expect(explorer.locator(".cm-lint-marker-error")).to_have_count(0)


def test_a_sweep_is_cancelled_and_resumed_and_a_cell_opens_in_view(lab):
    output = lab.widget("sweep")
    page, status = output.first, output.get_by_role("status").first
    expect(page.locator("[data-cell][data-verdict=wrong]").first).to_be_attached()
    page.get_by_role("button", name="Cancel", exact=True).click()
    expect(status).to_contain_text("cancelled")
    before = status.inner_text().split()[0]
    page.get_by_role("button", name="Resume").click()
    expect(status).not_to_have_text(re.compile(f"^{before} "))
    page.get_by_role("button", name="Cancel", exact=True).click()
    expect(page.locator(".wl-reason").first).to_contain_text("NaN")
    page.locator("[data-cell][data-verdict=wrong]").first.click()
    expect(page.locator(".wl-opened")).to_have_text("float32, shape 5, pattern specials, variant naive")
    expect(output.locator(".wl-head")).to_contain_text("Hardmax of float32 (5,), pattern specials · variant naive")
    expect(output.locator(".wl-head")).to_be_in_viewport()


def test_adapters_are_probed_side_by_side(lab):
    output = lab.widget("probe")
    expect(output).to_contain_text("subnormal in compare")
    output.locator("[aria-pressed=false]").first.click()
    expect(output.locator(".wl-facts th[scope=col]")).to_have_count(2)
    expect(output.locator("img")).to_be_visible()


def test_a_models_nodes_are_sorted_and_the_wrong_one_opens_and_shrinks(lab):
    output = lab.widget("model")
    expect(output.locator(".wl-model")).to_contain_text("First wrong node: pool")
    expect(output.get_by_role("img", name="Each node's error")).to_be_visible()
    names = output.locator(".wl-nodes [data-cell]")
    expect(names).to_have_text(["scale", "pool"])
    output.get_by_role("button", name="verdict").click()
    expect(names).to_have_text(["pool", "scale"])
    output.get_by_label("find").press_sequentially("logsum")
    expect(names).to_have_text(["pool"])
    names.first.click()
    output.get_by_role("button", name="Open it on the inputs that it really got").click()
    expect(output.get_by_role("button", name="Open it on the reference's inputs")).to_be_visible()
    subject = output.locator(".wl-head")
    expect(subject).to_contain_text("ReduceLogSumExp of float32 (1, 8), your own input")
    output.get_by_role("button", name="Shrink").click()
    expect(subject).to_contain_text("ReduceLogSumExp of float32 (1, 1), your own input")


def test_a_race_takes_another_workgroup_size_and_its_time_opens(lab):
    output = lab.widget("race")
    expect(output.first).to_contain_text(re.compile(r"default is the fastest.*1\.00×", re.S))
    expect(output.get_by_role("img", name="roofline")).to_be_visible()
    output.get_by_label("workgroup").select_option("32")
    output.get_by_role("button", name="Add to the race").click()
    lap = output.get_by_role("row").filter(has_text="walk:workgroup=32").get_by_role("button")
    expect(lap).to_have_text(re.compile(r"\d\.\d"))
    lap.click()
    expect(output.locator(".wl-head")).to_contain_text("variant walk:workgroup=32")


def test_a_result_is_waited_for_and_widgets_answer_although_their_script_loads_slowly(lab):
    lab.page.evaluate(DELAY_SCRIPTS)
    try:
        explorer = lab.widget("opening")
        explorer.locator("[data-variant=naive]").click()
        expect(explorer.locator(".wl-verdict")).to_contain_text("wrong")
        output = lab.run("read at once")
        expect(output).to_contain_text("2 failed")
        expect(output.locator(".wl-explorer").get_by_role("status")).to_contain_text("2 of 2")
    finally:
        lab.page.evaluate("window.stopDelayingScripts()")


def test_what_was_typed_survives_a_reload_a_save_and_a_new_kernel(lab):
    page, explorer, cell = lab.page, lab.widget("opening"), lab.cell("opening")
    explorer.get_by_label("pattern", exact=True).select_option("pasted values")
    explorer.get_by_label("inputs").fill("1\t77\t3\n4\t5\t6")
    expect(explorer.locator(".wl-repeat")).to_contain_text("2x3:1.0,77.0")
    expect(cell.locator(".wl-saved")).to_be_hidden()
    page.keyboard.press("Control+s")
    lab.wait_until_saved("opening", r"1\t77\t3")

    page.reload()  # the kernel lives on, and so does the widget
    explorer.get_by_role("button", name="Shader").click()
    expect(explorer.get_by_text("Edits start from plain")).to_be_visible()
    type_after(explorer, "//", "// not run yet")
    page.keyboard.press("Control+s")
    lab.wait_until_saved("opening", "// not run yet")

    page.get_by_role("button", name=re.compile("^Restart the kernel( \\(|$)")).click()
    page.locator(".jp-Dialog .jp-mod-accept").click()
    expect(cell.get_by_text("Run the cell again")).to_be_visible()
    page.reload()
    expect(cell.get_by_text("model not found")).to_be_attached()
    expect(cell.get_by_text("model not found")).to_be_hidden()
    expect(cell.locator(".wl-verdict")).to_contain_text("All 6 elements")
    cell.get_by_text("Your edit, not run yet").click()
    expect(cell.get_by_text("// not run yet")).to_be_visible()
    expect(lab.cell("read at once").locator(".wl-saved")).to_contain_text("2 wrong")
