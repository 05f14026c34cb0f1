"""A whole model's wall time, host arrays in and out, beside that of ONNX Runtime's WebGPU provider.

    python benchmarks/models.py [chain] [resnet50] [minilm]

The last two have random weights, and need torch with torchvision or transformers to export them.
"""

import io
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime  # type: ignore[import-untyped]
import onnxruntime_ep_webgpu  # type: ignore[import-untyped]

import wgpulab as wl

RUNS = 30
Feeds = dict[str, Any]


def chain() -> tuple[onnx.ModelProto, Feeds]:
    steps = ("Add(x{}, x0)", "Mul(x{}, x0)", "Tanh(x{})")
    body = " ".join(f"x{i + 1} = {steps[i % 3].format(i)}" for i in range(300))
    text = f'<ir_version: 10, opset_import: ["": 21]> chain (float[64] x0) => (float[64] x300) {{ {body} }}'
    return onnx.parser.parse_model(text), {"x0": np.linspace(0.1, 1, 64, dtype=np.float32)}


def exported(module: Any, feeds: Feeds) -> tuple[onnx.ModelProto, Feeds]:
    import torch

    file, inputs = io.BytesIO(), tuple(map(torch.from_numpy, feeds.values()))
    torch.onnx.export(module.eval(), inputs, file, input_names=list(feeds), opset_version=17, dynamo=False)
    return onnx.load_from_string(file.getvalue()), feeds


def resnet50() -> tuple[onnx.ModelProto, Feeds]:
    import torchvision  # type: ignore[import-not-found]

    image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    return exported(torchvision.models.resnet50(), {"image": image})


def minilm() -> tuple[onnx.ModelProto, Feeds]:
    import torch
    import transformers  # type: ignore[import-not-found]

    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
    module = torch.nn.Module()
    module.bert = transformers.BertModel(transformers.BertConfig(**sizes, attn_implementation="eager"))
    module.forward = lambda ids, mask: module.bert(input_ids=ids, attention_mask=mask).last_hidden_state
    ids = np.random.default_rng(0).integers(30000, size=(1, 128))
    return exported(module, {"ids": ids, "mask": np.ones_like(ids)})


def milliseconds(run: Callable[[], Any], runs: int) -> float:
    samples = []
    for _ in range(runs):
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
    return 1e3 * statistics.median(samples)


def compare(name: str, model: onnx.ModelProto, feeds: Feeds) -> None:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == onnxruntime_ep_webgpu.get_ep_name()]
    options.add_provider_for_devices(devices[:1], {})
    session, ours = onnxruntime.InferenceSession(model.SerializeToString(), options), wl.backend.prepare(model)
    ours.run(feeds)
    planning = milliseconds(lambda: ours.run(feeds), 1)
    for got, want in zip(ours.run(feeds), session.run(None, feeds), strict=True):
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-3 * np.abs(want).max())
    warm, theirs = milliseconds(lambda: ours.run(feeds), RUNS), milliseconds(lambda: session.run(None, feeds), RUNS)
    print(f"| {name} | {len(model.graph.node)} | {planning:.0f} | {warm:.2f} | {theirs:.2f} |")


if __name__ == "__main__":
    models = {each.__name__: each for each in (chain, resnet50, minilm)}
    onnxruntime.register_execution_provider_library("webgpu", onnxruntime_ep_webgpu.get_library_path())
    print(f"Milliseconds on {wl.adapters()[0]}\n| model | nodes | the run that plans | a warm run | ONNX Runtime |")
    for name in sys.argv[1:] or models:
        compare(name, *models[name]())
