"""The Explorer's logic and a Report's HTML, without a browser."""

import re
from dataclasses import replace

import numpy as np
import pytest
from faces import act, change, edit
from user_kernels import DOUBLE

import wgpulab as wl
from wgpulab.core.resources import SHADERS


def controls(explorer):
    return {control["name"]: control for row in explorer._state.panel["rows"] for control in row}


def test_it_opens_on_a_case_that_naive_gets_wrong(adapter):
    explorer = wl.Explorer(adapter=adapter)
    assert [(side["variant"], side["verdict"]) for side in explorer._state.panel["switch"]] == [
        ("naive", "wrong"),
        ("plain", "exact"),
        ("default", "exact"),
    ]
    assert "wl-verdict" in explorer.static_html()


@pytest.mark.slow
@pytest.mark.parametrize("op", [op.name for op in wl.ops()])
def test_every_op_works_as_picked_and_at_every_preset(op):
    explorer = wl.Explorer()
    assert change(explorer, op=op) is None and explorer.report.case.op == op
    assert explorer.report.ok
    for _, shape in controls(explorer)["shape"]["presets"]:
        assert change(explorer, shape=shape) is None and explorer.report.ok, shape


@pytest.mark.parametrize(
    ("name", "value", "blamed"),
    [
        ("shape", "4y5", "shape"),
        ("shape", "99999x99999", "shape"),
        ("axis", "7", "axis"),
        ("seed", "", "seed"),
        ("variant", "vec4", "variant"),
        ("shape", "()", "axis"),
    ],
)
def test_bad_input_is_pinned_to_its_control_and_keeps_the_last_result(name, value, blamed):
    explorer = wl.Explorer()
    report, html, before = explorer.report, explorer._state.html, controls(explorer)[name]["value"]
    assert change(explorer, **{name: value})["control"] == blamed
    assert explorer.report is report and explorer._state.html == html and controls(explorer)[name]["value"] == value
    assert change(explorer, **{name: before}) is None


def test_controls_follow_the_op_the_dtype_and_the_opset():
    explorer = wl.Explorer()
    assert change(explorer, axis="0", op="ReduceMax", dtype="int8") is None
    assert "axis" not in controls(explorer) and explorer.report.case.pattern == "large"
    assert change(explorer, noop_with_empty_axes="1", opset="13") is None
    assert "noop_with_empty_axes" not in controls(explorer)
    assert change(explorer, op="ScatterND", reduction="add") is None
    assert explorer.report.case.attrs == {"reduction": "add"}


def test_the_users_own_array_stays_on_offer():
    x = np.float16([[1, np.nan, 3]])
    explorer = wl.Explorer("Softmax", x, axis=1)
    assert change(explorer, pattern="ties", shape="9", op="ArgMin", axis="0", dtype="int8") is None
    assert change(explorer, pattern="your input") is None
    assert explorer.report.case.inputs[0].tobytes() == x.tobytes() and controls(explorer)["dtype"]["value"] == "float16"


def cell_texts(html):
    return [re.sub("<.*?>", "", cell) for cell in re.findall(r"<td[^>]*>(.*?)</td>", html)]


def test_special_values_are_told_apart_by_text():
    x = np.float32([np.nan, np.inf, -np.inf, 1e-40, -1e-40, -0.0, 0, 1.5])
    assert cell_texts(wl.diff(x, x)._repr_html_())[8:16] == ["NaN", "+∞", "−∞", "sub", "−sub", "−0", "0", "1.5"]


def test_one_wrong_element_in_a_million_is_in_the_window_and_the_overview():
    want = np.zeros((10, 100, 1000), np.float32)
    got = want.copy()
    got[7, 61, 803] = 2
    html = wl.diff(got, want)._repr_html_()
    assert html.count(">✗</div>") == cell_texts(html).count("✗+2") == 1
    assert "[7, 61, 803]" in html and len(html) < 50_000


def test_text_stays_text():
    report = wl.check("Einsum", shape=3, equation="i->i")
    report = replace(report, remarks=["<img src=x onerror=alert(1)>"])
    assert "<img" not in report._repr_html_() and "i-&gt;i" in report._repr_html_()


