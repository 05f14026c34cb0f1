"""Recording pages, workers and Node scripts, among them real libraries from npm."""

import functools
import http.server
import json
import shutil
import subprocess
import threading

import onnx.parser
import pytest
from browser import chromium_page
from capture_apps import JAVASCRIPT, assert_is_the_javascript_app, javascript_result

import wgpulab as wl
from wgpulab.capture.recording import RECORDER

pytestmark = pytest.mark.slow


def record(folder, script, head="", **options):
    (folder / "index.html").write_text(f"{head}<script type=module>{script}</script>")
    return wl.capture(folder / "index.html", **{"until": "window.done", "offline": True} | options)


IN_A_WORKER = """const worker = new Worker("worker.js", { type: "module" });
worker.onmessage = ({ data }) => { worker.terminate(); window.done = data; };"""


def test_a_worker_is_recorded_and_gets_the_same_results(tmp_path):
    (tmp_path / "worker.js").write_text(JAVASCRIPT + "postMessage(await run(navigator.gpu));")
    capture = record(tmp_path, IN_A_WORKER)
    assert capture.result == javascript_result()
    assert_is_the_javascript_app(capture)


def test_a_page_ends_when_it_is_idle_and_is_filtered_by_a_debug_group(tmp_path):
    capture = record(tmp_path, JAVASCRIPT + "await run(navigator.gpu);", until=None, label="second")
    assert ([each.workgroups for each in capture], capture.filtered) == ([(2, 1, 1)], 2)


def test_commands_that_are_invalid_do_not_pass_as_zeros(tmp_path):
    misaligned = """window.done = run(navigator.gpu, async (device, pipeline, group) => {
      const encoder = device.createCommandEncoder(), pass = encoder.beginComputePass();
      pass.setPipeline(pipeline); pass.setBindGroup(0, group, [4]); pass.dispatchWorkgroups(1); pass.end();
      device.queue.submit([encoder.finish()]);
    });"""
    capture = record(tmp_path, JAVASCRIPT + misaligned)
    report = capture.check()
    assert capture.result == javascript_result() and not report.ok
    assert report.dispatches[3].verdict == "error" and "aligned" in report.dispatches[3].summary


def test_a_pass_that_is_left_open_or_used_after_its_end_stays_invalid(tmp_path):
    faults = """await run(navigator.gpu, async (device, pipeline, group) => {
      const refused = [];
      for (const steps of ["dispatch end", "dispatch", "end dispatch", "push dispatch end", "dispatch pop end"]) {
        device.pushErrorScope("validation");
        const encoder = device.createCommandEncoder(), pass = encoder.beginComputePass();
        pass.setPipeline(pipeline); pass.setBindGroup(0, group, [0]);
        const calls = { dispatch: () => pass.dispatchWorkgroups(1), end: () => pass.end(),
          push: () => pass.pushDebugGroup("open"), pop: () => pass.popDebugGroup() };
        for (const step of steps.split(" ")) calls[step]();
        device.queue.submit([encoder.finish()]);
        refused.push(Boolean(await device.popErrorScope()));
      }
      window.found = refused;
    }); window.done = window.found;"""
    assert record(tmp_path, JAVASCRIPT + faults).result == [False, True, True, True, True]


@pytest.mark.parametrize(
    ("script", "options", "message"),
    [
        ("missing();", {}, "The page threw ReferenceError: missing is not defined, at line 1 of index.html"),
        ("window.done = new Promise((_, no) => setTimeout(no, 500, Error('late'))); alert();", {}, "threw Error: late"),
        ("for (;;);", {"timeout": 6}, "hangs"),
        ("window.done = true;", {}, "never used WebGPU"),
    ],
)
def test_a_page_that_fails_says_how(script, options, message, tmp_path):
    with pytest.raises(wl.Error, match=message):
        record(tmp_path, script, **options)


