"""What a user types into the Explorer: how pasted values are read, and how edits outlast it."""

import json

import numpy as np
import pytest
from faces import act, change, edit
from user_kernels import DOUBLE

import wgpulab as wl


def pasted(op, text):
    explorer = wl.Explorer(op)
    return explorer, change(explorer, pattern="pasted values", inputs=text)


@pytest.mark.parametrize(
    ("op", "text", "inputs"),
    [
        ("Relu", "[1 2; 3 4]", [[[1, 2], [3, 4]]]),
        ("Relu", "1 2; 3 4", [[[1, 2], [3, 4]]]),
        ("Relu", "1,5;2\r\n3;4\r\n", [[[1.5, 2], [3, 4]]]),
        ("Add", "[1 2; 3 4]; [5 6]", [[[1, 2], [3, 4]], [5, 6]]),
        ("Add", "1;2\n3;4\n\n5;6\n7;8", [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]),
        ("Add", "[[[1]]\n\n [[2]]];\n3", [[[[1]], [[2]]], 3]),
        ("Sum", "1;2\n3;4", [[[1, 2], [3, 4]]]),
    ],
)
def test_semicolons_end_rows_or_inputs_as_they_are_meant(op, text, inputs):
    explorer, error = pasted(op, text)
    assert error is None and [x.tolist() for x in explorer.report.case.inputs] == inputs
    assert explorer._state.panel["reading"].count("float32") == len(inputs)


@pytest.mark.parametrize(("text", "words"), [(" \n", "The box is empty"), ("hello", "'hello', is not a number")])
def test_text_without_numbers_is_named_as_that(text, words):
    error = pasted("Relu", text)[1]
    assert error["control"] == "inputs" and words in error["message"]


def work_of(explorer, drafts=()):
    return json.loads(json.dumps({"work": explorer._state.panel["keeping"]["work"], "drafts": drafts}))


def test_work_is_restored_into_another_explorer():
    first, _ = pasted("Softmax", "1 2 3")
    change(first, variant="plain")
    edit(first, "/ sum;", "/ sum / 2.0;")
    second = wl.Explorer()
    assert act(second, "restore", work_of(first, [[0, "// not run"]])) is None
    assert np.array_equal(second.report.gpu, first.report.gpu) and second.report.verdict == "wrong"
    assert second._state.panel["drafts"][0]["text"] == "// not run"


def test_an_edit_of_a_kernel_is_only_restored_into_an_explorer_that_has_it():
    first, second = (wl.Explorer(wl.Kernel(DOUBLE).against(lambda x: 2 * x), shape=3) for _ in range(2))
    edit(first, "2.0 *", "3.0 *")
    assert act(second, "restore", work_of(first)) is None and second.report.verdict == "wrong"
    other = wl.Explorer()
    assert "Download it instead" in act(other, "restore", work_of(first))["message"] and other.report.ok


def from_its_cells(explorer):
    """Do what "Keep as cell" does, and run the new cells."""
    panel, names = explorer._state.panel, {"wl": wl}
    (shader,) = [each for each in panel["shaders"] if each["original"]]
    names[shader["variable"]] = wl.Kernel(shader["text"], name=shader["variable"])
    *before, last = panel["keeping"]["launch"].replace("EDITS", f"{shader['name']!r}: {shader['variable']}").split("\n")
    exec("\n".join([*before, f"explorer = {last}"]), names)
    return names["explorer"].report


def test_the_cell_that_keeps_an_edit_launches_it_on_the_same_case():
    size = 64
    kernel = wl.Kernel(DOUBLE).against(lambda x: 2 * x, lambda x: {"workgroups": int(np.ceil(x.size / size))})
    for explorer, old, new in [
        (wl.Explorer(kernel, shape=70, pattern="ramp"), "2.0 *", "3.0 *"),
        (wl.Explorer(kernel, np.float32([1, 2])), "2.0 *", "3.0 *"),
        (wl.Explorer("Hardmax", pattern="ties", variant="naive"), "value > best", "value >= best"),
    ]:
        edit(explorer, old, new)
        again = from_its_cells(explorer)
        assert again.verdict == "wrong" and np.array_equal(again.gpu, explorer.report.gpu)
    with pytest.raises(wl.Error, match="plain/softmax.wgsl"):
        wl.Explorer("Softmax", variant="plain", edits={"softmax.wgsl": ""})
