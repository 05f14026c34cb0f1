"""A decoder's tokens a second, with its growing cache on the host, beside ONNX Runtime's WebGPU provider.

    python benchmarks/decoding.py model.onnx

The model takes input_ids, attention_mask and then its float16 caches, as those of onnxruntime-genai's builder do.
"""

import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
import onnxruntime_ep_webgpu  # type: ignore[import-untyped]

import wgpulab as wl

PROMPT, WARM_UP, TOKENS = [6403, 1980, 253, 655, 28], 4, 32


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
    session = onnxruntime.InferenceSession(sys.argv[1], options)
    print(f"wgpulab: {tokens_a_second(wl.backend.prepare(sys.argv[1]).run, session):.1f} tokens a second", flush=True)
    print(f"ONNX Runtime: {tokens_a_second(partial(session.run, None), session):.1f} tokens a second")
