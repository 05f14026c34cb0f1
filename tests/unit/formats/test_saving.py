import functools
import http.server
import runpy
import threading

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
