"""The widgets under real keys and clicks. The tests share one JupyterLab, and the last two restart its kernel."""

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
    "debugger": "wl.Explorer('Softmax', shape=(4, 1025), pattern='large', variant='naive')",
    "passes": "wl.Explorer('ReduceSum', shape=70000)",
    "errors": "wl.SweepExplorer(double.against(lambda x: 2 * x, lambda x: {'workgroups': 1 // (x.size - 3)}),"
    " dtypes=['float32'], patterns=['ramp'], shapes=[3, 4])",
    "read at once": "w = wl.SweepExplorer('Hardmax', variants=['naive'], dtypes=['float32'], patterns=['specials'],"
    " shapes=[(8, 5), (9, 5)])\ndisplay(w)\nprint(len(w.sweep.failures), 'failed')",
    "boxed": "import ipywidgets, wgpulab as wl\nipywidgets.HBox([wl.Explorer('Softmax', variant='plain')])",
}
# Longer than the two seconds that anywidget waits for a script.
DELAY_SCRIPTS = """() => {
    const create = URL.createObjectURL, wait = "await new Promise((done) => setTimeout(done, 2500));";
    URL.createObjectURL = (blob) =>
        create(blob.type === "text/javascript" ? new Blob([wait, blob], { type: blob.type }) : blob);
    window.stopDelayingScripts = () => void (URL.createObjectURL = create);
}"""

SCROLL_AREAS = """(root) => [...root.querySelectorAll("*")]
    .filter((node) => /auto|scroll/.test(getComputedStyle(node).overflowY) && node.scrollHeight > node.clientHeight + 1)
    .map((node) => node.className)"""


class Lab:
    def __init__(self, page, run, folder):
        self.page, self.run_at, self.folder = page, run, folder

    def cell(self, name):
        return self.page.locator(f'.jp-CodeCell[data-windowed-list-index="{list(CELLS).index(name)}"]')

    def run(self, name):
        return self.run_at(list(CELLS).index(name))

    def widget(self, name):
        """Runs the cell, and gives its live view and not an earlier one."""
        earlier = self.cell(name).locator(".wl-explorer").element_handles()
        output = self.run(name)
        for each in earlier:
            self.page.wait_for_function("node => !node.isConnected", arg=each)
        return output.locator(".wl-explorer")

    def restart(self):
        self.page.get_by_role("button", name=re.compile("^Restart the kernel( \\(|$)")).click()
        self.page.locator(".jp-Dialog .jp-mod-accept").click()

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

    explorer.get_by_role("button", name="Shrink", exact=True).click()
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
    expect(explorer.locator(".wl-hazard .wl-quote")).to_have_text(
        [re.compile("^line 7, thread 1 "), re.compile("^line 8, thread 0 ")]
    )
    expect(explorer.locator(".cm-lint-marker-error")).to_have_count(2)

    explorer.get_by_role("button", name="line 7, thread 1").click()
    expect(explorer.locator(".wl-stepper")).to_contain_text("Thread 1 writes partial[1] here.")

    explorer.locator("[data-at='[2, 0]']").first.click()
    explorer.get_by_role("button", name="debug it", exact=True).click()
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


def test_a_wrong_element_leads_to_its_step_and_keys_sliders_and_values_move_on_from_there(lab):
    explorer, keys = lab.widget("debugger"), lab.page.keyboard
    explorer.get_by_label("go to index").fill("2, 700")
    keys.press("Enter")
    line, stepper = explorer.locator(".wl-spotlight"), explorer.locator(".wl-stepper")
    expect(stepper).to_contain_text(re.compile(r"iteration 700 \(0–1,024\).*\[2, 700\] is written here"))
    expect(line).to_contain_text(re.compile(r"^\s*store\(.*store\(2750, "))
    expect(line).to_be_in_viewport()
    expect(explorer.get_by_label("thread", exact=True)).to_have_value("2")

    slider = explorer.get_by_label("loop 1").bounding_box()
    lab.page.mouse.move(slider["x"] + slider["width"] * 0.68, slider["y"] + slider["height"] / 2)
    lab.page.mouse.down()
    lab.page.mouse.move(slider["x"] + slider["width"], slider["y"], steps=20)
    lab.page.mouse.up()
    expect(line).to_contain_text("store(3074, ")
    line.locator("[data-source]", has_text="base =").click()
    expect(line).to_contain_text("let base =")
    keys.press("ArrowLeft")
    expect(line).to_contain_text("let stride =")
    keys.press("Home")
    keys.press("ArrowUp")
    expect(stepper.get_by_role("status")).to_have_text("Thread 2 has no earlier step.")
    explorer.get_by_role("button", name="First NaN").click()
    expect(stepper.get_by_role("status")).to_contain_text("The first NaN is made")


