"""From a kernel that is wrong somewhere to a small reproduction, in a real JupyterLab."""

import re

import pytest
from browser import notebook_in_lab
from playwright.sync_api import expect
from user_kernels import DOUBLE

expect.set_options(timeout=90_000)

MODEL = """<ir_version: 10, opset_import: ["": 18]> g (float[1, 8] x) => (float[1, 1] y) {
    gain = Constant<value_float = 300.0>() [scale] loud = Mul(x, gain) [pool] y = ReduceLogSumExp(loud) }"""
CELLS = {
    "import": "import wgpulab as wl\nprint('ready')",
    "typo": "%%wgsl double\n" + DOUBLE.replace("* x[", "* z["),
    "magic": "%%wgsl double\n" + DOUBLE.replace("2.0 * x[id.x]", "2.0 * min(x[id.x], 20.0)"),
    "explorer": "wl.Explorer(double.against(lambda x: 2 * x), shape=(30, 40), pattern='ramp')",
    "interrupt": "print('started')\nwhile True:\n    double(x=[1.0], y=[1.0], workgroups=1)",
    "sweep": "wl.SweepExplorer('Hardmax', variants=['naive', 'default'], dtypes='all', shapes=range(5, 25))",
    "probe": "wl.ProbeExplorer()",
    "model": f"import onnx.parser\nwl.ModelExplorer(onnx.parser.parse_model({MODEL!r}), variant='naive')",
    "race": "wl.RaceExplorer('MaxPool', variants=['default'], shapes=['1x2x8x8'])",
    "opening": "wl.Explorer()",
    "small sweep": "wl.SweepExplorer('Relu', dtypes=['float32'], patterns=['random'], shapes=[3, 4])",
}
# Longer than the two seconds that anywidget waits for a script.
DELAY_SCRIPTS = """() => {
    const create = URL.createObjectURL, wait = "await new Promise((done) => setTimeout(done, 2500));";
    URL.createObjectURL = (blob) =>
        create(blob.type === "text/javascript" ? new Blob([wait, blob], { type: blob.type }) : blob);
    window.stopDelayingScripts = () => void (URL.createObjectURL = create);
}"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with notebook_in_lab(folder, *CELLS.values(), height=3000) as (page, run):
        expect(run(0)).to_contain_text("ready")
        yield page, lambda name: run(list(CELLS).index(name)), folder / "wgpulab-notebooks"


@pytest.mark.slow
def test_write_explore_shrink_save_and_fix_a_kernel(lab):
    page, run, folder = lab
    expect(run("typo")).to_contain_text("line 8, column 25")
    run("magic")
    explorer = run("explorer").locator(".wl-explorer")
    verdict, card = explorer.locator(".wl-verdict"), explorer.locator(".wl-element")
    expect(verdict).to_contain_text("1,179 of 1,200")

    explorer.get_by_role("button", name="Worst").click()
    expect(card).to_contain_text(re.compile(r"\[29, 39\] is wrong.*2398\.0.*Fed by 1 of input 0", re.S))
    page.keyboard.press("n")
    expect(card).to_contain_text("[0, 21] is wrong")
    page.keyboard.press("ArrowLeft")
    expect(card).to_contain_text("[0, 20] is exact")
    explorer.get_by_role("button", name="Repeat").click()
    expect(explorer.locator(".wl-remark")).to_contain_text("every element kept its bits")

    explorer.get_by_role("button", name="Shrink").click()
    expect(verdict).to_contain_text("The one element differs")
    explorer.get_by_role("button", name="Save as").click()
    expect(explorer.locator(".wl-remark")).to_contain_text("double_wrong_1.md")
    assert "min(x[id.x], 20.0)" in (folder / "double_wrong_1.md").read_text()

    explorer.get_by_text("The WGSL that ran").click()
    text = explorer.get_by_label("WGSL")
    text.fill(DOUBLE.replace("2.0", "two"))
    text.press("Control+Enter")
    expect(explorer.get_by_role("alert")).to_contain_text("line 7, column 19")
    text.fill(DOUBLE)  # not run: the change of pattern must bring it along
    explorer.get_by_label("pattern", exact=True).select_option("ramp")
    expect(verdict).to_contain_text("exact")
    page.once("dialog", lambda dialog: dialog.dismiss())
    explorer.get_by_role("button", name="Reset").click()
    expect(text).to_have_value(DOUBLE)
    page.once("dialog", lambda dialog: dialog.accept())
    explorer.get_by_role("button", name="Reset").click()
    expect(text).to_have_value(re.compile("min"))

    looping = run("interrupt")
    expect(looping).to_contain_text("started")
    page.get_by_role("button", name="Interrupt the kernel").click()
    expect(looping).to_contain_text("KeyboardInterrupt")
    expect(run("explorer").locator(".wl-verdict")).to_contain_text("1,179 of 1,200")


@pytest.mark.slow
def test_a_sweep_is_cancelled_and_a_cell_opens(lab):
    output = lab[1]("sweep")
    expect(output.locator("[data-cell][data-verdict=wrong]").first).to_be_attached()
    output.get_by_role("button", name="Cancel", exact=True).click()
    expect(output.get_by_role("status").first).to_contain_text("cancelled")
    output.locator("[data-cell][data-verdict=wrong]").first.click()
    expect(output.locator(".wl-context")).to_contain_text("Hardmax of float32 (5,), pattern specials · variant naive")


@pytest.mark.slow
def test_adapters_are_probed_side_by_side(lab):
    output = lab[1]("probe")
    expect(output).to_contain_text("subnormal in compare")
    for box in output.get_by_role("checkbox").all():
        box.check()
    expect(output.locator(".wl-facts th[scope=col]")).to_have_count(output.get_by_role("checkbox").count())
    expect(output.locator("img")).to_be_visible()


@pytest.mark.slow
def test_a_models_nodes_are_sorted_and_the_wrong_one_opens_and_shrinks(lab):
    output = lab[1]("model")
    expect(output.locator(".wl-model")).to_contain_text("First wrong node: pool")
    expect(output.get_by_role("img", name="Each node's error")).to_be_visible()
    names = output.locator(".wl-nodes [data-cell]")
    expect(names).to_have_text(["scale", "pool"])
    output.get_by_role("button", name="verdict").click()
    expect(names).to_have_text(["pool", "scale"])
    names.first.click()
    subject = output.locator(".wl-context").last
    expect(subject).to_contain_text("ReduceLogSumExp of float32 (1, 8), your own input")
    output.get_by_role("button", name="Shrink").click()
    expect(subject).to_contain_text("ReduceLogSumExp of float32 (1, 1), your own input")


@pytest.mark.slow
def test_a_race_takes_another_workgroup_size_and_its_time_opens(lab):
    output = lab[1]("race")
    expect(output).to_contain_text("default is the fastest")
    expect(output.get_by_role("img", name="roofline")).to_be_visible()
    output.get_by_label("workgroup").select_option("32")
    output.get_by_role("button", name="Add to the race").click()
    time = output.get_by_role("row").filter(has_text="walk:workgroup=32").get_by_role("button")
    expect(time).to_have_text(re.compile(r"\d\.\d"))
    time.click()
    expect(output.locator(".wl-context").last).to_contain_text("variant walk:workgroup=32")


@pytest.mark.slow
def test_widgets_answer_although_their_script_loads_slowly(lab):
    page, run, _ = lab
    page.evaluate(DELAY_SCRIPTS)
    try:
        explorer = run("opening").locator(".wl-explorer")
        explorer.locator("[data-variant=naive]").click()
        expect(explorer.locator(".wl-verdict")).to_contain_text("wrong")
        expect(run("small sweep").get_by_role("status")).to_contain_text("2 of 2")
    finally:
        page.evaluate("window.stopDelayingScripts()")
