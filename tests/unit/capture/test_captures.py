"""Recording a Python function, a capture's file, and checking it."""

import contextlib
import json
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest
import wgpu
from capture_apps import SCALE, assert_is_the_javascript_app, chain, launch, new_device, rewritten, with_fault
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import wgpulab as wl
from wgpulab.capture import example_app, file_format
from wgpulab.capture.captures import Capture
from wgpulab.cli import main

COPY = """@group(0) @binding(0) var<storage, read_write> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) { y[i] = x[INDEX]; }"""


@pytest.fixture(scope="module")
def three():
    return wl.capture(chain)


def test_the_app_gets_the_same_results_and_wgpu_is_left_as_it_was(three):
    assert three.result == chain()
    assert np.frombuffer(three[2].bindings[0].after, np.float32).tolist() == three.result[0]
    assert three.check().ok and [three.writers(at) for at in (0, 2)] == [{"y": None}, {"y": 1}]
    assert not hasattr(type(new_device()).create_buffer, "__wrapped__")


def test_equal_bytes_are_stored_once():
    def app():
        device = new_device()
        x, y = (
            device.create_buffer_with_data(data=np.arange(n, dtype=np.float32), usage="STORAGE") for n in (2**18, 64)
        )
        for _ in range(10):
            launch(device, COPY.replace("INDEX", "2 * i"), [x, y])

    assert 2**20 < len(wl.capture(app).contents) < 1.02 * 2**20


def test_a_fault_of_the_device_among_hundreds_is_named_first():
    report = with_fault(wl.capture(lambda: chain(200)), 137).check()
    assert (report.first_wrong.index, report.first_wrong.causes, report.counts["wrong"]) == (137, ["driver suspect"], 1)
    assert "as recorded" in report.summary and report.open(137).mismatches()[0].index == (5,)


def test_only_the_recorded_shader_and_bytes_get_the_recorded_result(three):
    dispatch = with_fault(three, 1)[1]
    assert not wl.check(dispatch).ok and not wl.check(
        dispatch.against(lambda y: y * 0.99 + 0.1, inputs="y", outputs="y")
    )
    for report in (
        wl.check(dispatch, adapter=0),
        wl.check(dispatch.with_source(dispatch.source.replace("+ add", "- add"))),
        wl.check(dispatch, np.ones(64, np.float32)),
        wl.check(dispatch.dispatch(workgroups=2)),
    ):
        assert report.ok and "recorded" not in report.ran_on
    assert wl.check(dispatch).buffers["y"].tobytes() == dispatch.bindings[0].after.tobytes()
    assert not wl.check(pickle.loads(pickle.dumps(dispatch))).ok
    assert wl.bench(dispatch, samples=1).gpu_seconds > 0
    assert wl.trace(wl.check(dispatch)).origin(5).thread.local == 5


def test_like_findings_are_grouped():
    def app():
        device = new_device()
        for size in (64, 64, 128):
            buffers = [device.create_buffer(size=4 * n, usage="STORAGE") for n in (size, 64)]
            launch(device, "\n" * size + COPY.replace("INDEX", "i + 100"), buffers)

    report = wl.capture(app).check()
    assert [[each.index for each in group] for group in report.groups] == [[0, 1, 2]]
    assert "2 more like it" in repr(report)
    assert not report.capture.check(allow={"read out of bounds": "x[i + 1]"}).ok
    waived = report.capture.check(allow={"read out of bounds": "x[i + 100]"}, adapter="simulator")
    assert waived.ok and waived.dispatches[2].hazards[0].waived


def test_one_buffer_at_two_bindings_stays_one_buffer():
    def app():
        device = new_device()
        x = device.create_buffer_with_data(data=np.arange(64, dtype=np.float32), usage="STORAGE")
        for index in ("i", "63 - i"):
            launch(device, COPY.replace("INDEX", index), [x, x])

    in_place, reversing = wl.capture(app).check().dispatches
    assert in_place.ok and reversing.hazards[0].kind == "race"


