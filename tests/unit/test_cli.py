import copy
import json
import re
import shlex

import numpy as np
import pytest
from faces import invoke, invoke_json
from onnx import numpy_helper

import wgpulab as wl
from wgpulab.ops.spec.onnx_model import to_model


def tensor(dtype, shape, kind=None, **data):
    return {"dtype": dtype, "shape": shape} | ({"data": {"kind": kind, **data}} if kind else {})


GOOD = {
    "name": "größte",
    "attrs": {"axes": [1], "keepdims": 0},
    "inputs": {"x": tensor("float32", [2, 2], "values", values=[1, "-Infinity", 1e-40, 0])},
    "outputs": {"y": tensor("float32", [2], "values", values=[1, 1e-40]) | {"tolerance": 0}},
}


def altered(path, value):
    case = holder = copy.deepcopy(GOOD)
    *parents, last = path.split(".")
    for key in parents:
        holder = holder[key]
    holder[last] = value
    return case


@pytest.fixture
def run_cases(tmp_path):
    def run(*cases, op="ReduceMax", **top):
        path = tmp_path / f"ai.onnx.{op}.test.json"
        path.write_text(json.dumps({"cases": cases, **top}))
        return invoke_json("test", path)

    return run


def test_check_takes_a_case_line_however_it_is_passed():
    line = str(wl.check("Einsum", shape=[(2, 3), (3,)], equation="ij,j->i", pattern="ties").case)
    flags = ["Einsum", "--shape", "2x3;3", "--equation", "ij,j->i", "--pattern=ties"]
    for arguments in ([line], shlex.split(line), line.split(), flags):
        code, result = invoke_json("check", *arguments)
        assert (code, result["case"], result["verdict"]) == (0, line, "exact")
    assert invoke("check", "-", stdin=line).exit_code == 0


def test_check_exit_codes(tmp_path):
    np.save(tmp_path / "x.npy", np.float32([np.nan, 1]))
    np.save(tmp_path / "pickled.npy", np.array([{}]), allow_pickle=True)
    assert invoke("check", "Hardmax", "--input", tmp_path / "x.npy", "--axis", "-1").exit_code == 0
    wrong = invoke("check", "Hardmax", "--input", tmp_path / "x.npy", "--variant", "naive")
    assert wrong.exit_code == 1 and "expected 0.0 (0x00000000), got 1.0" in wrong.stdout
    for bad in (
        ["axis=9"],
        ["--opset", "x"],
        ["--axis"],
        ["--input", tmp_path / "pickled.npy"],
        ["--input", tmp_path / "none.npy"],
    ):
        code, result = invoke_json("check", "Hardmax", *bad)
        assert (code, result["ok"]) == (2, False) and result["error"]


def test_bench_reports_a_verdict_with_its_time():
    code, result = invoke_json("bench", "Softmax", "pattern=large", "--variant", "naive")
    assert (code, result["verdict"]) == (1, "wrong") and result["gpu_seconds"] > 0


def test_every_kind_of_data(run_cases):
    kinds = [
        (tensor("int64", [2], "values", values=["-9007199254740993", 1]), ["-9007199254740992"]),
        (tensor("float16", [5], "cycle", values={"$ref": "#/fixtureArrays/pair"}), [7]),
        (tensor("float32", [4], "constant", value=0.5), [2]),
        (tensor("int32", [5], "linspace", start=-1, end=3), [5]),
        (tensor("float32", [3], "negativeInfinity"), ["-Infinity"]),
        (tensor("float32", [3]), [0]),
        (tensor("uint64", [3], "linspace", start=str(2**62 + 1), end=str(2**62 + 5)), [str(3 * 2**62 + 9)]),
    ]
    cases = [{"inputs": {"x": x}, "outputs": {"y": tensor(x["dtype"], [1], "values", values=y)}} for x, y in kinds]
    code, result = run_cases(*cases, op="ReduceSum", fixtureArrays={"pair": [1, 2]})
    assert (code, result["verdicts"]) == (0, {"exact": 7})