def test_an_edit_survives_other_shapes_patterns_and_ops_until_it_is_reset():
    explorer = wl.Explorer("Hardmax shape=4x300 pattern=ties variant=workgroup")
    assert edit(explorer, "a.rank < b.rank", "a.rank > b.rank") is None and explorer.report.verdict == "wrong"
    lanes = re.search(r"LANES = \d+", explorer.report.wgsl)[0]
    assert change(explorer, shape="2x33", pattern="constant") is None
    assert explorer.report.causes == ["last tie taken"] and lanes not in explorer.report.wgsl

    assert change(explorer, op="Softmax") is None and explorer.report.ok
    assert change(explorer, op="Hardmax", variant="your workgroup_edited") is None and not explorer.report.ok
    error = edit(explorer, "a.rank > b.rank", "a.rank > oops")
    assert (
        error["control"] == "editor"
        and "oops" in explorer._state.panel["shaders"][0]["text"].split("\n")[error["line"] - 1]
    )
    assert act(explorer, "edit", [[0, None]]) is None and explorer.report.ok and not explorer.has_edits


def test_an_edit_that_no_longer_fits_is_kept_and_says_so():
    explorer = wl.Explorer("Hardmax shape=4x5 variant=thread")
    edit(explorer, "const ONE_BITS = 0x3f800000u;", "const ONE_BITS = 0u;")
    assert "It is kept" in change(explorer, dtype="float16")["message"]
    assert "ONE_BITS = 0u" in explorer._state.panel["shaders"][-1]["text"]
    assert change(explorer, dtype="float32") is None and not explorer.report.gpu.any()


def test_a_users_kernel_is_edited_shrunk_and_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    explorer = wl.Explorer(wl.Kernel(DOUBLE).against(lambda x: 2 * x), shape=(4, 9))
    assert change(explorer, pattern="ramp") is None and explorer.report.ok
    assert edit(explorer, "2.0 *", "3.0 *") is None and act(explorer, "shrink") is None
    assert explorer.report.case.inputs[0].size == 4  # the fewest that still show "a constant factor"
    assert act(explorer, "save", ".md") is None and act(explorer, "save", ".md") is None
    assert sorted(path.name for path in tmp_path.iterdir()) == ["kernel_wrong_1.md", "kernel_wrong_2.md"]
    assert "not an ONNX op" in act(explorer, "save", ".json")["message"]
    assert act(explorer, "edit", [[0, None]]) is None and explorer.report.ok


def test_the_presets_are_the_cliffs_that_an_op_takes():
    def offered(op):
        return [label for label, _ in controls(wl.Explorer(op))["shape"]["presets"]]

    assert offered("ReduceSum") == offered("Add") == ["scalar", "empty", "1023", "1025", "rank 5", "rank 8"]
    assert {"empty", "1025"} <= set(offered("Conv")) and "scalar" not in offered("Conv")


def test_values_can_be_pasted_in_place_of_a_pattern():
    explorer = wl.Explorer()
    assert change(explorer, pattern="pasted values", dtype="float16", inputs="[[1. nan] [-inf 0x0001]]") is None
    assert explorer.report.case.inputs[0].tobytes() == np.float16([1, np.nan, -np.inf, 6e-8]).tobytes()
    assert change(explorer, inputs="[1, <b>]")["control"] == "inputs"
    assert change(explorer, op="Add", inputs="1 2; 10") is None and explorer.report.gpu.tolist() == [11, 12]
    assert change(explorer, pattern="ties") is None and "shape" in controls(explorer)


def test_each_output_can_be_looked_at():
    explorer = wl.Explorer("TopK")
    assert "int64" not in explorer._state.html
    act(explorer, "output", "1")
    assert "int64" in explorer._state.html and "this is <b>Values</b>" in explorer.report._repr_html_()


def test_a_count_is_typed_and_a_flag_is_picked():
    assert controls(wl.Explorer("Conv"))["group"]["options"] is None
    assert len(controls(wl.Explorer("ReduceSum"))["keepdims"]["options"]) == 2


def test_an_answer_of_nothing_but_nan_is_said_to_prove_little():
    assert "Every element" in wl.check("Add", np.float32([np.nan] * 2), np.float32(1)).notes[0]


def test_the_form_shows_the_case_that_it_opened_on():
    explorer = wl.Explorer("ReduceSum", shape=(3, 4))
    assert controls(explorer)["axes"]["value"] == ""
    assert change(explorer, seed="1") is None and explorer.report.gpu.size == 1


