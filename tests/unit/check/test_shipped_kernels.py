"""Kernels as projects ship them: files with a preprocessor, read_write inputs, several passes, and structs."""

import pickle

import numpy as np
import pytest

import wgpulab as wl
from wgpulab.runtime.executor import MissingFeatureError

X = np.arange(1, 7, dtype=np.float32)
SCALE = """#ifdef HALF  // the input only
enable f16;
#define SRC f16
#else
#define SRC f32
#endif
#define FACTOR 100  // a default
#include "parts/buffers.tmpl"

/* a comment
   of two lines */
@compute @workgroup_size(WIDTH)
fn main(@builtin(global_invocation_id) id: vec3u) {
#if defined(IN_PLACE) && WIDTH > 1
    if id.x < n { src[id.x] *= FACTOR; }
#else
    if id.x < n { dst[id.x] = times(f32(src[id.x])); }
#endif
}
"""
BUFFERS = """@group(0) @binding(0) var<storage, read_write> src: array<SRC>;
#ifndef IN_PLACE
@group(0) @binding(1) var<storage, read_write> dst: array<f32>;
#endif
@group(0) @binding(2) var<uniform> n: u32;
fn times(x: f32) -> f32 { return FACTOR * x; }
"""


def buffers(*names, of="f32"):
    return "".join(
        f"@group(0) @binding({at}) var<storage, read_write> {x}: array<{of}>;\n" for at, x in enumerate(names)
    )


def entry(body, name="main"):
    return f"@compute @workgroup_size(1) fn {name}(@builtin(workgroup_id) id: vec3u) {{ let i = id.x; {body} }}\n"


def count(x):
    return {"n": x.size}


@pytest.fixture
def scale(tmp_path):
    (tmp_path / "src/parts").mkdir(parents=True)
    (tmp_path / "src/parts/buffers.tmpl").write_text(BUFFERS)
    (path := tmp_path / "src/scale.wgsl").write_text(SCALE)
    return path


@pytest.mark.parametrize(
    "defines", [{"WIDTH": 4, "FACTOR": -1, "IN_PLACE": False}, ["WIDTH=4", "FACTOR=-1", "IN_PLACE"]]
)
def test_a_file_is_preprocessed_and_given_defines_win(scale, defines, adapter):
    report = wl.check(wl.Kernel(scale, defines=defines).as_op("Neg", count, inputs=["src"]), X, adapter=adapter)
    assert (report.verdict, report.variant) == ("exact", "scale")
    (one_pass,) = report.launch.passes
    places = dict(zip(one_pass.source.split("\n"), one_pass.origins, strict=True))
    assert places["fn times(x: f32) -> f32 { return -1 * x; }"] == (str(scale.parent / "parts/buffers.tmpl"), 6)
    assert places["@compute @workgroup_size(4)"] == (str(scale), 12)


def test_a_file_as_windows_saves_it_and_a_kernel_after_a_pickle(scale):
    scale.write_bytes(SCALE.replace("\n", "\r\n").encode("utf-8-sig"))
    kernel = pickle.loads(pickle.dumps(wl.Kernel(str(scale), defines={"WIDTH": 4}).as_op("Neg", count)))
    assert wl.run(kernel, X).tolist() == (100 * X).tolist()
    assert wl.check(kernel.with_source(kernel.source.replace("100", "-1")), X).ok


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("parts/buffers.tmpl", "* x;", "* z;", r"line 6 of .*buffers.tmpl, column \d+: `z`"),
        ("scale.wgsl", "times(f32", "times((f32", r"line 17 of .*scale.wgsl, column"),
        ("scale.wgsl", "parts/buffers", "../outside", r"line 8 of .*scale.wgsl: .*is not inside .*include_dirs"),
        ("scale.wgsl", "parts/buffers", "link", "is not inside"),
        ("scale.wgsl", "parts/buffers.tmpl", "scale.wgsl", "include itself"),
        ("scale.wgsl", "#define SRC f32", "#error pick a type", "line 5 of .*pick a type"),
        ("scale.wgsl", "#define SRC f32", "#defien SRC f32", "line 5 of .*#defien is no directive"),
        ("scale.wgsl", "#ifdef HALF", "#ifdef", "line 1 of .*needs something"),
        ("parts/buffers.tmpl", "#endif", "", "line 2 of .*buffers.tmpl: Unterminated"),
    ],
)
def test_errors_name_the_original_file_and_line(scale, file, old, new, message):
    (outside := scale.parent.parent / "outside.tmpl").write_text(BUFFERS)
    (scale.parent / "link.tmpl").symlink_to(outside)
    path = scale.parent / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(wl.Error, match=message):
        wl.check(wl.Kernel(scale, defines={"WIDTH": 4}).as_op("Neg", count), X)


