"""The grader, the view of bits and simulated flushing. test_exercises.py grades each exercise."""

import numpy as np
import pytest

import wgpulab as wl
from wgpulab.tutorial import grade, show_bits, simulate_flushing

NEGATE = """
@group(0) @binding(0) var<storage, read> x: array<i32>;
@group(0) @binding(1) var<storage, read_write> y: array<i32>;
@group(0) @binding(2) var<uniform> count: u32;
// An f32 in a comment is no float.
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) { if id.x < count { y[id.x] = -x[id.x]; } }
"""


def graded(source, *variations, count=lambda x: x.size, **keywords):
    answer = wl.Kernel(source).as_op("Neg", lambda x: {"count": count(x)})
    return grade(answer, *variations, **{"shapes": [(5,)], "patterns": ["random", "large"]} | keywords)


def test_a_right_answer_passes_and_a_wrong_one_gets_a_small_failure():
    assert graded(NEGATE, bits_only=True)
    wrong = graded(NEGATE.replace("-x[id.x]", "i32(-f32(x[id.x]))"))
    assert not wrong and "1 of 2 cases fail" in repr(wrong) and wrong.failure.case.shape == (1,)
    assert "Not yet" in wrong._repr_html_() and "your kernel" in wrong._repr_html_()


def test_only_an_own_answer_that_passes_is_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    solution = wl.Kernel(NEGATE, name="solution").as_op("Neg", lambda x: {"count": x.size})
    assert grade(solution, shapes=[5], patterns=["random"], exercise="negate")
    assert not graded(NEGATE.replace("-x", "x"), exercise="negate") and not list(tmp_path.iterdir())
    (tmp_path / "passed").touch()
    assert (unkept := graded(NEGATE, exercise="negate")) and "no tick" in repr(unkept)
    (tmp_path / "passed").unlink()
    assert graded(NEGATE, exercise="negate") and (tmp_path / "passed/negate.wgsl").read_text() == NEGATE
    for bad in ({"exercise": "../negate"}, {"reads": {"x": 1}}, {"reads": 1}, {"must_use": "min"}):
        with pytest.raises(wl.Error, match="must be"):
            graded(NEGATE, **bad)


def test_values_read_as_rows_at_any_rank():
    copy = NEGATE.replace("-x", "x")
    assert graded(copy, {"inputs": [np.int32([[[[[[0, 1]]]]]])]}).reason.startswith(
        "Given [0, 1], the answer is [0, -1]"
    )
    first, *table = repr(graded(copy, {"inputs": [np.int32([[[0, 0]], [[0, 4]]])]})).splitlines()
    assert first.endswith("Element [1, 0, 1] should be -4, but is 4.")
    assert table[2:4] == ["expected    [0, 0]", "            [0, -4]"]


def test_a_case_that_cannot_run_is_no_pass():
    assert "did not run" in repr(graded(NEGATE, {}, {"dtypes": ["int64"]}))
    broken = graded(NEGATE.replace("-x[id.x]", "<b>"))
    assert not broken and "does not compile" in repr(broken) and "= <b>" not in broken._repr_html_()
    with pytest.raises(wl.Error, match="must be a Kernel"):
        grade("Neg")


def test_a_waived_hazard_or_an_unfinished_examination_is_no_pass():
    racing = NEGATE.replace("y[id.x] = -x[id.x];", "y[0] = 1; y[id.x] = -x[id.x]; y[0] = -x[0];")
    waived = graded(racing.replace("} }", "} }  // wgpulab: allow race"))
    assert "Race on `y[0]`" in graded(racing).reason and not waived and "allows no waiver" in waived.reason
    unfinished = graded(NEGATE, shapes=[2**20], patterns=["random"], hazards=1e-6)
    assert not unfinished and unfinished.failure.verdict == "incomplete" and "examined" in unfinished.reason


def test_floats_are_turned_down_even_where_they_would_pass():
    through_floats = NEGATE.replace("-x[id.x]", "i32(-vec2f(vec2(x[id.x])).x)")
    assert graded(through_floats, patterns=["random"])
    assert not graded(through_floats, patterns=["random"], bits_only=True)


def test_a_uniform_may_be_given_as_its_bytes():
    assert graded(NEGATE, count=lambda x: np.int64(x.size).tobytes())
    assert "declared with 4 bytes, but was given 2" in repr(graded(NEGATE, count=lambda x: b"\5\0"))


def test_simulated_flushing_says_that_it_is_simulated():
    report = simulate_flushing("Sub", np.float32([1e-40, 1.5e-38, 3]), np.float32([-1e-40, 1.4e-38, 1]))
    assert (report.verdict, report.gpu.tolist(), report.adapter) == ("permitted", [0, 0, 2], None)
    assert all("Simulated on the CPU" in shown for shown in (repr(report), report._repr_html_()))


def test_bits_are_shown_by_field_or_by_byte():
    assert repr(show_bits(np.float16(-1.5))).split() == ["-1.5", "0xbe00", "1", "01111", "1000000000"]
    assert repr(show_bits(np.int16([-2]))).split() == ["-2", "0xfffe", "11111111", "11111110"]
    with pytest.raises(wl.Error, match="Give it a slice"):
        show_bits(np.zeros(65))
