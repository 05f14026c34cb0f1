"""A decoder's tokens a second, with its growing cache on the host, beside ONNX Runtime's WebGPU provider.

    python benchmarks/decoding.py [model.onnx]

The model takes input_ids, attention_mask and then its float16 caches, as those of onnxruntime-genai's builder do.
Without one, it is SmolLM2-135M's int4 graph with random weights.
"""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime  # type: ignore[import-untyped]
import onnxruntime_ep_webgpu  # type: ignore[import-untyped]

import wgpulab as wl

PROMPT, WARM_UP, TOKENS = [6403, 1980, 253, 655, 28], 4, 32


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


def tokens_a_second(run: Callable[[dict[str, Any]], Sequence[Any]], session: Any) -> float:
    caches = {each.name: np.zeros((1, each.shape[1], 0, size(each)), np.float16) for each in session.get_inputs()[2:]}
    names = [each.name.replace("present", "past_key_values") for each in session.get_outputs()[1:]]
    ids, length, times = PROMPT, 0, []
    for _ in range(WARM_UP + TOKENS):
        length += len(ids)
        logits, *grown = run({"input_ids": np.array([ids]), "attention_mask": np.ones((1, length), np.int64), **caches})
        ids, caches = [int(logits[0, -1].argmax())], dict(zip(names, grown, strict=True))
        times.append(time.perf_counter())
    return TOKENS / (times[-1] - times[WARM_UP - 1])


def size(cache: Any) -> int:
    return cache.shape[3] if isinstance(cache.shape[3], int) else 64


if __name__ == "__main__":
    onnxruntime.register_execution_provider_library("webgpu", onnxruntime_ep_webgpu.get_library_path())
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == onnxruntime_ep_webgpu.get_ep_name()]
    options.add_provider_for_devices(devices[:1], {})
    model = onnx.load(sys.argv[1]) if sys.argv[1:] else smollm2()
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    print(f"wgpulab: {tokens_a_second(wl.backend.prepare(model).run, session):.1f} tokens a second", flush=True)
    print(f"ONNX Runtime: {tokens_a_second(partial(session.run, None), session):.1f} tokens a second")