def test_text_includes_only_from_the_folders_given(scale):
    with pytest.raises(wl.Error, match="line 8: .*include_dirs"):
        wl.Kernel(SCALE, defines={"WIDTH": 1}).compile()
    kernel = wl.Kernel(SCALE, defines={"WIDTH": 1}, include_dirs=scale.parent)
    assert kernel(src=[2], dst=1, n=1, workgroups=1)["dst"].tolist() == [200]


def test_mixed_precision_is_judged_in_the_outputs_dtype(scale, adapter):
    kernel = wl.Kernel(scale, defines={"WIDTH": 4, "FACTOR": -1, "HALF": True})
    if "shader-f16" not in adapter.features:
        with pytest.raises(MissingFeatureError, match="enables f16"):
            wl.check(kernel.as_op("Neg", count), adapter=adapter)
        return
    report = wl.check(kernel.as_op("Neg", count), shape=7, adapter=adapter)
    assert (report.verdict, report.case.dtype, report.launch.buffers()["dst"].dtype) == ("exact", "float32", np.float32)
    assert wl.check(kernel.as_op("Neg", lambda x: {"n": 5}), shape=7, adapter=adapter).causes == ["tail unwritten"]
    for launch in (count, lambda x: {"n": x.size, "src": x}):
        report = wl.check(kernel.against(np.negative, launch), X.astype(np.float16), adapter=adapter)
        assert (report.verdict, report.gpu.dtype) == ("exact", np.float32)


def test_named_buffers_go_in_any_order_and_launch_may_repack_one():
    kernel = wl.Kernel(buffers("out", "b", "a") + entry("out[i] = a[i] - b[i];"))
    assert wl.check(kernel.as_op("Sub", inputs=["a", "b"], outputs=["out"]), X, X * X).ok
    assert not wl.check(kernel.as_op("Sub"), X, X * X).ok
    for inputs in (["a", "b"], ["a", None]):
        assert wl.check(kernel.as_op("Add", lambda a, b: {"b": -b}, inputs=inputs), X, X * X).ok
    with pytest.raises(wl.Error, match="Unknown buffer 'outt'. Did you mean 'out'"):
        wl.check(kernel.as_op("Sub", outputs=["outt"]), X, X)


@pytest.mark.parametrize("roles", [{"inputs": ["x"]}, {"launch": lambda x: {"x": x}}])
def test_overwriting_an_input_is_wrong_although_the_output_is_right(roles):
    kernel = wl.Kernel(buffers("x", "y") + entry("y[i] = -x[i]; if i == 2 { x[i] = 0; }"))
    report = wl.check(kernel.as_op("Neg", **roles), X)
    assert report.gpu.tolist() == (-X).tolist() and X[2] == 3
    assert (
        report.verdict == "wrong"
        and "overwrote its input x: 1 of 6 elements changed, the first at [2]" in report.summary
    )
    assert report.causes == ["input overwritten"]


# Generated code names each pass's buffers by their positions.
SUMS = buffers("data0", "data1") + entry("data0[i] = data1[2 * i] + data1[2 * i + 1];", "add")
SHARES = buffers("data0", "data1", "data2") + entry("data0[i] = data1[i] / data2[i / 2];", "divide")


