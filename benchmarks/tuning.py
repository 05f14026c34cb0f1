"""How near wl.tune comes to the best of 400 settings of llama.cpp's matrix product, in a tenth of the time to try all.

Run it on a real GPU, with the path of ggml's src/ggml-webgpu/wgsl-shaders. Turn the driver's shader cache off first,
as with __GL_SHADER_DISK_CACHE=0, or the tuning gains from the compiling that went before it.
"""

import random
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import wgpulab as wl
from wgpulab.check.arguments import make_case
from wgpulab.check.case import Case
from wgpulab.check.launch import JobLaunch
from wgpulab.speed.spaces import KernelSpace, Setting
from wgpulab.speed.trials import check_limits, sampled, sharing

SHAPE = "2048x2048; 512x2048"  # the weights, and 512 tokens
SHIPPED = {"TILE_M": "4u", "TILE_N": "4u", "TILE_K": "8u", "WORKGROUP_SIZE_M": "8u", "WORKGROUP_SIZE_N": "8u"}
SPACE = {
    "TILE_M": [4, 8, 16],
    "TILE_N": [1, 2, 4, 8],
    "TILE_K": [4, 8, 16, 32],
    "WORKGROUP_SIZE_M": [4, 8, 16, 32],
    "WORKGROUP_SIZE_N": [4, 8, 16, 32],
}
_FLAGS = ("FLOAT", "MUL_ACC_FLOAT", "INIT_SRC0_SHMEM_FLOAT", "INIT_SRC1_SHMEM_FLOAT", "VEC")
_PROCESSES, _SAMPLE, _RETIMED = 10, 16, 6


def allows(TILE_M: int, TILE_N: int, WORKGROUP_SIZE_M: int, WORKGROUP_SIZE_N: int) -> bool:
    return 64 <= WORKGROUP_SIZE_M * WORKGROUP_SIZE_N <= 256 and 8 <= TILE_M * TILE_N <= 64


def launch(a: Any, b: Any, TILE_M: int, TILE_N: int, WORKGROUP_SIZE_M: int, WORKGROUP_SIZE_N: int) -> dict[str, int]:
    (m, k), n = a.shape, len(b)
    return {
        "workgroups": -(-m // (TILE_M * WORKGROUP_SIZE_M)) * -(-n // (TILE_N * WORKGROUP_SIZE_N)),
        **{"m": m, "n": n, "k": k, "stride_01": k, "stride_11": k},
        **dict.fromkeys(("offset_src0", "offset_src1", "offset_dst"), 0),
        **dict.fromkeys(("stride_02", "stride_12", "stride_03", "stride_13"), 0),
        **dict.fromkeys(("bs02", "bs03", "broadcast2", "broadcast3"), 1),
    }


@cache
def kernel_in(folder: str) -> wl.Kernel:
    defines = {"SRC0_INNER_TYPE": "f16", "SRC1_INNER_TYPE": "f16", **dict.fromkeys(_FLAGS, True), **SHIPPED}
    return wl.Kernel(Path(folder) / "mul_mat_reg_tile.wgsl", defines=defines).against(lambda a, b: b @ a.T, launch)


@cache
def _case(folder: str) -> Case:
    return make_case(kernel_in(folder), [], {"shape": SHAPE})


def compiled(folder: str, settings: list[Setting]) -> list[JobLaunch | None]:
    """Run each setting once. One that the adapter cannot run gives None."""
    case, kernel, launches = _case(folder), kernel_in(folder), list[JobLaunch | None]()
    for setting in settings:
        try:
            check_limits(each := sharing(case, kernel.with_setting(**setting)).launch(None).of_job())
            sampled(each, 1)
            launches.append(each)
        except wl.Error:
            launches.append(None)
    return launches


def _timed(folder: str, settings: list[Setting], all_compiled: Any, gpu: Any) -> list[float]:
    launches = compiled(folder, settings)
    all_compiled.wait()
    with gpu:
        return [statistics.median(sampled(each, 2)) if each else float("inf") for each in launches]


def exhaustive(folder: str, settings: list[Setting]) -> list[float]:
    """Time every setting. Several processes compile them, and then take turns on the GPU."""
    with (context := get_context("spawn")).Manager() as manager, ProcessPoolExecutor(_PROCESSES, context) as pool:
        shared, seconds = (manager.Barrier(_PROCESSES), manager.Lock()), [0.0] * len(settings)
        tasks = [pool.submit(_timed, folder, settings[at::_PROCESSES], *shared) for at in range(_PROCESSES)]
        for at, task in enumerate(tasks):
            seconds[at::_PROCESSES] = task.result()
    return seconds


def tuned(folder: str, seconds: float) -> tuple[Setting, str]:
    began = time.perf_counter()
    tuning = wl.tune(kernel_in(folder), shape=SHAPE, space=SPACE, where=allows, seconds=seconds, progress=False)
    return tuning.best, f"{tuning.summary} {tuning.remarks[0]} It took {time.perf_counter() - began:.1f} s."


def seconds_to_try_all(folder: str, settings: list[Setting]) -> float:
    """Scale up what one process takes to compile and time a sample of them. It checks none."""
    compiled(folder, settings[:1])
    began = time.perf_counter()
    compiled(folder, random.Random(0).sample(settings[1:], _SAMPLE))
    return (time.perf_counter() - began) / _SAMPLE * len(settings)


def in_turn(folder: str, settings: list[Setting]) -> list[float]:
    launches = [each for each in compiled(folder, settings) if each]
    rounds = [[statistics.median(sampled(each, 3)) for each in launches] for _ in range(3)]
    return list(map(statistics.median, zip(*rounds, strict=True)))


def main(folder: str) -> None:
    settings = KernelSpace(kernel_in(folder), SPACE, allows).settings
    limit = seconds_to_try_all(folder, settings) / 10
    print(f"A tenth of the time to try all {len(settings)} is {limit:.1f} s.")
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        best, outcome = fresh.submit(tuned, folder, limit).result()
    order = sorted(zip(exhaustive(folder, settings), range(len(settings)), strict=True))
    shipped, found, *fastest = in_turn(folder, [settings[0], best, *(settings[at] for _, at in order[:_RETIMED])])
    print(
        f"{outcome}\nShipped: {shipped * 1e6:.0f} µs. Tuned: {found * 1e6:.0f}. Best of all: {min(fastest) * 1e6:.0f}."
    )


if __name__ == "__main__":
    main(sys.argv[1])
