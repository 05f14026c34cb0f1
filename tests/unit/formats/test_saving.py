import functools
import http.server
import json
import runpy
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from browser import chromium_page
from checking import legal_variants
from faces import invoke_json
from playwright.sync_api import expect
from user_kernels import DOUBLE

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.check.user.edits import Edit, Edited

LINES = [
    "Hardmax input=f32:2x3:0x7fa00001,-0,1e-40,-inf,inf,0.1 axis=0 opset=11 variant=naive",
    "ReduceSum shape=3x40 dtype=int64 pattern=large axes=1",
    "Softmax shape=3x40 dtype=bfloat16",
    "Einsum 'shape=3x40;40' 'equation=ij,j->i' pattern=cancellation",
    "ScatterND shape=5x2 reduction=add pattern=duplicate_indices",
]


@pytest.mark.parametrize("ending", ["", ".json", ".py", ".md", ".html"])
@pytest.mark.parametrize("line", LINES)
def test_a_saved_case_loads_back_with_every_bit(line, ending, tmp_path):
    report = wl.check(line)
    path = wl.save(report, tmp_path / f"case{ending}")
    again = wl.check(wl.load(path))
    assert [x.tobytes() for x in again.case.inputs] == [x.tobytes() for x in report.case.inputs]
    assert (again.verdict, again.variant, again.cpu.tobytes()) == (report.verdict, report.variant, report.cpu.tobytes())
    assert [each.name for each in tmp_path.iterdir()] == [path.name]
    if ending in ("", ".json"):
        assert invoke_json("test", path)[1]["passed"] == 1
    if ending == "":
        onnx.checker.check_model(path / "model.onnx", full_check=True)


def run_saved_test(report, path):
    (test,) = (each for name, each in runpy.run_path(wl.save(report, path)).items() if name.startswith("test_"))
    test()


def test_a_saved_test_fails_while_the_kernel_does(tmp_path):
    kernel = wl.Kernel(DOUBLE + '// """ \\n').against(lambda x: 2.0000001 * x)
    x = np.float32([1, np.nan, -3])
    run_saved_test(wl.check(kernel, x), tmp_path / "a.py")
    run_saved_test(wl.check(LINES[1]), tmp_path / "b.py")
    broken = [
        kernel.with_source(DOUBLE.replace(*pair))
        for pair in (("2.0", "2.1"), ("< arrayLength(&y)", "% 2u == 0u && id.x < 3u"))
    ]
    broken.append(kernel.with_source(DOUBLE.replace("arrayLength(&y)", "4u")))
    for number, report in enumerate([wl.check(LINES[0]), *(wl.check(each, x) for each in broken)]):
        with pytest.raises(AssertionError):
            run_saved_test(report, tmp_path / f"failing_{number}.py")


ENDINGS = ["", ".json", ".py", ".md", ".html"]
SCALED = DOUBLE.replace("2.0", "p.by").replace(
    "@compute", "struct P { by: f32 }\n@group(0) @binding(2) var<uniform> p: P;\n@compute"
)
RACING = DOUBLE.replace(
    "y[id.x] = 2.0 * x[id.x];", "if id.x == 0u { first = x[0]; }\ny[id.x] = -x[id.x] + 0.0 * first;"
)
RACING += "var<workgroup> first: f32;\n"


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_saved_failure_of_a_users_kernel_runs_the_saved_shader(ending, tmp_path):
    source = SCALED + "// </script> wgpulab case, format 1: Relu\n"
    kernel = wl.Kernel(source, name="scaled").as_op("Neg", lambda x: {"p": {"by": np.float32(3)}, "workgroups": (1, 1)})
    path = wl.save(wl.check(kernel, np.float32([1, 2])), tmp_path / f"bug{ending}")
    again = wl.check(wl.load(path))
    assert (again.verdict, again.variant, again.gpu.tolist()) == ("wrong", "scaled", [3, 6])
    assert wl.check(wl.load(path), variant="default").ok
    assert wl.check(wl.load(path), variant=wl.Kernel(DOUBLE.replace("2.0", "-1.0")).as_op("Neg")).ok
    if ending in ("", ".json"):
        assert (
            invoke_json("test", path)[1]["failed"] == invoke_json("test", path, "--variant=default")[1]["passed"] == 1
        )
    with pytest.raises(wl.Error, match="for the saved inputs only"):
        wl.check(wl.load(path), np.float32([1, 2, 3]))


def test_a_saved_edit_runs_again(tmp_path):
    (one_pass,) = wl.check("Neg", shape=4, variant="naive").launch.passes
    edited = Edited("naive", [Edit(one_pass.name, 0, one_pass.source, one_pass.source + "// mine\n")])
    path = wl.save(wl.check("Neg", shape=4, variant=edited), tmp_path / "bug.md")
    assert "// mine" in wl.check(wl.load(path)).wgsl


