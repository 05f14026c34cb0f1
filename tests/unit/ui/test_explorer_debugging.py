"""What the Explorer does for someone whose kernel is wrong: its reasons, its marks and its debugger."""

import re

import numpy as np
import pytest
from faces import act
from user_kernels import DOUBLE, small_kernel

import wgpulab as wl

RACY = "w[t] = x[t];\ny[t] = w[1u - t];"


def text_of(html):
    return " ".join(re.sub(r"(?s)<style>.*?</style>|<[^>]*>", " ", html).split())


def racy(body=RACY):
    return small_kernel("x:f32 +y:f32", body, 2, "var<workgroup> w: array<f32, 2>;").against(lambda x: x[::-1])


def place(explorer):
    found = explorer._state.panel["debugger"]
    return found and (found["thread"], found["line"])


def test_a_click_on_a_wrong_element_opens_the_debugger_which_then_follows_the_selection_and_an_edit():
    source = DOUBLE.replace("2.0 * x[id.x]", "2.0 * min(x[id.x], 2.0)")
    explorer = wl.Explorer(wl.Kernel(source).against(lambda x: 2 * x), np.float32([1, 2, 3]))
    for action, expected in [(("select", [0, [1]]), None), (("select", [0, [2]]), (2, 7)), (("move", [0, -1]), (1, 7))]:
        act(explorer, *action)
        act(explorer, "keep")
        assert place(explorer) == expected
    act(explorer, "edit", [[0, "\n" + DOUBLE]])
    act(explorer, "keep")
    assert place(explorer) == (1, 8) and explorer.report.ok
    act(explorer, "step", ["thread", "99"])
    assert place(explorer) == (1, 8) and "from 0 to 63" in explorer._state.panel["debugger"]["error"]


def test_debug_starts_on_a_hazard_or_on_the_first_wrong_element_or_says_that_nothing_wrote_it():
    assert place(wl.Explorer(racy(), shape=2, debug=True))[1] == 8
    assert place(wl.Explorer("Hardmax", np.float32([[1, 2], [np.nan, 1]]), variant="naive", debug=True))[0] == 1
    short = wl.Kernel(DOUBLE).against(lambda x: 2 * x, lambda x: {"workgroups": 1})
    assert "No thread writes [64]" in wl.Explorer(short, shape=65, debug=True)._state.panel["debugger"]["error"]


def test_the_reason_comes_first_with_its_line_and_the_evidence_folds_away():
    kernel = small_kernel("x:f32 +y:f32", "let big = x[0] + 1e6;\ny[0] = big - 1e6;").against(lambda x: x)
    html = wl.check(kernel, np.float32([0.01]), adapter="simulator")._repr_html_()
    folded = re.search(r'(?s)<details class="wl-evidence" data-keep="evidence">.*?</details>', html)[0]
    plain = text_of(html.replace(folded, ""))
    assert re.search(r"Why: The formula is right, .* line 7 let big = x\[0\] \+ 1e6; What to do: ", plain)
    assert "float64" in folded and not re.search("RMS|honest|float64", plain)


def test_what_a_kernel_needs_is_shown_with_the_call_that_asks_for_it():
    wide = small_kernel("x:f32 +y:f32", "y[t] = x[t];", 512).against(lambda x: x)
    shown = text_of(wl.check(wide, shape=512, adapter="simulator")._repr_html_())
    assert "maxComputeWorkgroupSizeX 512 (default 256)" in shown and "requestDevice" in shown
    assert "Needs" not in text_of(wl.check("Relu", variant="naive")._repr_html_())


def test_a_trace_calls_no_right_element_a_mismatch():
    report = wl.check(racy(RACY.replace("x[t]", "x[t] * 1.0000001")), shape=2, adapter="simulator")
    assert (report.verdict, report.verdict_of_values) == ("wrong", "close")
    assert "mismatch" not in text_of(wl.trace(report)._repr_html_())


def test_what_was_not_examined_or_is_waived_never_looks_like_a_plain_pass(tmp_path):
    def head(report):
        return text_of(report._repr_html_())

    assert head(wl.check(racy(), shape=2, adapter="simulator", hazards=False)).startswith("✓ exact, values only")
    waived = wl.check(racy(RACY + " // wgpulab: allow race"), shape=2, adapter="simulator")
    assert waived.ok and "Waived: Race on" in head(waived)
    hurried = wl.check(wl.Kernel(DOUBLE).against(lambda x: 2 * x), shape=2**17, adapter="simulator", hazards=1e-6)
    assert head(hurried).startswith("? incomplete") and "#1a7f37" not in hurried._repr_html_()
    page = wl.save(wl.check(racy(), shape=2, adapter="simulator"), tmp_path / "page.html").read_text(encoding="utf-8")
    assert '"unsettled": "race"' in page and "w[t] = x[t];</code>" in page


def test_the_editor_dims_what_never_ran_marks_what_browsers_refuse_and_shows_the_cost():
    body = "if x[0] > 9.0 {\ny[0] = 9.0;\n}\ny[t] = x[t];"
    explorer = wl.Explorer(small_kernel("x:f32 +y:f32", body, 2).against(lambda x: x), np.float32([1, 2]))
    (shader,) = explorer._state.panel["shaders"]
    assert shader["unreached"] == [8] and not shader["heat"]
    act(explorer, "drafts", [[0, shader["text"].replace("y[t] =", "if t == 0u { workgroupBarrier(); } y[t] =")]])
    first = explorer._state.panel["drafts"][0]["marks"][0]
    assert first["line"] == 10 and first["message"].startswith("Browsers refuse this")
    act(explorer, "heat")
    assert max(explorer._state.panel["shaders"][0]["heat"], key=lambda each: each[1])[0] == 10


def test_a_case_that_does_not_compile_opens_in_the_editor():
    explorer = wl.Explorer(wl.Kernel(DOUBLE.replace("* x[", "* z[")).against(lambda x: 2 * x), shape=3)
    assert explorer._state.panel["error"]["line"] == 7 and "`z`" in explorer.static_html()
    with pytest.raises(wl.Error, match="`z`"):
        _ = explorer.report
    assert act(explorer, "edit", [[0, DOUBLE]]) is None and explorer.report.ok


@pytest.mark.parametrize(
    ("got", "want", "cells"),
    [
        (np.nan, 1, ["✗NaN", "1", "NaN"]),
        (1, np.nan, ["✗≠NaN", "NaN", "1"]),
        (np.inf, 1, ["✗+∞", "1", "+∞"]),
        (1e-20, 3e-20, ["✗−2e−20", "3e−20", "1e−20"]),
        (1.234568, 1.234501, ["✗+7e−5", "1.2345", "1.2346"]),
        (1.2345678, 1.2345670, ["✗+7e−7", "…4567", "…4568"]),
    ],
)
def test_a_wrong_cell_shows_its_amount_and_the_digits_that_matter(got, want, cells):
    html = wl.diff(np.full(5, got, np.float32), np.full(5, want, np.float32))._repr_html_()
    assert [re.sub("<.*?>", "", each) for each in re.findall(r"<td[^>]*>(.*?)</td>", html)][:15:5] == cells