def test_the_script_alone_downloads_a_capture_of_a_page_and_its_worker(tmp_path):
    shutil.copy(RECORDER, tmp_path)
    (tmp_path / "worker.js").write_text(f'import "./recorder.js"; {JAVASCRIPT} postMessage(await run(navigator.gpu));')
    (tmp_path / "index.html").write_text(f'<script src="recorder.js"></script><script>{IN_A_WORKER}</script>')
    files = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), files) as server,
        chromium_page("--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader") as page,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download 3 dispatches").click()
        download.value.save_as(tmp_path / "run.wgpucap")
        by_url = wl.capture(page.url, until="window.done", offline=True)
        server.shutdown()
    assert_is_the_javascript_app(by_url)
    assert_is_the_javascript_app(wl.load(tmp_path / "run.wgpucap"))


def install(folder, *packages):
    command = ["npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund", "--fetch-retries=0"]
    if not shutil.which("npm") or subprocess.run([*command, *packages], capture_output=True).returncode:
        pytest.skip(f"npm cannot install {packages[0]}: it is missing, or this machine is offline")


def test_a_node_script_gets_the_same_results(tmp_path):
    install(tmp_path, "webgpu@0.6.2")
    start = 'import { create } from "webgpu"; const gpu = create([]);'
    (tmp_path / "app.mjs").write_text(
        f"{start}{JAVASCRIPT} console.log(JSON.stringify(await run(gpu))); process.exit();"
    )
    capture = wl.capture(tmp_path / "app.mjs")
    assert json.loads(capture.result) == javascript_result()
    assert_is_the_javascript_app(capture)
    (tmp_path / "app.mjs").write_text("missing();")
    with pytest.raises(wl.Error, match="missing is not defined"):
        wl.capture(tmp_path / "app.mjs")


def test_tensorflow_js_reads_past_b_in_a_product_and_its_sound_ops_pass(tmp_path):
    install(tmp_path, "@tensorflow/tfjs-core@4.22.0", "@tensorflow/tfjs-backend-webgpu@4.22.0")
    parts = ("core", "backend-webgpu")
    head = "".join(f'<script src="node_modules/@tensorflow/tfjs-{x}/dist/tf-{x}.min.js"></script>' for x in parts)
    script = """await tf.setBackend("webgpu"); tf.env().set("WEBGPU_CPU_FORWARD", false);
      const x = (...shape) => tf.randomNormal(shape, 0, 1, "float32", 1);
      await tf.tanh(tf.softmax(tf.matMul(x(64, 128), x(128, 64)))).data();
      await tf.argMax(tf.transpose(x(33, 65))).data();
      window.done = (await tf.matMul(x(70, 130), x(130, 66)).data()).length;"""
    capture = record(tmp_path, script, head)
    *sound, product = capture.check().dispatches
    assert len(sound) == 6 and all(each.ok for each in sound)
    hazard = product.hazards[0]
    assert (product.verdict, hazard.kind) == ("wrong", "read out of bounds")
    assert any("B[" in capture[-1].source.split("\n")[line - 1] for line in hazard.lines)


def test_jax_js_passes(tmp_path):
    install(tmp_path, "@jax-js/jax@0.1.25")
    script = """import { numpy as np, init, defaultDevice, nn } from "./node_modules/@jax-js/jax/dist/index.js";
      await init("webgpu"); defaultDevice("webgpu");
      const x = np.sin(np.arange(33 * 65).astype(np.float32).div(999)).reshape([33, 65]);
      window.done = (await np.sort(nn.softmax(np.matmul(x.ref, x.transpose()))).data()).length;"""
    report = record(tmp_path, script).check()
    assert report.ok and len(report.dispatches) > 5, report


def test_onnx_runtime_web_in_a_worker_passes(tmp_path):
    install(tmp_path, "onnxruntime-web@1.31.1")
    graph = "g (float[9, 9] x) => (float[9, 9] y) { p = MatMul(x, x) y = Softmax(p) }"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> {graph}'), tmp_path / "model.onnx")
    (
        tmp_path / "worker.js"
    ).write_text("""import * as ort from "./node_modules/onnxruntime-web/dist/ort.webgpu.min.mjs";
      const session = await ort.InferenceSession.create("model.onnx", { executionProviders: ["webgpu"] });
      const x = new ort.Tensor(Float32Array.from({ length: 81 }, (_, i) => Math.sin(i)), [9, 9]);
      postMessage((await session.run({ x })).y.size);""")
    report = record(tmp_path, IN_A_WORKER).check()
    assert report.ok and [each.label for each in report.dispatches] == ["MatMul", "Softmax"], report