def test_a_mismatch_says_which_output_it_is_in():
    report = wl.check("TopK", np.float32([1, 2]), k=1, engine=lambda x: (x[:1], np.int64([0])))
    assert "\n  [0]: expected 2.0" in repr(report) and "\n  output 1 [0]: expected 1 " in repr(report)
    assert "<tr><td>Indices</td><td>[0]</td>" in wl.Explorer(report)._state.html


def test_an_error_outlasts_clicks_and_the_earlier_case_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    explorer = wl.Explorer()
    error = change(explorer, shape="4y5")
    assert act(explorer, "select", [0, [0, 1]]) == act(explorer, "save", ".md") == error
    assert explorer._state.panel["is_stale"] and not list(tmp_path.iterdir())
    assert "Out of date" in explorer.static_html()


def test_a_reset_goes_back_to_the_librarys_choice():
    explorer = wl.Explorer("Relu")
    edit(explorer, "fn main", "// mine\nfn main")
    assert "// mine" in explorer.static_html()
    assert act(explorer, "edit", [[0, None]]) is None and controls(explorer)["variant"]["value"] == "default"


def test_the_chosen_output_and_the_tolerances_outlast_a_change():
    explorer = wl.Explorer("TopK", atol=0.5)
    act(explorer, "output", "1")
    assert change(explorer, k="1") is None and "int64" in explorer._state.html
    assert "atol=0.5" in str(explorer.report.case)


def test_a_click_on_a_lone_nan_in_an_overview_finds_it():
    x = np.ones((300, 400), np.float32)
    x[211, 137] = np.nan
    for sheet in (1, 3):
        explorer = wl.Explorer("Neg", x)
        act(explorer, "select", [sheet, [0, 0]])
        block = re.search(r'data-block="\[(\d+), (\d+)\]">N', explorer._state.html)
        act(explorer, "block", [int(block[1]), int(block[2]), sheet])
        assert ("Input " if sheet == 3 else "<b>") + "[211, 137]</b> is" in explorer._state.html


def test_cells_tell_the_two_sides_apart_and_show_integers_whole():
    assert cell_texts(wl.diff(np.float32([1.0000001]), np.float32([1]))._repr_html_())[1:3] == ["1", "1.0000001"]
    assert cell_texts(wl.diff([2**53 + 1], [2**53 + 1])._repr_html_())[1] == "9007199254740993"


def test_rounding_is_not_counted_among_the_mismatches():
    html = wl.diff([1.001, 5, 1.001], [1.0, 1, 1], atol=0.01)._repr_html_()
    assert "Mismatches: 1<" in html and "<td>close</td>" not in html


def test_other_references_are_an_aside_while_the_check_passes():
    notes = [
        re.findall('wl-note wl-hazard">(.*)', wl.Explorer(variant=each)._state.html) for each in ("default", "naive")
    ]
    assert notes[0] == [] and "References disagree" in notes[1][0]


def test_fed_by_is_traced_where_the_op_does_not_say():
    (feed,) = wl.inspect(wl.check("LRN", shape=(1, 5, 1, 2), size=3)).element((0, 2, 0, 1)).feeds
    assert list(feed.values) == [(0, 1, 0, 1), (0, 2, 0, 1), (0, 3, 0, 1)]


def test_the_picker_says_what_every_op_computes():
    options = controls(wl.Explorer())["op"]["options"]
    assert sorted(each["value"] for each in options if each["hint"]) == sorted(wl.ops())


def test_reading_a_widgets_result_waits_for_it_unless_it_was_cancelled():
    keywords = {"variants": ["naive"], "dtypes": ["float32"], "patterns": ["specials"], "shapes": [(8, 5)]}
    widget = wl.SweepExplorer("Hardmax", **keywords)
    widget._on_message(None, {"name": "cancel"}, None)
    assert widget.sweep.counts == {"pending": 1}
    widget._on_message(None, {"name": "resume"}, None)
    assert len(widget.sweep.failures) == 1


def test_the_values_come_before_the_hazards_and_without_a_verdict():
    explorer, verdicts = wl.Explorer(wl.Kernel(DOUBLE).against(lambda x: 2 * x), shape=9), []
    explorer._state.observe(lambda html: verdicts.append(re.search('data-verdict="(.*?)"', html.new)[1]), "html")
    assert edit(explorer, "y[id.x] = ", "y[0] = x[id.x]; y[id.x] = ") is None
    assert verdicts == ["examining", "wrong"]
    assert {mark["line"] for mark in explorer._state.panel["shaders"][0]["marks"]} == {7}