def test_indices_compare_by_value_and_notes_say_what_was_assumed(run_cases):
    case = {
        "skipGpu": {"category": "permanent"},
        "args": {"axis": 1, "launch": 4},
        "attributes": {},
        "inputs": {"x": tensor("float32", [2, 1], "fillFloat32", sinStep=1)},
        "outputs": {"y": tensor("uint32", [2, 1], "constant", value=0)},
    }
    code, result = run_cases(case, op="ArgMax")
    notes = " ".join(result["cases"][0]["notes"])
    assert code == 0 and all(word in notes for word in ("stand-in", "skipGpu (permanent)", "launch", "attributes"))


def test_stated_values_and_tolerances_decide(run_cases):
    off = altered("outputs.y.data.values", [1.01, 1e-40])
    tolerant, unstated = copy.deepcopy(off), copy.deepcopy(off)
    del tolerant["outputs"]["y"]["tolerance"], unstated["outputs"]["y"]["tolerance"]
    code, result = run_cases(GOOD, off, tolerant | {"relTolerance": 0.02}, unstated)
    assert (code, [case["verdict"] for case in result["cases"]]) == (1, ["exact", "wrong", "close", "wrong"])
    assert (result["total"], result["passed"], result["failed"]) == (4, 2, 2)


def test_the_commands_tolerances_replace_a_files(tmp_path):
    off = tensor("float32", [2], "values", values=[1.25, 1e-40])
    for stated, options, code in [(0, ["--atol", "0.3"], 0), (1, ["--atol", "0.2"], 1), (1, ["--bound=library"], 1)]:
        path = tmp_path / "ai.onnx.ReduceMax.test.json"
        path.write_text(json.dumps({"cases": [altered("outputs.y", off | {"tolerance": stated})]}))
        assert invoke_json("test", path)[0] == 1 - code
        assert invoke_json("test", path, *options)[0] == code


def test_only_a_known_rule_excuses_a_files_values(run_cases):
    ignoring = altered("inputs.x.data.values", [1, "NaN", 1e-40, 0])
    nonsense = copy.deepcopy(ignoring)
    nonsense["outputs"]["y"]["data"]["values"] = [5, 1e-40]
    _, result = run_cases(ignoring, nonsense)
    assert [case["ok"] for case in result["cases"]] == [True, False]
    assert "References disagree" in result["cases"][0]["notes"][0]


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("inputs.x.data.values", [1], "inputs.x: shape [2, 2] needs 4 values"),
        ("inputs.x.data.values", [1, 2, None, 4], "inputs.x: value 2, None"),
        ("inputs.x.data.values", {"$ref": "other.json#/x"}, "names nothing in this file"),
        ("inputs.x.data.kind", "valeus", "Did you mean 'values'"),
        ("inputs.x.shape", [10**9, 10**9], "too large"),
        ("outputs.y.values", [99], "'values' belongs inside 'data'"),
        ("inputs.x.dtype", 7, "'dtype' must be text"),
        ("inputs", [], "'inputs' must be an object"),
        ("outputs", {}, "'outputs' is empty"),
        ("outputs.y.shape", [2, 1], "but the op gives (2,)"),
        ("outputs.y.dtype", "float16", "but the op gives float32"),
        ("outputs.y.tolerance", -1, "'tolerance' must be"),
        ("attrs.variant", "naive", "attribute 'variant'"),
    ],
)
def test_a_broken_case_is_named_and_the_others_still_run(path, value, message, run_cases):
    code, result = run_cases(altered(path, value), GOOD)
    broken, good = result["cases"]
    assert (code, broken["verdict"], broken["ok"], good["ok"]) == (2, "error", False, True)
    assert message in broken["summary"] and "ReduceMax.test.json, case 'größte'" in broken["summary"]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace('"-Infinity"', "-Infinity").encode(),
        lambda text: "".join(f"| {line.strip()} |\r\n" for line in text.splitlines()).encode() + b"|\n",
        lambda text: f"```json\n{text}\n```\n".encode(),
        lambda text: re.sub(r" (\d)(,?\n)", r" \1.0\2", text).encode(),
        lambda text: re.sub(r" (\d)(,?\n)", r' "\1"\2', text).encode(),
    ],
    ids=["BOM", "UTF-16", "CRLF", "bare infinity", "table bars", "code fence", "2.0 for 2", "numbers as text"],
)
def test_files_as_people_save_them(save, tmp_path):
    path = tmp_path / "pasted.txt"
    path.write_bytes(save(json.dumps({"cases": [GOOD]}, indent=1, ensure_ascii=False)))
    code, result = invoke_json("test", path, "--op", "ReduceMax")
    assert (code, result["cases"][0]["name"], result["verdicts"]) == (0, "größte", {"exact": 1})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"cases": [', "not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ('{"cases": [], "cases": []}', "stands twice"),
        ('{"cases": [{}]}', "--op"),
        ('{"op": "Hardmax", "cases": []}', "is empty"),
    ],
    ids=lambda value: value[:20],
)
def test_a_broken_file_is_bad_input(text, message, tmp_path):
    (tmp_path / "x.json").write_text(text)
    result = invoke("test", tmp_path / "x.json")
    assert result.exit_code == 2 and message in result.stdout


