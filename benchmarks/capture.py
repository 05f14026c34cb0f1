"""Times recording and checking a whole run of all-MiniLM-L6-v2 in transformers.js. It needs npm and the network."""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from huggingface_hub import hf_hub_download

import wgpulab as wl

MODEL = "Xenova/all-MiniLM-L6-v2"
PAGE = (
    """<script>new Worker("worker.js", { type: "module" }).onmessage = ({ data }) => (window.done = data);</script>"""
)
WORKER = f"""
import {{ env, pipeline }} from "./node_modules/@huggingface/transformers/dist/transformers.min.js";
Object.assign(env, {{ allowRemoteModels: false, allowLocalModels: true, useBrowserCache: false, useWasmCache: false }});
const runtime = location.origin + "/node_modules/onnxruntime-web/dist/ort-wasm-simd-threaded.asyncify";
env.backends.onnx.wasm.wasmPaths = {{ mjs: runtime + ".mjs", wasm: runtime + ".wasm" }};
const embed = await pipeline("feature-extraction", "{MODEL}", {{ device: "webgpu", dtype: "fp32" }});
postMessage((await embed("The quick brown fox jumps over the lazy dog.")).dims);
"""


def prepare(folder: Path) -> int:
    """Lay the app out, and give the model's bytes."""
    install = ["npm", "install", "--prefix", str(folder), "--ignore-scripts", "@huggingface/transformers@4.3.2"]
    subprocess.run(install, check=True, capture_output=True)
    (folder / "models" / MODEL / "onnx").mkdir(parents=True)
    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "onnx/model.onnx"):
        shutil.copy(hf_hub_download(MODEL, name), folder / "models" / MODEL / name)
    (folder / "index.html").write_text(PAGE)
    (folder / "worker.js").write_text(WORKER)
    return (folder / "models" / MODEL / "onnx/model.onnx").stat().st_size


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        model_bytes, start = prepare(Path(folder)), time.perf_counter()
        capture = wl.capture(folder, until="window.done", offline=True)
    recorded = time.perf_counter()
    print(capture.check())
    print(f"Recording took {recorded - start:.1f} s, and checking {time.perf_counter() - recorded:.1f} s.")
    print(f"The file has {len(capture.contents) / 1e6:.0f} MB, and the model {model_bytes / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