def test_filters_and_the_limit_of_size():
    assert [each.label for each in wl.capture(chain, label="STEP 1")] == ["step 1"]
    some = wl.capture(chain, dispatches=range(1, 9))
    assert (len(some), some.filtered, some.check().ok) == (2, 1, True)
    with pytest.raises(wl.Error, match="made 3 dispatches, and the filters passed over all"):
        wl.capture(chain, label="none")
    small = wl.capture(chain, max_bytes=1100)
    assert list(small.left_out) == [2] and not small.check().ok
    with pytest.raises(wl.Error, match="Dispatch 2 was left out.*limit of 1,100 bytes"):
        wl.check(small[2])


def test_what_cannot_be_checked_is_listed_and_never_ok():
    device = new_device()
    early = device.create_buffer(size=256, usage="STORAGE")

    def app():
        y = device.create_buffer(size=256, usage="STORAGE")
        launch(device, COPY.replace("INDEX", "i"), [early, y])
        texture = device.create_texture(size=(4, 4, 1), format="r32float", usage="TEXTURE_BINDING")
        code = COPY.replace("var<storage, read_write> x: array<f32>", "var x: texture_2d<f32>")
        launch(device, code.replace("x[INDEX]", "textureLoad(x, vec2(0), 0).x"), [texture.create_view(), y])
        with contextlib.suppress(wgpu.GPUValidationError):
            launch(device, COPY.replace("INDEX", "i"), [y, device.create_buffer(size=256, usage="STORAGE")], 10**6)

    report = wl.capture(app).check()
    assert [each.verdict for each in report.dispatches] == ["not checked", "not checked", "error"] and not report.ok
    assert "before the recording" in report.dispatches[0].summary and "texture" in report.dispatches[1].summary


def test_a_function_that_throws_or_dispatches_nothing_says_so():
    with pytest.raises(wl.Error, match="threw ZeroDivisionError") as caught:
        wl.capture(lambda: (chain(), 1 / 0))
    assert len(caught.value.capture) == 3 and not caught.value.capture.check().ok
    with pytest.raises(wl.Error, match="never used WebGPU"):
        wl.capture(lambda: None)


def test_a_pass_that_is_never_ended_is_still_an_error():
    def app():
        encoder = new_device().create_command_encoder()
        unended = encoder.begin_compute_pass()
        return encoder.finish(), unended

    with pytest.raises(wl.Error, match="must be ended"):
        wl.capture(app)


def test_a_file_of_format_1_from_a_page_opens():
    assert_is_the_javascript_app(wl.load(Path(__file__).parents[2] / "data/format_1/page.wgpucap"))


def test_a_damaged_file_is_refused_with_the_cause(three, tmp_path):
    raw = wl.save(three, tmp_path / "run.wgpucap").read_bytes()
    for contents, cause in [
        (b"<html>", "is no capture"),
        (raw.removesuffix(file_format.END), "cut short"),
        (raw + raw, "bytes follow its last record"),
        (raw.replace(b'"format_version": 1', b'"format_version": 2'), "format version 2"),
        (raw.replace(np.float32([62, 63]).tobytes(), bytes(8)), "do not match their hash"),
        (file_format.START + struct.pack("<II", 2**32 - 1, 2**32 - 1), "cut short"),
    ]:
        (tmp_path / "bad.wgpucap").write_bytes(contents)
        with pytest.raises(wl.Error, match=cause):
            wl.load(tmp_path / "bad.wgpucap")


@given(st.data())
def test_any_value_in_any_field_gives_a_message_or_a_report(three, data):
    kind = data.draw(st.sampled_from(["device", "shader", "dispatch", "result"]))
    position, value = data.draw(st.integers(0, 11)), data.draw(st.sampled_from(ODD_VALUES))

    def change(header, raw):
        return [(header | {sorted(header)[position % len(header)]: value} if header["type"] == kind else header, raw)]

    with contextlib.suppress(wl.Error):
        report = Capture(rewritten(three, change)).check(progress=False)
        assert json.dumps(report.to_json()) and report._repr_html_() and len(report.dispatches) == len(report.capture)


