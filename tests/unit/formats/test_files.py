"""Tensor files, models and JSON: as people save them, damaged, and too large."""

import ast
import contextlib
import io
import json
import os
import tracemalloc
import zipfile

import numpy as np
import onnx
import pytest
from faces import invoke_json
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper, numpy_helper
from user_kernels import DOUBLE

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.core import dtypes, shapes
from wgpulab.formats import files
from wgpulab.formats.tensor_files import read_arrays, read_model
from wgpulab.formats.test_files import discovery
from wgpulab.formats.test_files.suite import Options
from wgpulab.runtime import adapters

X = np.float32([[1, np.nan, -0.0], [1e-40, -np.inf, 3]])
WRITERS = {
    "x.npy": lambda file: np.save(file, X),
    "fortran.NPY": lambda file: np.save(file, np.asfortranarray(X, ">f4")),
    "x.npz": lambda file: np.savez(file, X),
    "packed.npz": lambda file: np.savez_compressed(file, x=X),
    "x.pb": lambda file: file.write(numpy_helper.from_array(X).SerializeToString()),
    "x.csv": lambda file: np.savetxt(file, X, delimiter=","),
    "fenced.txt": lambda file: file.write(f"```python\n{X.tolist()}\n```\n".encode()),
    "x.json": lambda file: file.write(json.dumps(X.tolist(), indent=1).encode("utf-16")),
}
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text("a|`é\n-"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab|", max_size=2), inner, max_size=3),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


def contents(name):
    WRITERS[name](file := io.BytesIO())
    return file.getvalue()


def npy_header(shape):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), {"descr": "<f4", "fortran_order": False, "shape": shape})
    return file.getvalue()


@pytest.mark.parametrize("name", WRITERS)
def test_each_kind_of_file_keeps_every_bit(name, folder):
    (folder / name).write_bytes(contents(name))
    (x,) = read_arrays(folder / name).values()
    assert (x.dtype, x.shape, x.tobytes()) == (X.dtype, X.shape, X.tobytes())


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")  # NumPy's, on a damaged header
@pytest.mark.parametrize("name", WRITERS)
@given(data=st.data())
def test_a_damaged_file_reads_or_is_named_in_our_error(name, folder, data):
    whole = contents(name)
    at = data.draw(st.integers(0, len(whole)))
    tail = data.draw(st.sampled_from([b"", whole[at + 1 :]]))
    (folder / name).write_bytes(whole[:at] + data.draw(st.binary(max_size=1)) + tail)
    try:
        assert all(dtypes.of(x) for x in read_arrays(folder / name).values())
    except wl.Error as error:
        assert name in str(error)


def test_bfloat16_in_a_npy_file_must_be_named(tmp_path):
    np.save(tmp_path / "x.npy", X.astype(dtypes.BFLOAT16.numpy))
    assert read_arrays(tmp_path / "x.npy", dtypes.BFLOAT16)["x"][1, 2] == 3
    with pytest.raises(wl.Error, match="as NumPy saves bfloat16"):
        read_arrays(tmp_path / "x.npy")


def test_pickles_and_false_promises_are_refused_unread(tmp_path):
    np.savez(tmp_path / "pickled.npz", np.array([{}]))
    (tmp_path / "short.npy").write_bytes(npy_header((2**28,)))
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.writestr("x.npy", npy_header((2**20, 2**20)))
    with zipfile.ZipFile(tmp_path / "bomb.npz", "w") as archive:
        archive.writestr("x.npy", b"")
        archive.filelist[0].file_size = shapes.MAX_BYTES + 1
    (tmp_path / "huge.pb").write_bytes(onnx.TensorProto(dims=[2**20, 2**20], data_type=1).SerializeToString())
    (tmp_path / "huge.txt").touch()
    os.truncate(tmp_path / "huge.txt", files.MAX_TEXT_BYTES + 1)
    for name, message in {
        "pickled.npz": "never loaded",
        "short.npy": "too short for its shape",
        "huge.npz": "too large",
        "bomb.npz": "unpacks to",
        "huge.pb": "too large",
        "huge.txt": "over the limit",
    }.items():
        with pytest.raises(wl.Error, match=f"{name}.*{message}"):
            read_arrays(tmp_path / name)


