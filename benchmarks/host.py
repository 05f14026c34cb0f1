"""What wgpulab costs on the host, for docs/reference/speed.md. Run it on an idle machine.

Ops' names on the command line keep it to their rows.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from functools import partial
from multiprocessing import get_context
from typing import Any

import numpy as np
import psutil

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.runtime.native.device import open_device
from wgpulab.speed.wall_time import wall_seconds

# Each case, and the length in place of {} at which its first input has 2²⁴ elements.
CHECKED = [
    ("Relu shape={}x4096", 4096),
    ("Softmax shape={}x4096", 4096),
    ("Softmax shape={}", 2**24),
    ("CumSum shape={} axis=0", 2**24),
    ("ReduceSum shape={}x4096", 4096),
    ("Transpose shape={}x4096", 4096),
    ("AveragePool shape=1x1x{}x4096 strides=1,1", 4096),
    ("InstanceNormalization shape=1x1x{}x4096", 4096),
    ("Conv shape=1x4x{}x2048", 2048),
    ("Resize shape={}x4096 mode=linear scales=0.5,0.5", 4096),
    ("STFT shape=1x{}x1 frame_length=512 frame_step=512", 2**24),
    ("DFT shape={}x256x1", 65536),
    ("Attention shape={}x1x256x128", 512),
    ("LSTM shape={}x256x256 hidden_size=256", 256),
    ("RNN shape={}x2x12", 699050),
]
# Those whose peak passes 12 times their input.
HUNGRY = ["Unique shape=4096x4096", "DFT shape=1x16777216x1"]


def _resident_bytes() -> int:
    return int(psutil.Process().memory_info().rss)


def _round_trip(queue: Any, buffer: Any, x: Any) -> None:
    queue.write_buffer(buffer, 0, x)
    queue.read_buffer(buffer)


def small_runs() -> None:
    x = np.ones(16, np.float32)
    for adapter in wl.adapters():
        device = open_device(adapter).native
        buffer = device.create_buffer(size=x.nbytes, usage="STORAGE|COPY_SRC|COPY_DST")

        run = partial(wl.run, "Add", x, x, adapter=adapter)
        # In turns, so that a change in the machine's load falls on both.
        actions = partial(_round_trip, device.queue, buffer, x), run
        turns = [[wall_seconds(action, 100) for action in actions] for _ in range(21)]
        bare, ours = np.median(turns, 0)
        before = _resident_bytes()
        for _ in range(10_000):
            run()
        growth = (_resident_bytes() - before) / 2**20
        print(f"{adapter}: {ours * 1e6:.0f} µs, {ours / bare:.1f} round trips; 10,000 more add {growth:.1f} MiB")


def large_check(line: str) -> tuple[float, float]:
    """A warm check's seconds, and the first one's peak memory over the inputs' bytes."""
    node = make_case(line, [], {}).node
    wl.check(node.op)
    inputs = [node.optional_input(at) for at in range(len(node.operands))]
    check, sizes = partial(wl.check, node.op, *inputs, attrs=dict(node.attrs)), [_resident_bytes()]
    start = time.perf_counter()
    with ThreadPoolExecutor(1) as thread:
        checking = thread.submit(check)
        while wait([checking], 0.002).not_done:
            sizes.append(_resident_bytes())
    assert checking.result().ok
    del checking
    peak = (max(sizes) - sizes[0]) / sum(x.nbytes for x in node.inputs)
    is_slow = time.perf_counter() - start > 30
    return wall_seconds(check, 1 if is_slow else 3), peak


if __name__ == "__main__":
    if not (ops := sys.argv[1:]):
        small_runs()
    # Each in a process of its own, which holds no memory from the one before.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for line, length in (each for each in CHECKED if not ops or each[0].split()[0] in ops):
            (tenth, _), (whole, peak) = pool.map(large_check, map(line.format, (length // 10, length)))
            print(f"{line.format(length)}: {whole:.2f} s, {whole / tenth:.1f} times a tenth's; peak {peak:.1f} inputs")
        for line in () if ops else HUNGRY:
            print(f"{line}: peak {pool.submit(large_check, line).result()[1]:.1f} inputs")
