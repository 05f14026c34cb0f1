"""Other runtimes' times for a workload. Each runs in a worker, so that its driver and its faults stay apart."""

import importlib.util
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import onnx

from .. import engines
from ..check.arguments import make_case
from ..check.case import Case
from ..core.errors import Error, NoKernelError, RunFailedError, UnsupportedError
from ..engines import runtimes
from ..ops.spec.onnx_model import to_model
from ..ops.spec.schemas import ONNX
from ..runtime import worker
from ..runtime.executor import Adapter
from .networks import NETWORKS
from .wall_time import wall_seconds
from .workloads import WORKLOADS

_TIMEOUT = 300
_RUNS, _SAMPLES = 32, 5
_ORT_OPSET = 21
# A slow op is repeated less, so that a sample stays near this long.
_ORT_SAMPLE_SECONDS = 0.02


@dataclass(frozen=True)
class Peer:
    name: str
    modules: tuple[str, ...]
    measure: Callable[[str, str], float]
    engine: str | None = None  # the one whose environment it needs
    runs_networks: bool = False

    @property
    def is_installed(self) -> bool:
        return all(map(importlib.util.find_spec, self.modules))

    def seconds(self, workload: str, size: str, adapter: Adapter) -> float:
        engine = engines.find(self.engine, "engine")
        if engine is None and adapter.software:
            raise UnsupportedError(f"{self.name} would run on another device than {adapter}.")
        environment = engine.environment(engine.adapter_for(adapter)) if engine else {}
        return worker.call_apart(environment, _guarded, (self.measure, workload, size), _TIMEOUT)


def _guarded(measure: Callable[[str, str], float], workload: str, size: str) -> float:
    try:
        return measure(workload, size)
    except Error:
        raise
    except Exception as error:  # another runtime's, of any kind
        raise RunFailedError(f"{type(error).__name__}: {str(error)[:200]}") from None


def _torch_seconds(name: str, size: str) -> float:
    """Time PyTorch on a CUDA graph of many calls, so that launching them is not counted."""
    import torch

    if not torch.cuda.is_available():
        raise UnsupportedError("PyTorch finds no CUDA device.")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    workload = WORKLOADS[name]
    if workload.in_torch is None:
        raise NoKernelError(f"PyTorch has no {workload.op}.")
    inputs = [torch.from_numpy(x).cuda() for x in workload.case(size).inputs]
    workload.in_torch(torch, *inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(_RUNS):
            workload.in_torch(torch, *inputs)
    samples = []
    for _ in range(_SAMPLES + 1):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        samples.append(float(start.elapsed_time(end)) / 1e3 / _RUNS)
    return statistics.median(samples[1:])


def _ort_seconds(name: str, size: str) -> float:
    return (_ort_network_seconds if name in NETWORKS else _ort_node_seconds)(name, size)


def _ort_network_seconds(name: str, size: str) -> float:
    """Time ONNX Runtime as it is deployed: optimised, and with the CPU for the nodes that it prefers there."""
    model, feeds = NETWORKS[name](size)
    with tempfile.TemporaryDirectory() as folder:
        session = runtimes.ort_session(model, {}, whole=True, optimize_to=Path(folder, "model.onnx"))
    session.run(None, feeds)
    return wall_seconds(lambda: session.run(None, feeds))


def constant_model(case: Case) -> onnx.ModelProto:
    """Make a model that holds the case's inputs, in an opset that ONNX Runtime has kernels for."""
    op = case.declaration
    opset = max(_ORT_OPSET, op.opsets[0]) if op.domain == ONNX else None
    model, feeds = to_model(make_case(case, [], {"opset": opset}).node)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, key) for key, x in feeds.items())
    del model.graph.input[:]
    return model


def _ort_node_seconds(name: str, size: str) -> float:
    """It has no timestamps: this is how much longer a graph takes that repeats the node."""
    model, node = constant_model(WORKLOADS[name].case(size)), onnx.NodeProto()
    node.CopyFrom(model.graph.node[0])

    def graph_seconds(runs: int) -> float:
        _repeat(model.graph, node, runs)
        # Without this mode, allocating each output takes far longer than the kernel.
        session = runtimes.ort_session(model, {"storageBufferCacheMode": "simple"})
        samples = [wall_seconds(lambda: session.run(None, {}), 1) for _ in range(_SAMPLES + 2)]
        return min(samples[2:])

    # Both graphs keep the GPU busy, so that what the host hides behind it is the same in both, and cancels.
    runs = min(max(int(_ORT_SAMPLE_SECONDS / graph_seconds(2)), 2), _RUNS)
    return max(graph_seconds(5 * runs) - graph_seconds(runs), 0) / (4 * runs)


def _repeat(graph: onnx.GraphProto, node: onnx.NodeProto, runs: int) -> None:
    del graph.node[:], graph.output[:]

    def then(op: str, name: str) -> str:
        graph.node.append(onnx.helper.make_node(op, [name], [f"{name}_{op}"]))
        return f"{name}_{op}"

    results = []
    for run in range(runs):
        graph.node.append(node)
        graph.node[-1].output[:] = names = [f"{name}_{run}" for name in node.output]
        # A consumer lets a result's memory be reused. Its Shape takes no int64, and would optimise a Transpose away.
        if node.op_type != "ArgMax":
            results.append(
                then("Shape", then("Flatten", names[0]) if node.op_type in ("Transpose", "Conv") else names[0])
            )
    # Reading one number back waits for all that the GPU was given before.
    graph.node.append(onnx.helper.make_node("Constant", [], ["one"], value_floats=[1.0]))
    graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, [*results, then("Neg", "one")]))


PEERS = (
    Peer("PyTorch", ("torch",), _torch_seconds),
    Peer("ONNX Runtime", ("onnxruntime", "onnxruntime_ep_webgpu"), _ort_seconds, "ort-webgpu", runs_networks=True),
)