def test_a_name_cannot_drive_the_terminal(tmp_path):
    path = tmp_path / "ai.onnx.ReduceMax" / "build" / "test.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps({"cases": [GOOD | {"name": "a\x1b]0;x\x07\ud800"}]}))
    result = invoke("test", tmp_path)
    assert result.exit_code == 0 and r"a\x1b]0;x\x07" in result.stdout


def test_onnx_test_data_folders(tmp_path):
    x = np.float32([1, 2])
    (tmp_path / "model.onnx").write_bytes(to_model(wl.check("ReduceSum", x).case.node)[0].SerializeToString())
    for number, y in enumerate([3, 3.001, 4]):
        folder = tmp_path / f"test_data_set_{number}"
        folder.mkdir()
        for name, array in (("input_0", x), ("output_0", np.float32([y]))):
            (folder / f"{name}.pb").write_bytes(numpy_helper.from_array(array).SerializeToString())
    assert invoke_json("test", tmp_path)[1]["verdicts"] == {"exact": 1, "close": 1, "wrong": 1}
    (tmp_path / "data.json").write_text('{"rtol": 0, "atol": 0}')
    assert invoke_json("test", tmp_path)[1]["verdicts"] == {"exact": 1, "wrong": 2}
    assert invoke_json("test", tmp_path, "--atol", "1")[1]["verdicts"] == {"exact": 1, "close": 2}
    (tmp_path / "model.onnx").write_bytes(b"\xff\xff")
    assert invoke_json("test", tmp_path)[1]["verdicts"] == {"error": 3}


@pytest.mark.parametrize("name", ["ai.onnx.Hardmax.test.json", "ai.onnx.Hardmax.pasted.txt"])
def test_all_42_public_hardmax_cases_are_exact(name, shared, adapter):
    code, result = invoke_json("test", shared / "fixtures" / name, "--adapter", adapter.name)
    assert (code, result["verdicts"]) == (0, {"exact": 42})


def test_the_other_public_cases_pass_wherever_there_is_a_kernel(shared, adapter):
    files = [path for path in (shared / "fixtures").glob("*.json") if "Hardmax" not in path.name]
    _, result = invoke_json("test", *files, shared / "reported", "--adapter", adapter.name)
    assert all(case["ok"] or "has no kernel for" in case["summary"] for case in result["cases"])
    assert result["passed"] >= 22
