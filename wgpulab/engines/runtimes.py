"""How each runtime runs a one-node model. All of this happens in the worker."""

import importlib
import inspect
import pickle
import re
import tempfile
import unittest
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx

from ..core import dtypes
from ..core.dtypes import Array
from ..core.errors import Error, NoKernelError, RunFailedError, UnsupportedError, unknown
from ..program.job import Pass
from ..runtime.executor import MissingFeatureError
from . import shader_dumps

_ORT_HAS_NO_KERNEL = r"NOT_IMPLEMENTED|fallback to CPU EP|assigned to the default CPU EP"
_ORT_LACKS_FEATURE = r"requires (\w+) but the device does not support"


@dataclass(frozen=True)
class Request:
    model: onnx.ModelProto
    feeds: Mapping[str, Array]
    operands: Sequence[Array | None]  # in ONNX's order, without the settings
    settings: Mapping[str, Any]
    raw: bool = False  # an output may be a sequence or None, so none is made an array
    whole: bool = False  # a whole model, whose nodes may fall back on the CPU as they do when deployed


@dataclass(frozen=True)
class Answer:
    outputs: list[Any]
    passes: Sequence[Pass]  # the shaders that ran, if the runtime shows them


def run(name: str, runtime: bytes, request: Request) -> Answer:
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"), shader_dumps.recorded() as passes:
            warnings.simplefilter("ignore")
            results = pickle.loads(runtime)(request)
        results = list(results.values()) if isinstance(results, Mapping) else results
        outputs = list(results) if isinstance(results, list | tuple) else [results]
        return Answer(outputs if request.raw else [np.asarray(dtypes.from_torch(each)) for each in outputs], passes)
    except Error:
        raise
    except (NotImplementedError, unittest.SkipTest) as error:
        raise NoKernelError(f"{name} has no kernel for this: {_first_line(error)}", "engine") from None
    except Exception as error:  # another runtime's, of any kind
        raise RunFailedError(f"{name} failed with {type(error).__name__}: {_first_line(error)}", "engine") from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:400]


def on_evaluator(request: Request) -> Any:
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(request.model).run(None, dict(request.feeds))


def on_backend(backend: Any, request: Request) -> Any:
    return backend.prepare(request.model).run(list(request.feeds.values()))


def on_function(function: Callable[..., Any], request: Request) -> Any:
    """The name of its first parameter says what it takes: a `model`, an `op`, or just the inputs."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # a built-in
        parameters = []
    first = parameters[0].name if parameters else ""
    if first == "model":
        return function(request.model, dict(request.feeds))
    takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters) and not isinstance(function, np.ufunc)
    named = {name: x for name, x in request.settings.items() if takes_all or name in (p.name for p in parameters)}
    op = [request.model.graph.node[0].op_type] if first in ("op", "op_type") else []
    return function(*op, *request.operands, **named)


def _optional_module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise UnsupportedError(f"This engine needs a package: pip install {name.replace('_', '-')}", "op") from None


@cache
def _webgpu_devices() -> list[Any]:
    runtime, plugin = _optional_module("onnxruntime"), _optional_module("onnxruntime_ep_webgpu")
    runtime.register_execution_provider_library("webgpu", plugin.get_library_path())
    return [each for each in runtime.get_ep_devices() if each.ep_name == plugin.get_ep_name()]


@cache
def _webgpu_options() -> list[str]:
    """The provider ignores an option that it lacks, and only its library's text says which it has."""
    library = Path(_optional_module("onnxruntime_ep_webgpu").get_library_path()).read_bytes()
    return sorted({name.decode() for name in re.findall(rb"ep\.webgpuexecutionprovider\.(\w+)", library)})


def ort_session(
    model: onnx.ModelProto, webgpu: Mapping[str, str] | None, whole: bool = False, optimize_to: Path | None = None
) -> Any:
    """`webgpu` holds that provider's options; None asks for the CPU's. The graph is only optimised into a file."""
    runtime = _optional_module("onnxruntime")
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if optimize_to:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.optimized_model_filepath = str(optimize_to)
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    if webgpu is not None:
        for name in webgpu:
            if _webgpu_options() and name not in _webgpu_options():
                raise unknown("engine option", name, _webgpu_options())
        if not _webgpu_devices():
            raise UnsupportedError("ONNX Runtime's WebGPU provider finds no adapter that it can use.", "adapter")
        options.add_provider_for_devices(_webgpu_devices()[:1], dict(webgpu))
        if not whole:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")  # or it would do so silently
    providers = ["CPUExecutionProvider"] if webgpu is None else None
    try:
        return runtime.InferenceSession(model.SerializeToString(), options, providers, enable_fallback=False)
    except Exception as error:  # its errors share no base class
        if not re.search(_ORT_HAS_NO_KERNEL, str(error)):
            raise UnsupportedError(f"ONNX Runtime refuses this node: {_first_line(error)}", "engine") from None
        what = "no kernel" if webgpu is None else "no GPU kernel"
        raise NoKernelError(f"ONNX Runtime has {what} for this {model.graph.name}.", "engine") from None


class _LacksFeatureError(NoKernelError, MissingFeatureError):
    """ONNX Runtime has a kernel, which this adapter cannot run."""


def on_onnxruntime(webgpu: Mapping[str, str] | None, request: Request) -> Any:
    request = _with_small_types_inside(request)
    session = ort_session(request.model, webgpu, request.whole)
    if any(isinstance(x, np.ndarray) and x.dtype.name == "bfloat16" for x in request.feeds.values()):
        raise UnsupportedError("ONNX Runtime's Python interface takes no bfloat16 arrays.", "dtype")
    try:
        results = session.run(None, dict(request.feeds))
    except Exception as error:
        if "No corresponding Numpy type" in str(error):
            raise UnsupportedError("ONNX Runtime's Python interface gives no arrays of this type.", "dtype") from None
        if lacking := re.search(_ORT_LACKS_FEATURE, str(error)):
            what = f"no GPU kernel for this {request.model.graph.name} on an adapter without {lacking[1]}"
            raise _LacksFeatureError(f"ONNX Runtime has {what}.", "engine") from None
        raise
    return [
        x.view(ml_dtypes.float8_e4m3fn) if output.type == "tensor(float8e4m3fn)" else x  # which comes as bytes
        for x, output in zip(results, session.get_outputs(), strict=True)
    ]


def _with_small_types_inside(request: Request) -> Request:
    """ONNX Runtime's Python interface takes no arrays of int4 or float8, but it reads them from a model."""
    arrays = {name: x for name, x in request.feeds.items() if isinstance(x, np.ndarray) and dtypes.is_known(x)}
    if not (small := {name: x for name, x in arrays.items() if dtypes.of(x).is_small}):
        return request
    model = onnx.ModelProto()
    model.CopyFrom(request.model)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in small.items())
    return replace(request, model=model, feeds={name: x for name, x in request.feeds.items() if name not in small})


def optimized_by_onnxruntime(webgpu: Mapping[str, str] | None, model: onnx.ModelProto) -> onnx.ModelProto:
    with tempfile.TemporaryDirectory() as folder:
        ort_session(model, webgpu, whole=True, optimize_to=(path := Path(folder, "model.onnx")))
        return onnx.load(path)