def sides(explorer):
    return {side["variant"]: side for side in explorer._state.panel["switch"]}


def test_each_side_gives_its_result_or_why_it_cannot_run():
    explorer = wl.Explorer()
    naive = wl.check(explorer.report.case, variant="naive")
    assert sides(explorer)["naive"]["result"].startswith(f"{40 - naive.counts['exact']} of 40 off")
    lines = len((SHADERS / "plain/hardmax.wgsl").read_text().splitlines())
    assert sides(explorer)["plain"]["result"] == f"40 right · {lines} lines"
    change(explorer, dtype="float16")
    assert not sides(explorer)["plain"]["can_run"] and "float32, not float16" in sides(explorer)["plain"]["result"]
    change(explorer, op="Relu")
    assert list(sides(explorer)) == ["naive", "default"]


def test_edits_start_from_plain_wherever_it_can_run():
    explorer = wl.Explorer("Softmax")
    assert explorer.report.variant != "plain"
    assert act(explorer, "open_editor") is None and explorer._state.panel["starts_from_plain"]
    assert [each["text"] for each in explorer._state.panel["shaders"]] == [(SHADERS / "plain/softmax.wgsl").read_text()]
    for values, variant in [
        ({"dtype": "float16"}, "default"),
        ({"dtype": "float32", "op": "Relu"}, "default"),
        ({"op": "ReduceSum"}, "plain"),
    ]:
        assert change(explorer, **values) is None and controls(explorer)["variant"]["value"] == variant
    assert edit(explorer, "partial[t] = sum;\n    workgroupBarrier();", "partial[t] = sum;") is None
    assert change(explorer, shape="2x300") is None and explorer.report.variant == "plain_edited"
    assert explorer.report.hazards[0].kind == "race"
    assert act(explorer, "edit", [[0, None]]) is None and explorer.report.variant == "plain"


def test_a_variant_that_was_picked_or_that_fails_is_the_one_to_edit():
    picked, given = wl.Explorer("Softmax"), wl.Explorer("Softmax", variant="naive")
    change(picked, variant="default")
    failing = wl.Explorer("Softmax", ulps=0)
    assert not failing.report.ok
    for explorer in (picked, given, failing):
        before = explorer.report
        assert act(explorer, "open_editor") is None and explorer.report is before


def test_a_file_with_two_entry_points_is_one_text():
    explorer = wl.Explorer("ScatterND", variant="plain")
    (text,) = (each["text"] for each in explorer._state.panel["shaders"])
    assert explorer.report.wgsl == text == (SHADERS / "plain/scatter_nd.wgsl").read_text()
    act(explorer, "line", [0, text[: text.index("let update = ")].count("\n") + 1])
    place = explorer._state.panel["debugger"]
    assert place["annotations"][place["line"]][0]["label"] == "update"
    assert edit(explorer, "== update {", "!= update {") is None and explorer.report.verdict == "wrong"


INCLUDING = """\
@group(0) @binding(0) var<storage, read> x: array<f32>;

@group(0) @binding(1) var<storage, read_write> y: array<f32>;
#include "store.wgsl"
@compute @workgroup_size(2)
fn main(@builtin(local_invocation_index) t: u32) {
    store(t);
}
"""


def test_a_fault_in_an_included_file_marks_the_include(tmp_path):
    def marks():
        return [(each["line"], each["message"]) for each in explorer._state.panel["shaders"][0]["marks"]]

    (tmp_path / "main.wgsl").write_text(INCLUDING)
    (tmp_path / "store.wgsl").write_text("fn store(t: u32) {\n    y[0] = x[t];\n}\n")
    explorer = wl.Explorer(wl.Kernel(tmp_path / "main.wgsl").against(lambda x: x), np.float32([1, 2]))
    assert {line for line, _ in marks()} == {4} and "line 2 of store.wgsl, thread 0</button>" in explorer._state.html
    act(explorer, "quote", [0, explorer.report.hazards[0].source_lines[0]])
    place = explorer._state.panel["debugger"]
    assert place["line"] == 4 and re.match(r"At line 2 of .*store.wgsl: `y\[0\] = x\[t\];`", place["remark"])

    assert edit(explorer, "> x:", "> z:")["line"] == 4
    ((line, message),) = marks()
    assert line == 4 and re.match(r"At line 2 of .*store.wgsl: .*`x`", message)
    assert edit(explorer, "store(t);", "store(t;")["line"] == 7 and marks()[0][0] == 7