@pytest.mark.parametrize("size", [(1024, 768), (1280, 800)])
def test_the_editor_and_the_three_panels_are_in_view_together_with_one_scroll_area(lab, size):
    explorer = lab.cell("debugger").locator(".wl-explorer")
    before = lab.page.viewport_size
    lab.page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    try:
        lab.page.wait_for_function("() => document.querySelector('#jp-main-dock-panel').offsetHeight < innerHeight")
        explorer.locator(".wl-editor").evaluate("node => node.scrollIntoView({ block: 'end' })")
        for each in (*explorer.locator(".wl-body .wl-panel").all(), explorer.locator(".cm-editor")):
            expect(each).to_be_in_viewport(ratio=0.99)
        assert explorer.evaluate(SCROLL_AREAS) == ["cm-scroller"]

        explorer.get_by_role("button", name="Expand").click()
        assert explorer.bounding_box() == {"x": 0, "y": 0, "width": size[0], "height": size[1]}
        lab.page.keyboard.press("Escape")
        expect(explorer.get_by_role("button", name="Expand")).to_be_visible()
    finally:
        lab.page.set_viewport_size(before)


def test_an_edit_stays_when_the_pass_is_switched_during_its_run(lab):
    explorer = lab.widget("passes")
    explorer.get_by_role("button", name="Shader").click()
    explorer.locator("[data-variant=default]").click()
    passes = explorer.get_by_label("pass", exact=True)
    expect(passes.locator("option")).to_have_count(2)
    type_after(explorer, "fn main", "// first")
    lab.page.keyboard.press("Control+Enter")
    passes.select_option(index=1)
    type_after(explorer, "fn main", "// second")
    passes.select_option(index=0)
    expect(scroll_to(explorer, "// first")).to_be_attached()
    explorer.get_by_role("button", name="Run", exact=True).click()
    expect(passes.locator("option")).to_have_text([re.compile("edited")] * 2)


def test_pasted_values_say_how_they_were_read_and_no_box_cuts_its_text(lab):
    explorer = lab.widget("opening")
    explorer.get_by_label("pattern", exact=True).select_option("pasted values")
    explorer.get_by_label("inputs", exact=True).fill("1,5\n2,5")
    expect(explorer.locator(".wl-reading")).to_have_text("Read as float32 2×2, with a comma between two columns.")
    explorer.get_by_role("button", name="Read the commas as decimal points").click()
    expect(explorer.locator(".wl-reading")).to_have_text("Read as float32 2×1.")
    explorer.get_by_label("inputs", exact=True).fill("array([1, 2], dtype=float16)")
    expect(explorer.get_by_label("dtype")).to_have_value("float16")

    explorer.get_by_label("pattern", exact=True).select_option("random")
    op = explorer.get_by_label("op", exact=True)
    op.fill("SkipSimplified")
    lab.page.keyboard.press("Enter")
    expect(explorer.locator(".wl-head")).to_contain_text("SkipSimplifiedLayerNormalization")
    for each in (op, explorer.get_by_label("go to index")):
        assert each.evaluate("node => node.scrollWidth <= node.clientWidth")


def test_a_sweep_takes_a_slow_click_while_it_runs_and_is_cancelled_and_resumed(lab):
    output = lab.widget("sweep")
    page, status = output.first, output.get_by_role("status").first
    wrong = page.locator("[data-cell][data-verdict=wrong]").first
    wrong.hover()
    lab.page.mouse.down()
    expect(status).not_to_have_text(status.inner_text())  # A step has ended between the press and the release.
    lab.page.mouse.up()
    heading = output.locator(".wl-heading")
    expect(heading).to_have_text("float32, shape 5, pattern specials, variant naiveClose")
    expect(output.locator(".wl-head")).to_contain_text("Hardmax of float32 (5,), pattern specials · variant naive")
    expect(output.locator(".wl-head")).to_be_in_viewport()

    cancel = page.get_by_role("button", name="Cancel", exact=True)
    assert cancel.evaluate("node => (node.click(), node.parentElement.textContent)").endswith("running ends…")
    expect(status).to_contain_text("cancelled")
    before = status.inner_text().split()[0]
    page.get_by_role("button", name="Resume").click()
    expect(status).not_to_have_text(re.compile(f"^{before} "))
    cancel.click()
    expect(page.locator(".wl-reason").first).to_contain_text("NaN")

    output.get_by_role("button", name="Shrink", exact=True).click()
    expect(heading).to_contain_text("Shrunk from float32, shape 5")
    output.get_by_role("button", name="Shader").click()
    type_after(output.last, "var winner", "// mine")
    lab.page.keyboard.press("Control+Enter")
    expect(output.locator(".wl-head")).to_contain_text("naive_edited")
    page.locator("[data-cell][data-verdict=exact]").first.click()
    expect(heading).to_have_count(2)
    lab.page.keyboard.press("Control+s")
    lab.wait_until_saved("sweep", "Shrunk from float32, shape 5")
    heading.last.get_by_role("button", name="Close").click()
    expect(heading).to_have_count(1)