@pytest.mark.parametrize("location", ["weights", "../weights", "{outside}", "link"])
def test_external_data_stays_inside_its_folder(location, tmp_path):
    (inside := tmp_path / "model").mkdir()
    for place in (inside, tmp_path):
        (place / "weights").write_bytes(X.tobytes())
    (inside / "link").symlink_to(tmp_path / "weights")
    tensor = numpy_helper.from_array(X, "w")
    onnx.external_data_helper.set_external_data(tensor, location.format(outside=tmp_path / "weights"))
    tensor.ClearField("raw_data")
    (inside / "w.pb").write_bytes(tensor.SerializeToString())
    (inside / "m.onnx").write_bytes(helper.make_model(helper.make_graph([], "g", [], [], [tensor])).SerializeToString())
    for read in (
        lambda: read_arrays(inside / "w.pb")["w"].tobytes(),
        lambda: read_model(inside / "m.onnx").graph.initializer[0].raw_data,
    ):
        with contextlib.nullcontext() if location == "weights" else pytest.raises(wl.Error, match="Cannot read"):
            assert read() == X.tobytes()


@given(
    value=JSON_VALUES,
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    bars=st.booleans(),
)
def test_json_comes_back_however_it_is_saved(value, encoding, newline, bars, folder):
    lines = json.dumps({"value": value}, indent=1, ensure_ascii=False).split("\n")
    (folder / "x.json").write_bytes(newline.join(f"| {x} |" if bars else x for x in lines).encode(encoding))
    assert files.read_json(folder / "x.json") == {"value": value}


def test_json_nests_to_its_limit_and_no_further(tmp_path):
    (path := tmp_path / "x.json").write_text("[" * files.MAX_NESTING + "]" * files.MAX_NESTING)
    assert files.read_json(path)
    path.write_text(f"[{path.read_text()}]")
    with pytest.raises(wl.Error, match="nested too deeply: the limit is 64"):
        files.read_json(path)


@given(data=st.data())
def test_a_case_with_any_field_replaced_does_not_stop_the_next(data, folder):
    x = {"dtype": "float32", "shape": [2], "data": {"kind": "values", "values": [1, 0]}}
    good = {"attrs": {"axis": 0}, "args": {}, "tolerance": 0, "inputs": {"x": x}, "outputs": {"y": x}}
    broken = holder = json.loads(json.dumps(good))
    while isinstance(holder[key := data.draw(st.sampled_from(list(holder)))], dict) and holder[key]:
        if data.draw(st.integers(0, 4)) == 4:
            break
        holder = holder[key]
    holder[key] = data.draw(JSON_VALUES)
    (path := folder / "ai.onnx.hardmax.test.json").write_text(json.dumps({"cases": [broken, good]}))
    first, second = (test.run() for test in discovery.collect([path], Options(adapters.choose())))
    assert second.ok and (first.ran or f"{path}, case 'case 0'" in first.summary)


@pytest.mark.parametrize("name", WRITERS)
def test_the_command_line_checks_each_kind_of_file(name, folder):
    (folder / name).write_bytes(contents(name))
    code, result = invoke_json("check", "Hardmax", "--input", folder / name)
    assert (code, result["case"]) == (0, str(make_case("Hardmax", [X], {})))


def test_load_gives_an_array_or_a_dict_of_them(folder):
    for name in ("x.pb", "packed.npz"):
        (folder / name).write_bytes(contents(name))
    assert wl.load(folder / "x.pb").tobytes() == wl.load(folder / "packed.npz")["x"].tobytes() == X.tobytes()


def test_what_the_adapter_cannot_bind_is_refused_before_it_is_made(device, tmp_path, plan_as, adapter):
    plan_as(largest_binding=2**20)
    x = {"dtype": "float32", "shape": [2**26], "data": {"kind": "linspace", "start": 0, "end": 1}}
    (path := tmp_path / "x.json").write_text(json.dumps({"op": "Relu", "cases": [{"inputs": {"x": x}}]}))
    (test,) = discovery.collect([path], Options(device.adapter))
    tracemalloc.start()
    try:
        assert "inputs.x: This needs a buffer of 268,435,456 bytes" in test.run().summary
        with pytest.raises(wl.Error, match="binds at most"):
            wl.check("Relu", shape=2**26, adapter=device.adapter)
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()