ODD_VALUES = [None, -1, 2**70, 1.5, "", "x", True, [], [None], [[]], [1, 1], [2**40] * 3, {}, {"7": "x"}, [{}, {}]]


def test_a_file_can_neither_include_another_nor_claim_a_huge_workgroup(three, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.wgsl").write_text(SCALE)
    huge = SCALE.replace("size(16)", "size(100000000)"), SCALE.replace("{ y[id", "{ var a: array<f32, 9000000>; y[id")
    for code in ('#include "own.wgsl"\n', "own.wgsl", *huge):
        contents = rewritten(three, lambda x, raw, code=code: [(x | {"code": code}, raw)])
        assert Capture(contents).check().counts == {"not checked": 3}


def test_the_widget_opens_a_dispatch_and_leads_to_the_writer_of_a_buffer():
    widget = wl.CaptureExplorer(wl.capture(example_app))
    assert widget.report.counts == {"wrong": 1, "exact": 1}
    widget._on_message(None, {"name": "open", "value": "1"}, None)
    assert widget.children[1].report.hazards[0].kind == "race"
    assert widget._opened["links"] == [("x: from dispatch 0 (double)", 0)]
    mended = widget.report.capture[1].source.replace("y[id.x - 1]", "x[id.x - 1]")
    widget.children[1]._on_message(None, {"name": "edit", "value": [[0, mended]], "is_action": True}, None)
    assert widget.children[1].report.ok and "recorded" not in widget.children[1].report.ran_on
    widget._on_message(None, {"name": "find", "value": "race"}, None)
    assert ">double<" not in widget._html() and ">double<" in widget.report._repr_html_().replace("</td>", "<")


def test_the_command_line_records_and_checks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [])
    Path("app.py").write_text("from wgpulab.capture import example_app\nprint(example_app()[0])")

    def run(line):
        return CliRunner().invoke(main, line)

    assert json.loads(run("capture app.py --json").stdout)["dispatches"] == 2
    checked = run("check run.wgpucap --json")
    assert (checked.exit_code, json.loads(checked.stdout)["first_wrong"]["label"]) == (1, "running sum")
    assert run("capture app.py -o first.wgpucap --dispatches :1 --check").exit_code == 0
    for line, cause in [
        ("capture app.py", "run.wgpucap exists"),
        ("capture none.html -o new.wgpucap", "There is no file"),
        ("check run.wgpucap --shape 3", "Unknown argument 'shape'"),
        ("check none.wgpucap", "Cannot read"),
    ]:
        assert (result := run(line)).exit_code == 2 and cause in result.stderr


def test_one_dispatch_is_saved_with_its_result(three, tmp_path):
    by_hand = wl.Kernel(SCALE, entry_point="scale").dispatch(y=np.ones(16, np.float32), add=1, factor=2, workgroups=1)
    for name, saved in {"faulty": with_fault(three, 1)[1], "by_hand": by_hand, "report": wl.check(by_hand)}.items():
        report = wl.check(wl.load(wl.save(saved, tmp_path / f"{name}.wgpucap")))
        assert report.verdict == "wrong" if name == "faulty" else (report.ok and report.gpu.tolist() == [3] * 16)
    with pytest.raises(wl.Error, match="check a whole capture with its .check()"):
        wl.check(three)


def test_a_device_that_changes_what_the_shader_only_reads_is_wrong():
    def app():
        device = new_device()
        x, y = (device.create_buffer_with_data(data=np.full(64, n, np.float32), usage="STORAGE") for n in (1, 2))
        launch(device, COPY.replace("INDEX", "i"), [x, y])

    assert with_fault(wl.capture(app), 0).check().first_wrong.summary.startswith("The device changed `x`")