def test_a_cell_that_ended_in_an_error_opens_with_its_editor(lab):
    lab.run("magic")
    output = lab.widget("errors")
    output.locator("[data-cell][data-verdict=error]").click()
    expect(output.last.get_by_role("alert")).to_contain_text("ZeroDivisionError")
    expect(output.get_by_label("WGSL")).to_contain_text("fn main")
    output.get_by_label("shape").fill("4")
    expect(output.locator(".wl-head")).to_contain_text("All 4 elements match")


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
    output.get_by_label("find").press_sequentially("z")
    expect(output.first).to_contain_text("Nothing matches “logsumz”.")
    lab.page.keyboard.press("Backspace")
    names.first.click()
    output.get_by_role("button", name="Open it on the inputs that it really got").click()
    expect(output.get_by_role("button", name="Open it on the reference's inputs")).to_be_visible()
    subject = output.locator(".wl-head")
    expect(subject).to_contain_text("ReduceLogSumExp of float32 (1, 8), your own input")
    output.get_by_role("button", name="Shrink", exact=True).click()
    expect(subject).to_contain_text("ReduceLogSumExp of float32 (1, 1), your own input")


def test_a_race_takes_another_workgroup_size_and_its_time_opens(lab):
    output = lab.widget("race")
    expect(output.first).to_contain_text(re.compile(r"default is the fastest.*1\.00×", re.S))
    expect(output.get_by_role("img", name="roofline")).to_be_visible()
    coloured = output.locator("td[style*=rgba] button").first
    expect(coloured).to_have_css("color", coloured.evaluate("node => getComputedStyle(node.parentNode).color"))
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
    explorer.get_by_label("inputs", exact=True).fill("1\t77\t3\n4\t5\t6")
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

    lab.restart()
    expect(cell.get_by_text("Run the cell again")).to_be_visible()
    page.reload()
    expect(cell.get_by_text("model not found")).to_be_attached()
    expect(cell.get_by_text("model not found")).to_be_hidden()
    expect(cell.locator(".wl-verdict")).to_contain_text("All 6 elements")
    cell.get_by_text("Your edit, not run yet").click()
    expect(cell.get_by_text("// not run yet")).to_be_visible()
    expect(lab.cell("read at once").locator(".wl-saved")).to_contain_text("2 wrong")

    lab.run("import")
    explorer = lab.widget("opening")
    explorer.locator(".wl-offers > *", has_text="not run yet").get_by_role("button", name="Restore").click()
    expect(explorer.get_by_label("inputs", exact=True)).to_have_value("1\t77\t3\n4\t5\t6")
    expect(scroll_to(explorer, "// not run yet")).to_be_attached()
    expect(explorer.locator(".wl-offers")).not_to_contain_text("not run yet")


def test_an_edit_in_an_hbox_with_a_dead_kernel_is_kept_as_a_file_and_as_cells_and_offered_back(lab):
    page, explorer = lab.page, lab.widget("boxed")
    explorer.get_by_role("button", name="Shader").click()
    lab.restart()
    expect(lab.cell("boxed").get_by_text("Run the cell again")).to_be_visible()
    type_after(explorer, "sum = workgroup_sum", "sum *= 2.0;")
    with page.expect_download() as download:
        explorer.get_by_role("button", name="Keep as file").click()
    assert "sum *= 2.0;" in Path(download.value.path()).read_text()
    explorer.get_by_role("button", name="Keep as cell").click()

    explorer = lab.widget("boxed")
    explorer.get_by_role("button", name="Restore").click()
    expect(scroll_to(explorer, "sum *= 2.0;")).to_be_attached()
    lab.run_at(len(CELLS))
    expect(lab.run_at(len(CELLS) + 1).locator(".wl-explorer .wl-head")).to_contain_text("a constant factor (0.5")
