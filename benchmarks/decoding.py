"""A decoder's tokens a second, beside ONNX Runtime's WebGPU provider with its cache bound on the device.

    python benchmarks/decoding.py [model.onnx] [--tokens 128]

The model takes input_ids, attention_mask and then its float16 caches, as those of onnxruntime-genai's builder do.
Without one, it is SmolLM2-135M's int4 graph with random weights.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime  # type: ignore[import-untyped]
import onnxruntime_ep_webgpu  # type: ignore[import-untyped]

import wgpulab as wl

PROMPT, WARM_UP = [6403, 1980, 253, 655, 28], 4
Run = Callable[[dict[str, Any]], Sequence[Any]]


def smollm2() -> onnx.ModelProto:
    layers, width, inner, words, rng = range(30), 576, 1536, 49152, np.random.default_rng(0)
    angles = np.outer(np.arange(2048), 1e5 ** -(np.arange(32) / 32))
    arrays: dict[str, Any] = {"table": rng.standard_normal((words, width)), "gamma": np.ones(width)}
    arrays |= {"cosines": np.cos(angles), "sines": np.sin(angles)}

    def product(name: str, x: str, terms: int, columns: int) -> str:
        arrays[f"{name}_codes"] = rng.integers(256, size=(columns, terms // 32, 16), dtype=np.uint8)
        arrays[f"{name}_scales"] = rng.choice([-1, 1], (columns, terms // 32)) / (5 * terms**0.5)
        attributes = f"K = {terms}, N = {columns}, bits = 4, block_size = 32"
        return f"{name} = com.microsoft.MatMulNBits<{attributes}>({x}, {name}_codes, {name}_scales)"

    def layer(i: int) -> str:
        return f"""{product(f"qkv{i}", f"x{i}", width, 960)}
        mixed{i}, present_{i}_key, present_{i}_value
            = com.microsoft.GroupQueryAttention<num_heads = 9, kv_num_heads = 3, do_rotary = 1>(
            qkv{i}, "", "", past_key_values_{i}_key, past_key_values_{i}_value, lengths, total, cosines, sines)
        {product(f"out{i}", f"mixed{i}", width, width)}
        h{i}, "", "", s{i} = com.microsoft.SkipSimplifiedLayerNormalization(r{i}, out{i}, gamma)
        {product(f"gate{i}", f"h{i}", width, inner)} {product(f"up{i}", f"h{i}", width, inner)}
        open{i} = Sigmoid(gate{i}) silu{i} = Mul(gate{i}, open{i}) gated{i} = Mul(silu{i}, up{i})
        {product(f"down{i}", f"gated{i}", inner, width)}
        x{i + 1}, "", "", r{i + 1} = com.microsoft.SkipSimplifiedLayerNormalization(s{i}, down{i}, gamma)"""

    def caches(name: str, length: str) -> str:
        return ", ".join(f"float16[1, 3, {length}, 64] {name}_{i}_{x}" for i in layers for x in ("key", "value"))

    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
    g (int64[1, tokens] input_ids, int64[1, all] attention_mask, {caches("past_key_values", "past")})
    => (float16[1, tokens, {words}] logits, {caches("present", "all")}) {{
        one = Constant<value_ints = [1]>() second = Constant<value_int = 1>()
        counts = ReduceSum<keepdims = 0>(attention_mask, one) less = Sub(counts, one) lengths = Cast<to = 6>(less)
        sizes = Shape(attention_mask) length = Gather(sizes, second) total = Cast<to = 6>(length)
        r0 = Gather(table, input_ids) x0 = SimplifiedLayerNormalization(r0, gamma)
        {" ".join(map(layer, layers))} {product("logits", f"x{len(layers)}", width, words)}
    }}""")
    for name, x in arrays.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(x if x.itemsize == 1 else x.astype("f2"), name))
    return model


def decode(run: Run, session: Any, tokens: int) -> tuple[float, Any]:
    """Give the tokens a second, and the last logits. Every runtime gets the same tokens, so that those compare."""
    caches = {each.name: np.zeros((1, each.shape[1], 0, size(each)), np.float16) for each in session.get_inputs()[2:]}
    names = [each.name.replace("present", "past_key_values") for each in session.get_outputs()[1:]]
    ids, length, times = PROMPT, 0, []
    for step in range(WARM_UP + tokens):
        length += len(ids)
        logits, *grown = run({"input_ids": np.array([ids]), "attention_mask": np.ones((1, length), np.int64), **caches})
        ids, caches = [100 + step], dict(zip(names, grown, strict=True))
        times.append(time.perf_counter())
    return tokens / (times[-1] - times[WARM_UP - 1]), logits[0, -1].astype(np.float32)


def bound_on_device(session: Any, device: Any) -> Run:
    """Run ONNX Runtime so that only the logits come back to the host."""
    logits, *caches = (each.name for each in session.get_outputs())
    memory = device.memory_info(onnxruntime.OrtDeviceMemoryType.DEFAULT)

    def run(feeds: dict[str, Any]) -> Sequence[Any]:
        binding = session.io_binding()
        for name, value in feeds.items():
            (binding.bind_cpu_input if isinstance(value, np.ndarray) else binding.bind_ortvalue_input)(name, value)
        binding.bind_output(logits)
        for name in caches:
            binding.bind_output(name, "webgpu", memory.device_id)
        session.run_with_iobinding(binding)
        first, *others = binding.get_outputs()
        return [first.numpy(), *others]

    return run


def size(cache: Any) -> int:
    return cache.shape[3] if isinstance(cache.shape[3], int) else 64


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?")
    parser.add_argument("--tokens", type=int, default=128)
    asked = parser.parse_args()
    onnxruntime.register_execution_provider_library("webgpu", onnxruntime_ep_webgpu.get_library_path())
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == onnxruntime_ep_webgpu.get_ep_name()]
    options.add_provider_for_devices(devices[:1], {})
    model = onnx.load(asked.model) if asked.model else smollm2()
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    on_cpu = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    _, wanted = decode(lambda feeds: on_cpu.run(None, feeds), session, asked.tokens)
    for title, run in {
        "wgpulab": wl.backend.prepare(model).run,
        "wgpulab, share_cache=True": wl.backend.prepare(model, share_cache=True).run,
        "ONNX Runtime": bound_on_device(session, devices[0]),
    }.items():
        rate, logits = decode(run, session, asked.tokens)
        error = np.abs(logits - wanted).max() / np.abs(wanted).max()
        print(f"{title}: {rate:.1f} tokens a second; its last logits are {error:.2%} from the CPU's", flush=True)
