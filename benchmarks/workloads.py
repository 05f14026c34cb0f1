"""Checks and times the workloads of docs/speed.md, and prints its table.

python benchmarks/workloads.py [--torch] [--variants] [NAME...]
"""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import click
import numpy as np

import wgpulab as wl
from wgpulab.workbench.case import Case, make_case


@dataclass(frozen=True)
class Workload:
    op: str
    shape: str
    in_torch: Callable[..., Any]
    keywords: dict[str, Any] = field(default_factory=dict)

    def case(self) -> Case:
        case = make_case(self.op, [], {"shape": self.shape, **self.keywords})
        if not self.op.startswith("Scatter"):
            return case
        # The random pattern's indices never repeat; these do, as a gradient's would.
        data, indices, updates = case.inputs
        indices = np.random.default_rng(0).integers(len(data), size=indices.shape)
        return make_case(self.op, [data, indices, updates], self.keywords)


def _hardmax(axis: int) -> Callable[..., Any]:
    return lambda torch, x: torch.zeros_like(x).scatter_(axis, x.argmax(axis, keepdim=True), 1.0)


def _einsum(equation: str, shape: str) -> Workload:
    return Workload("Einsum", shape, lambda torch, *xs: torch.einsum(equation, *xs), {"equation": equation})


def _matmul(shape: str, dtype: str = "float32") -> Workload:
    return Workload("MatMul", shape, lambda _, a, b: a @ b, {"dtype": dtype})


WORKLOADS = {
    "softmax": Workload("Softmax", "16384x512", lambda _, x: x.softmax(-1)),
    "softmax_vocab": Workload("Softmax", "64x151936", lambda _, x: x.softmax(-1)),
    "hardmax": Workload("Hardmax", "16384x1025", _hardmax(-1)),
    "hardmax_axis0": Workload("Hardmax", "4096x4096", _hardmax(0), {"axis": 0}),
    "argmax": Workload("ArgMax", "64x262144", lambda _, x: x.argmax(1), {"axis": 1}),
    "reducesum_all": Workload("ReduceSum", "4096x4096", lambda _, x: x.sum()),
    "reducesum_rows": Workload("ReduceSum", "4096x4096", lambda _, x, axes: x.sum(1), {"axes": [1]}),
    "reducemax_cols": Workload("ReduceMax", "4096x4096", lambda _, x, axes: x.amax(0), {"axes": [0]}),
    "reducemax_int8": Workload("ReduceMax", "8192x8192", lambda _, x, axes: x.amax(1), {"axes": [1], "dtype": "int8"}),
    "matmul": _matmul("2048x2048; 2048x2048"),
    "matmul_f16": _matmul("2048x2048; 2048x2048", "float16"),
    "matvec": _matmul("1x4096; 4096x4096"),
    "einsum_attention": _einsum("bhqd,bhkd->bhqk", "8x16x512x64; 8x16x512x64"),
    "einsum_5d": _einsum("abcij,abcjk->abcik", "4x8x8x128x128; 4x8x8x128x128"),
    "scatternd_add": Workload(
        "ScatterND", "65536x128; 65536x1", lambda _, x, i, u: x.index_add(0, i[:, 0], u), {"reduction": "add"}
    ),
}


def torch_seconds(workload: Workload, case: Case) -> float:
    """PyTorch's time on CUDA, as a graph of 32 calls, so that launching them is not counted."""
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    inputs = [torch.from_numpy(x).cuda() for x in case.inputs]
    workload.in_torch(torch, *inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(32):
            workload.in_torch(torch, *inputs)
    samples = []
    for _ in range(7):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        samples.append(float(start.elapsed_time(end)) / 32e3)
    return statistics.median(samples)


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)))
@click.option("--torch", "with_torch", is_flag=True, help="Time PyTorch on CUDA too.")
@click.option("--variants", "all_variants", is_flag=True, help="Time every legal variant but naive.")
def main(names: Sequence[str], with_torch: bool, all_variants: bool) -> None:
    print("| workload | op and shape | variant | verdict | wgpulab, µs | PyTorch, µs | ratio |")
    print("| --- | --- | --- | --- | ---: | ---: | ---: |")
    for name in names or WORKLOADS:
        workload = WORKLOADS[name]
        case = workload.case()
        peer = torch_seconds(workload, case) if with_torch else None
        variants = next(op.variants for op in wl.ops() if op == case.op)[:-1] if all_variants else ["default"]
        for variant in variants:
            try:
                report = wl.check(case, variant=variant)
            except wl.Error as error:
                click.echo(f"{name}: {error}", err=True)
                continue
            seconds = wl.bench(case, variant=variant).gpu_seconds
            against = f"{peer * 1e6:.0f} | {seconds / peer:.2f}" if peer else "|"
            row = f"{name} | {case.op} {workload.shape} | {report.variant} | {report.verdict} | {seconds * 1e6:.0f}"
            print(f"| {row} | {against} |", flush=True)
    print(f"\nOn {wl.check('ReduceSum').adapter}")


if __name__ == "__main__":
    main()
