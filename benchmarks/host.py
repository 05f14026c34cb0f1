"""What wgpulab costs on the host, for docs/speed.md. Run it on an idle machine."""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from threading import Thread
from typing import Any

import numpy as np
import psutil

import wgpulab as wl
from wgpulab.gpu.device import open_device

# Each op, its attributes, and its input's shape, in which -1 takes the size.
CHECKED: list[tuple[str, dict[str, Any], tuple[int, ...]]] = [
    ("Relu", {}, (-1, 4096)),
    ("Softmax", {}, (-1, 4096)),
    ("Softmax", {}, (-1,)),
    ("CumSum", {"axis": 0}, (-1,)),
    ("ReduceSum", {}, (-1, 4096)),
    ("Transpose", {}, (-1, 4096)),
    ("AveragePool", {"kernel_shape": [3, 3]}, (-1, 4, 32, 32)),
    ("MeanVarianceNormalization", {"axes": [2, 3]}, (-1, 4, 32, 32)),
]
ELEMENTS = 2**24


def _resident_bytes() -> int:
    return int(psutil.Process().memory_info().rss)


def _median_seconds(action: Callable[[], object], repeats: int = 500) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _round_trip(queue: Any, buffer: Any, x: Any) -> None:
    queue.write_buffer(buffer, 0, x)
    queue.read_buffer(buffer)


def small_runs() -> None:
    x = np.ones(16, np.float32)
    for adapter in wl.adapters():
        device = open_device(adapter).native
        buffer = device.create_buffer(size=x.nbytes, usage="STORAGE|COPY_SRC|COPY_DST")

        run = partial(wl.run, "Add", x, x, adapter=adapter)
        bare, ours = _median_seconds(partial(_round_trip, device.queue, buffer, x)), _median_seconds(run)
        before = _resident_bytes()
        for _ in range(10_000):
            run()
        growth = (_resident_bytes() - before) / 2**20
        print(f"{adapter}: {ours * 1e6:.0f} µs, {ours / bare:.1f} round trips; 10,000 more add {growth:.1f} MiB")


def large_check(op: str, attrs: dict[str, Any], shape: tuple[int, ...], elements: int) -> tuple[float, float]:
    """A warm check's seconds, and the first one's peak memory over the input's bytes."""
    x = np.random.default_rng(0).standard_normal(elements // 4096 * 4096, np.float32).reshape(shape)
    wl.check(op, x[:8], **attrs)
    check, sizes = partial(wl.check, op, x, **attrs), [_resident_bytes()]
    checking = Thread(target=check)
    checking.start()
    while checking.is_alive():
        sizes.append(_resident_bytes())
        checking.join(0.002)
    return _median_seconds(check, 3), (max(sizes) - sizes[0]) / x.nbytes


if __name__ == "__main__":
    small_runs()
    # Each in a process of its own, which holds no memory from the one before.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, attrs, shape in CHECKED:
            (tenth, _), (whole, peak) = pool.map(partial(large_check, name, attrs, shape), (ELEMENTS // 10, ELEMENTS))
            print(f"{name} {shape}: {whole:.2f} s, {whole / tenth:.1f} times a tenth's; peak {peak:.1f} inputs")