def test_a_users_words_stay_text_in_every_export(tmp_path):
    words = "</script><img src=x> \"\"\" ''' ``` {{ 1 + 1 }} \\N"
    source = DOUBLE.replace("2.0 *", "3.0 *") + f"\n// {words}\n"
    report = wl.check(wl.Kernel(source).against(lambda x: 2 * x), np.float32([1]))
    page, test = (wl.save(report, tmp_path / name).read_text(encoding="utf-8") for name in ("x.html", "x.py"))
    assert "<img" not in page + report._repr_html_()
    assert source in [node.value for node in ast.walk(ast.parse(test)) if isinstance(node, ast.Constant)]


def outcome_of(tmp_path, adapter, op, case, manifest=None):
    (folder := tmp_path / op).mkdir()
    (folder / "test.json").write_text(json.dumps({"cases": [case]}))
    if manifest:
        (folder / "manifest.json").write_text(json.dumps(manifest))
    (test,) = discovery.collect([folder], Options(adapter))
    return test.run()


def listed(*values, dtype="float32", shape=None):
    return {
        "dtype": dtype,
        "shape": [len(values)] if shape is None else shape,
        "data": {"kind": "values", "values": values},
    }


@pytest.mark.parametrize(
    ("op", "inputs", "outputs", "attrs", "manifest"),
    [
        ("ai.onnx.Sub", {"B": listed(1), "A": listed(5)}, {"c": listed(4)}, {}, None),
        (
            "ai.onnx.Pad",
            {"data": listed(1), "constant_value": listed(7, shape=[])},
            {"y": listed(7, 1)},
            {"pads": [1, 0]},
            None,
        ),
        ("ai.onnx.Split", {"input": listed(1, 2, 3, 4)}, {"y0": listed(1), "y1": listed(2, 3, 4)}, {}, None),
        (
            "ai.onnx.Clip",
            {"x": listed(1, 9), "top": listed(5, shape=[])},
            {"y": listed(1, 5)},
            {},
            {"inputs": {"top": {"onnx": "max"}}},
        ),
        (
            "ai.onnx.Gemm",
            {"x": listed(2, shape=[1, 1]), "w": listed(3, shape=[1, 1]), "b": listed(1)},
            {"y": listed(7, shape=[1, 1])},
            {},
            None,
        ),
        (
            "com.microsoft.SkipLayerNormalization",
            {
                "inputT": listed(1, 3, shape=[1, 2]),
                "skipT": listed(1, 1, shape=[1, 2]),
                "gammaT": listed(1, 1),
                "biasT": listed(2, 2),
            },
            {"outputT": listed(-1, 1, shape=[1, 2]), "inputSkipBiasSumT": listed(4, 6, shape=[1, 2])},
            {},
            None,
        ),
    ],
    ids=["by name", "past a setting", "sizes from outputs", "by manifest", "misleading names", "camel case and gaps"],
)
def test_tensors_are_matched_by_their_names(op, inputs, outputs, attrs, manifest, tmp_path, adapter):
    outcome = outcome_of(tmp_path, adapter, op, {"inputs": inputs, "outputs": outputs, "attrs": attrs}, manifest)
    assert outcome.ok, outcome.summary


@pytest.mark.parametrize("place", ["tensor", "case"])
def test_a_misspelt_key_that_holds_expected_values_is_an_error(place, tmp_path, adapter):
    y, wrong = {"dtype": "float32", "shape": [1]}, {"dtaa": listed(99)["data"]}
    case = {"inputs": {"x": listed(1)}, "outputs": {"y": y | wrong if place == "tensor" else y}}
    outcome = outcome_of(tmp_path, adapter, "ai.onnx.Relu", case | wrong if place == "case" else case)
    assert outcome.verdict == "error" and "'dtaa'" in outcome.summary
