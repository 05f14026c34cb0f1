"""How long each feature keeps a user waiting, for docs/reference/speed.md. Run it on an idle machine.

Each figure has a process of its own. Cold is from its start to the first result, and warm is the same on other values.
Words on the command line choose the rows whose names hold them, and `--small` leaves the large inputs out.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

# These are the length of a vector and the side of a matrix.
SIZES = {"small": (1000, 20), "large": (3_000_001, 300)}
KERNELS = '''
import numpy as np
import wgpulab as wl

IO = """@group(0) @binding(0) var<storage, read> x: array<f32>;
    @group(0) @binding(1) var<storage, read_write> y: array<f32>;
    override SIZE = 64u;
    @compute @workgroup_size(SIZE) fn main(@builtin(global_invocation_id) id: vec3u) {
        if id.x < arrayLength(&y) { BODY }
    }"""
SUM = """let n = u32(round(sqrt(f32(arrayLength(&y))))); var sum = 0.0;
    for (var k = FIRST; k < n; k++) { sum += x[id.x / n * n + k] * x[k * n + id.x % n]; }
    y[id.x] = sum;"""
sigmoid = wl.Kernel(IO.replace("BODY", "y[id.x] = 1 / (1 + exp(-x[id.x]));")).as_op("Sigmoid")
square = wl.Kernel(IO.replace("BODY", SUM), defines={"FIRST": "0u"}).against(lambda x: x @ x)
wrong = square.with_setting(FIRST=1)


def model(side):
    import onnx.parser

    graph = f"g (float[{side},{side}] x) => (float[{side},{side}] y) {{ a = MatMul(x, x) b = Relu(a) y = Softmax(b) }}"
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 18]>' + graph)
'''
_MATRIX = "shape=(side, side), seed=seed"
PYTHON = {
    "check an op": f"wl.check('Softmax', {_MATRIX})",
    "check a map": "wl.check(sigmoid, shape=length, seed=seed)",
    "check a product": f"wl.check(square, {_MATRIX})",
    "check a wrong product, and draw it": f"wl.check(wrong, {_MATRIX})._repr_html_()",
    "check a dispatch": "wl.check(sigmoid.dispatch(x=np.full(length, seed, 'f'), y=np.zeros(length, 'f'), "
    "workgroups=length // 64 + 1))",
    "check an LSTM": "wl.check('LSTM', shape=(side, 8, side), hidden_size=side, seed=seed)",
    "check a model": "wl.check_model(model(side), seed=seed, progress=False)",
    "sweep": "wl.sweep(sigmoid, shapes=[length // 10], seed=seed, progress=False)",
    "shrink": f"wl.shrink(wl.check(wrong, {_MATRIX}))",
    "trace": f"wl.trace(wl.check(wrong, {_MATRIX})).origin((5, 5))",
    "save and load": f"wl.save(wl.check('Softmax', {_MATRIX}), 'a.json', overwrite=True); wl.load('a.json')",
    "bench": f"wl.bench(square, {_MATRIX})",
    "profile, and draw it": f"wl.profile(square, {_MATRIX})._repr_html_()",
    "tune 4 settings": f"wl.tune(square, space={{'SIZE': [32, 64, 128, 256]}}, {_MATRIX}, progress=False)",
    "Explorer": f"wl.Explorer(square, {_MATRIX}).report",
    "SweepExplorer": "wl.SweepExplorer(sigmoid, shapes=[length // 10], seed=seed).sweep",
    "RaceExplorer": "wl.RaceExplorer(sigmoid, shapes=[length], seed=seed).race",
    "ModelExplorer": "wl.ModelExplorer(model(side), seed=seed).report",
}
COMMANDS = [
    "check Softmax --shape={side}x{side}",
    "check kernels.py:sigmoid --shape={length}",
    "bench kernels.py:square --shape={side}x{side}",
    "profile kernels.py:square --shape={side}x{side}",
]


def _until_each_line(arguments: list[str], folder: str) -> list[float]:
    """Give the seconds from a process's start to each line that it prints, and then to its end."""
    began, environment = time.perf_counter(), os.environ | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment, stdout=subprocess.PIPE) as process:
        times = [time.perf_counter() - began for _ in process.stdout or ()]
    if process.returncode:
        raise SystemExit(f"{arguments} failed.")
    return [*times, time.perf_counter() - began]


def _cold_and_warm(call: str, length: int, side: int, folder: str) -> list[float]:
    script = f"from kernels import *\nlength, side = {length}, {side}\nfor seed in (1, 2): {call}; print()"
    cold, both, _ = _until_each_line(["-c", script], folder)
    return [cold, both - cold]


def _start_up(folder: str) -> str:
    scripts = ["import numpy, wgpu", "import numpy, wgpu.backends.wgpu_native"]
    scripts.append("from kernels import *; assert wl.check(sigmoid, shape=100)")
    rounds = [[_until_each_line(["-c", each], folder)[-1] for each in scripts] for _ in range(3)]
    bare, loaded, ours = map(min, zip(*rounds, strict=True))
    return (
        f"A process that checks one tiny kernel takes {ours:.2f} s. That is {ours / loaded:.1f} times as long as one "
        f"that imports NumPy and wgpu's native back end, and {ours / bare:.1f} times without the back end."
    )


def main(words: list[str]) -> None:
    sizes = {"small": SIZES["small"]} if "--small" in words else SIZES
    wanted = [each for each in words if each != "--small"] or [""]
    rows: list[list[object]] = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernels.py").write_text(KERNELS)
        if any(word in "start" for word in wanted):
            print(_start_up(folder))
        for name in (each for each in PYTHON if any(word in each for word in wanted)):
            rows.append([name, *(x for size in sizes.values() for x in _cold_and_warm(PYTHON[name], *size, folder))])
        for command in (each for each in COMMANDS if any(word in f"wgpulab {each}" for word in wanted)):
            rows.append([f"`wgpulab {command.partition(' --')[0]}`"])
            for length, side in sizes.values():
                arguments = ["-m", "wgpulab", *command.format(length=length, side=side).split()]
                rows[-1] += [_until_each_line(arguments, folder)[-1], None]
    headings = ["seconds", *(f"{size}, {state}" for size in sizes for state in ("cold", "warm"))]
    print(tabulate(rows, headings, "pipe", floatfmt=".2f"))


if __name__ == "__main__":
    main(sys.argv[1:])