def pairs(x):
    first = {"data0": "sums", "data1": "x", "workgroups": len(x)}
    return {"sums": len(x), "passes": [first, {"data0": "y", "data1": "x", "data2": "sums"}]}


def shares(*sources):
    return wl.Kernel(sources).against(lambda x: x / x.sum(1, keepdims=True), pairs, inputs=["x"], outputs=["y"])


def test_several_passes_are_checked_timed_and_shrunk_as_one(adapter):
    report = wl.check(shares(SUMS, SHARES), X.reshape(3, 2), adapter=adapter)
    assert report.ok and [each.name for each in report.launch.passes] == ["kernel.add", "kernel.divide"]
    assert report.launch.buffers()["sums"].tolist() == [3, 7, 11]
    assert wl.bench(report.case, samples=1, adapter=adapter).gpu_seconds > 0
    broken = report.case.subject.with_source(report.case.subject.source.replace("] + data1", "] - data1"))
    assert wl.shrink(wl.check(broken, X.reshape(3, 2), adapter=adapter)).case.shape[0] == 1
    with pytest.raises(wl.Error, match="line 4 of shader 2"):
        wl.check(shares(SUMS, SHARES.replace("/ data2", "/ data3")), X.reshape(3, 2), adapter=adapter)


def test_entry_points_of_one_file_repeat_as_launch_says():
    source = buffers("y") + "override step = 1.0;" + entry("y[i] += step;", "add") + entry("y[i] *= 2;", "double")
    kernel = wl.Kernel(source, entry_point=["add", "double"])
    assert kernel(y=[1], workgroups=1)["y"].tolist() == [4]
    passes = [{"pass": "double"}, {"pass": 0, "step": 5}, {"pass": "double"}]
    assert kernel(y=[1], workgroups=1, passes=passes)["y"].tolist() == [14]
    for values, message in (({"passes": [{}] * 3}, "2 shaders, and passes has 3"), ({"stepp": 1}, "mean 'step'")):
        with pytest.raises(wl.Error, match=message):
            kernel(y=[1], workgroups=1, **values)


PARTICLES = """struct Particle { id: u32, at: vec3f, axes: mat2x3f }
    struct World { step: f32, particles: array<Particle> }
    @group(0) @binding(0) var<storage, read_write> world: World;
""" + entry(
    "let p = &world.particles[i]; (*p).at += world.step * (*p).axes[1]; (*p).id += arrayLength(&world.particles);"
)
AXES = [[0, 0, 0], [1, 2, 3]]


@pytest.mark.parametrize(
    "particles",
    [
        [{"id": 7, "at": [1, 1, 1], "axes": AXES}, {"id": 8, "at": [0, 0, 0], "axes": AXES}],
        {"id": [7, 8], "at": [[1, 1, 1], [0, 0, 0]], "axes": [AXES, AXES]},
        np.array([([1] * 3, AXES, 7), ([0] * 3, AXES, 8)], [("at", "f8", 3), ("axes", "f4", (2, 3)), ("id", "i8")]),
    ],
)
def test_a_storage_struct_takes_dicts_and_structured_arrays_and_comes_back_as_one(particles):
    world = wl.Kernel(PARTICLES)(world={"step": 2, "particles": particles}, workgroups=2)["world"]
    assert world["particles"]["at"].tolist() == [[3, 5, 7], [2, 4, 6]] and world["particles"]["id"].tolist() == [9, 10]
    assert wl.Kernel(PARTICLES)(world=world, workgroups=1)["world"]["particles"]["id"].tolist() == [11, 10]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"id": -1}, "world.particles.id is declared u32"),
        ({"at": [1, 2]}, "particles.at"),
        ({"x": 1}, "needs the fields"),
    ],
)
def test_a_field_that_does_not_fit_is_named(fields, message):
    particle = {"id": 7, "at": [1, 1, 1], "axes": AXES} | fields
    with pytest.raises(wl.Error, match=message):
        wl.Kernel(PARTICLES)(world={"step": 2, "particles": [particle]}, workgroups=1)
