"""An engine: another runtime, run one node at a time in a worker."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import cloudpickle
import onnx

from ..core import dtypes
from ..core.dtypes import Array
from ..core.errors import InputError, UnsupportedError, brief, unknown
from ..core.user_names import name_of
from ..ops.spec.node import Node
from ..ops.spec.onnx_model import to_model
from ..runtime import adapters, worker
from ..runtime.executor import Adapter
from ..runtime.native import drivers
from ..runtime.native.adapter import NativeAdapter
from . import runtimes

OURS = "wgpulab"
NAMED = {
    "ort-webgpu": "ONNX Runtime's WebGPU provider, with its fall-back to the CPU turned off.",
    "ort-cpu": "ONNX Runtime's CPU provider.",
    "onnx-reference": "ONNX's reference evaluator.",
}
_TIMEOUT = 60.0
# Runtimes lag behind ONNX, so a case that names no opset takes the first of these that it fits.
_ORT_OPSETS = (21, 23)


@dataclass(frozen=True, eq=False)
class Engine:
    name: str
    runtime: Callable[[runtimes.Request], Any] = field(repr=False)
    uses_gpu: bool = False
    opsets: Sequence[int] = ()
    users_name: str | None = None  # of a user's own, in Python
    optimizer: Callable[[onnx.ModelProto], onnx.ModelProto] | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return self.name

    def nearest_adapter(self, adapter: Adapter) -> Adapter:
        """This adapter, or another if the engine cannot run on it."""
        return next((each for each in (adapter, *adapters.adapters()) if self._runs_on(each)), adapter)

    def adapter_for(self, asked: str | int | Adapter | None) -> Adapter:
        chosen = self.nearest_adapter(adapters.choose()) if asked is None else adapters.choose(asked)
        if not self._runs_on(chosen):
            usable = ", ".join(repr(each.name) for each in adapters.adapters() if self._runs_on(each)) or "none"
            raise UnsupportedError(
                f"{self} does not run on {chosen}. The adapters that it can use: {usable}.", "adapter"
            )
        return chosen

    def _runs_on(self, adapter: Adapter) -> bool:
        """An engine finds its own device, so only one that we can steer it to will do."""
        if not self.uses_gpu:
            return True
        if not isinstance(adapter, NativeAdapter):
            return False
        if not adapter.software:
            return adapter == adapters.adapters()[0]  # it asks for the fastest GPU
        # It rejects old versions of Mesa, and the Vulkan loader cannot hide one newer version from it and not another.
        usable = [x for x in adapters.adapters() if x.software and not re.match(r"Mesa 2[0-2]\.", x.driver)]
        return [x for x in usable if x.device == adapter.device] == [adapter]

    def environment(self, adapter: Adapter) -> Mapping[str, str]:
        if not self.uses_gpu:
            return {}
        return {"ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": str(int(adapter.software)), **drivers.only(adapter)}

    def outputs(self, node: Node, adapter: Adapter) -> list[Array]:
        return self.answer(node, adapter).outputs

    def answer(self, node: Node, adapter: Adapter) -> runtimes.Answer:
        settings = {name: value for name, value in node.attrs.items() if value is not None}
        answer = self._answer(runtimes.Request(*to_model(node), node.arguments(), settings), adapter)
        return replace(answer, outputs=[dtypes.as_array(array, f"{self}'s output") for array in answer.outputs])

    def run(self, request: runtimes.Request, adapter: Adapter) -> list[Any]:
        """Run any model, whether or not wgpulab has its ops."""
        return self._answer(request, adapter).outputs

    def _answer(self, request: runtimes.Request, adapter: Adapter) -> runtimes.Answer:
        try:
            runtime = cloudpickle.dumps(self.runtime)
        except Exception as error:  # pickling runs the user's own code
            raise InputError(f"{self} cannot be sent to the worker process: {error}", "engine") from None
        environment = self.environment(self.adapter_for(adapter))
        return worker.call_apart(environment, runtimes.run, (self.name, runtime, request), _TIMEOUT)

    def optimized(self, model: onnx.ModelProto, adapter: Adapter) -> onnx.ModelProto:
        """The graph that it would run with all its optimisations on."""
        if self.optimizer is None:
            raise InputError("Only ONNX Runtime's engines optimise a graph.", "optimized")
        return worker.call_apart(self.environment(self.adapter_for(adapter)), self.optimizer, (model,), _TIMEOUT)


def _onnxruntime(name: str, webgpu: Mapping[str, str] | None) -> Engine:
    runtime, optimizer = partial(runtimes.on_onnxruntime, webgpu), partial(runtimes.optimized_by_onnxruntime, webgpu)
    return Engine(name, runtime, uses_gpu=webgpu is not None, opsets=_ORT_OPSETS, optimizer=optimizer)


def find(spec: Any, role: str) -> Engine | None:
    """Find an engine, or None for wgpulab itself. A name may have options, as in `ort-webgpu:enableInt64=1`."""
    if spec is None or isinstance(spec, Engine):
        return spec
    if hasattr(spec, "prepare") or callable(spec):
        runtime = runtimes.on_backend if hasattr(spec, "prepare") else runtimes.on_function
        name = re.sub(r"[^\w.]", "", str(getattr(spec, "__name__", type(spec).__name__)))
        return Engine(f"your_{name}", partial(runtime, spec), users_name=name_of(spec))
    if not isinstance(spec, str):
        raise InputError(f"{role} must be a name, an onnx.backend or a function, not {brief(spec)}.", role)
    name, _, listed = spec.strip().partition(":")
    name = name.lower().replace("_", "-")
    if name.startswith("your-"):
        raise InputError(f"This case used a user's own {role}, which a line does not hold. Pass it as {role}=.", role)
    if listed and not (name == "ort-webgpu" and re.fullmatch(r"\w+=\w+(,\w+=\w+)*", listed)):
        raise InputError(f"Only ort-webgpu takes options, as in ort-webgpu:enableInt64=1; got {brief(spec)}.", role)
    if name == "ort-webgpu":
        return _onnxruntime(f"{name}:{listed}" if listed else name, dict(re.findall(r"(\w+)=(\w+)", listed)))
    if name == "ort-cpu":
        return _onnxruntime(name, None)
    if name == "onnx-reference":
        return Engine(name, runtimes.on_evaluator)
    if name in (OURS, "default"):
        return None
    raise unknown(role, spec, [OURS, *NAMED])