@pytest.mark.parametrize("role", ["engine", "reference"])
def test_a_saved_failure_of_a_users_function_stops_and_says_why(role, tmp_path):
    path = wl.save(wl.check("Neg", np.float32([1, 2]), **{role: np.positive}), tmp_path / "bug.md")
    with pytest.raises(wl.Error, match=f"Pass it as {role}="):
        wl.check(wl.load(path))
    assert wl.check(wl.load(path), **{role: np.negative}).ok and wl.check(wl.load(path), **{role: "wgpulab"}).ok


@pytest.mark.parametrize("name", ["negate.md", "negate.json", "saved_negate.py"])
def test_a_failure_whose_line_names_no_kernel_does_not_pass_as_the_librarys(name, tmp_path):
    text = (Path(__file__).parents[2] / "data" / "format_1" / name).read_text()
    (tmp_path / name).write_text(text.replace("exact", "wrong"))
    with pytest.raises(wl.Error, match="your own kernel 'negate'"):
        wl.check(wl.load(tmp_path / name))


def test_exports_and_sweeps_carry_hazards(tmp_path):
    report = wl.check(wl.Kernel(RACING).as_op("Neg"), shape=64)
    message = report.hazards[0].message
    assert message in wl.save(report, tmp_path / "bug.md").read_text()
    assert json.loads(wl.save(report, tmp_path / "bug.json").read_text())["wgpulab"]["hazards"][0]["message"] == message
    assert message in wl.sweep(report.case.subject, shapes=[64], patterns="random").cells[0].causes
    for at, each in enumerate([report, wl.check(wl.Kernel(RACING).against(np.negative), shape=64)]):
        with pytest.raises(AssertionError, match="Race on"):
            run_saved_test(each, tmp_path / f"bug_{at}.py")


def test_a_bug_report_names_the_adapter_the_cause_and_the_shader(tmp_path, adapter):
    kernel = wl.Kernel(DOUBLE + "// ````\n").against(lambda x: 2 * x, lambda x: {"workgroups": 1})
    text = wl.save(wl.check(kernel, shape=65, adapter=adapter), tmp_path / "bug.md").read_text()
    assert all(part in text for part in (str(adapter), "tail unwritten", "`````wgsl\n@group"))


def test_saving_never_overwrites_unasked_or_leaves_half_a_file(tmp_path):
    report, path = wl.check("Softmax"), tmp_path / "mine.md"
    path.write_text("mine")
    for target, message in (
        (path, "exists"),
        (tmp_path / "no" / "a.md", "Cannot write"),
        (tmp_path / "a.docx", "The endings are"),
    ):
        with pytest.raises(wl.Error, match=message):
            wl.save(report, target)
    assert path.read_text() == "mine" and list(tmp_path.iterdir()) == [path]
    with pytest.raises(wl.Error, match="holds no case"):
        wl.load(path)
    wl.save(report, path, overwrite=True).write_text(path.read_text().replace("format 1", "format 2"))
    with pytest.raises(wl.Error, match="format version 2"):
        wl.load(path)


@pytest.mark.slow
def test_the_page_reruns_the_shader_in_chromium(tmp_path):
    hostile = wl.Kernel(DOUBLE + "// </script><script>document.title = 'owned'</script>").against(lambda x: 2 * x)
    pages = [
        ("mismatch: 1 outside", wl.check("Hardmax", np.float32([np.nan, 1]), variant="naive")),
        ("exact: 0 outside the error bound, 0 close, 3 exact", wl.check(LINES[1])),
        (": 0 outside", wl.check("MatMul 'shape=9x40;40x9' pattern=large")),
        (": 0 outside", wl.check(LINES[4])),
        (": 0 outside", wl.check("GRU direction=bidirectional")),  # its passes repeat
    ]
    # Browsers check more than wgpu does, such as that a barrier is reached by all threads alike.
    for op, shape in (("Softmax", (4, 64)), ("ArgMin", (64, 8)), ("MatMul", (9, 12))):
        variants = legal_variants(make_case(op, [], {"shape": shape}), wl.adapters()[0])
        pages += [(": 0 outside", wl.check(op, shape=shape, variant=variant)) for variant in variants]
    pages.append(("exact: 0 outside the error bound, 0 close, 7 exact", wl.check(hostile, shape=7)))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        chromium_page("--enable-unsafe-webgpu") as page,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            for number, (text, report) in enumerate(pages):
                wl.save(report, tmp_path / f"{number}.html")
                page.goto(f"http://localhost:{server.server_port}/{number}.html")
                expect(page.locator("#verdict")).not_to_have_text("Running…", timeout=60_000)
                assert text in page.locator("#verdict").inner_text() and page.title() != "owned"
            page.get_by_label("pass 1").fill(DOUBLE.replace("2.0", "3.0"))
            page.get_by_role("button").click()
            expect(page.locator("#verdict")).to_contain_text("7 outside", timeout=60_000)
        finally:
            server.shutdown()
