"""The interface of `onnx.backend`, on wgpulab's kernels: `backend.prepare(model).run(inputs)`."""

import difflib
import unittest
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import onnx
from onnx.backend.base import BackendRep, namedtupledict

from .core.errors import InputError, UnsupportedError, brief, unknown
from .formats.model_files import as_model
from .models.graph import Graph
from .models.running import Runner
from .runtime.executor import MissingFeatureError

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]

_OPTIONS = ("adapter", "variant", "opset", "share_cache")
_ONLY_FOR_CHECKS = ("engine", "reference", "float16", "optimized")


class _Refused(UnsupportedError, unittest.SkipTest):
    """ONNX's BackendTest counts its own "not implemented" error as a pass, and this one as a skip."""


class _Lacking(_Refused, MissingFeatureError):
    """The model is refused because of the adapter."""


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except UnsupportedError as error:
        kind = _Lacking if isinstance(error, MissingFeatureError) else _Refused
        raise kind(str(error), error.field) from None


class _Prepared(BackendRep):
    def __init__(self, model: onnx.ModelProto, options: dict[str, Any]) -> None:
        self._model, self._options = model, options
        self._graph = Graph(model, options.get("opset"))
        self._runner = Runner(
            self._graph, options.get("variant"), options.get("adapter"), bool(options.get("share_cache"))
        )
        self._outputs = namedtupledict("Outputs", self._graph.output_names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs, by position or by name."""
        with _refusals():
            if options := _options(kwargs):
                return _Prepared(self._model, self._options | options).run(inputs)
            return self._outputs(*self._runner.run(inputs))


def _options(kwargs: dict[str, Any]) -> dict[str, Any]:
    """ONNX's test runner passes keywords of its own, so only those that are surely mistakes are refused."""
    for name in kwargs.keys() - set(_OPTIONS):
        if name in _ONLY_FOR_CHECKS:
            raise InputError(
                f"The backend only runs our kernels on the model as it is. wl.check_model takes {name}=.", name
            )
        if difflib.get_close_matches(name, _OPTIONS, cutoff=0.8):
            raise unknown("argument", name, _OPTIONS, name)
    return {name: kwargs[name] for name in _OPTIONS if name in kwargs}


def supports_device(device: str) -> bool:
    """Say whether the backend takes a device's name.

    Parameters:
        device: ONNX's name for where the arrays live. "CPU" and "WEBGPU" are taken, and with either the kernels run on
            a WebGPU adapter.

    Examples:
        >>> wl.backend.supports_device("CPU"), wl.backend.supports_device("CUDA")
        (True, False)
    """
    return str(device).partition(":")[0].upper() in ("CPU", "WEBGPU")


def is_compatible(model: Any, device: str = "CPU", **kwargs: Any) -> bool:
    """Say whether wgpulab has a kernel for every op and dtype in a model.

    Parameters:
        model: An `onnx.ModelProto`, or the path of a model.
        device: As in `prepare`.
        **kwargs: As in `prepare`.

    Examples:
        >>> model = onnx.parser.parse_model('<opset_import: ["": 18]> g (float[2] x) => (float[2] y) { y = Relu(x) }')
        >>> wl.backend.is_compatible(model)
        True
    """
    try:
        prepare(model, device, **kwargs)
    except UnsupportedError:
        return False
    return True


def prepare(model: Any, device: str = "CPU", **kwargs: Any) -> BackendRep:
    """Make a model ready to run on the GPU, many times.

    The result's `run(inputs)` takes arrays by name or in order. It returns a tuple of the outputs, which can also be
    indexed by name. The weights are uploaded once, the tensors stay on the GPU, and nothing falls back on the CPU.
    Axes may be dynamic. When the same shapes come again, the model is planned once and then replayed. A decoder's
    growing cache stays on the GPU too, for as long as each run is given the last one's.

    Parameters:
        model: An `onnx.ModelProto`, or the path of a model. External data is loaded only with a path, and only from
            inside the model's folder.
        device: ONNX's name for where the arrays live. It does not choose the GPU; `adapter` does.
        **kwargs: `adapter`, `variant` and `opset`, as in `wl.check_model`. With `share_cache=True`, a decoder's cache
            comes back as read-only views, which saves the host from copying and comparing it in every step.

    Raises:
        Error: If an op or a dtype is not supported. The one error lists them all. It is also a `unittest.SkipTest`, so
            that ONNX's `BackendTest` counts a skip and not a pass.

    Examples:
        >>> model = onnx.parser.parse_model('<opset_import: ["": 18]> g (float[n] x) => (float[n] y) { y = Relu(x) }')
        >>> prepared = wl.backend.prepare(model)
        >>> prepared.run({"x": np.float32([-1, 2])})["y"].tolist()
        [0.0, 2.0]
    """
    with _refusals():
        if not supports_device(device):
            raise UnsupportedError(f"Device {device!r} is not supported. Choose a GPU with adapter=.")
        return _Prepared(as_model(model), _options(kwargs))


def run_model(model: Any, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
    """Prepare a model and run it once.

    Parameters:
        model: An `onnx.ModelProto`, or the path of a model.
        inputs: Its input arrays, by name or in order.
        device: As in `prepare`.
        **kwargs: As in `prepare`.

    Returns:
        A tuple of the outputs, which can also be indexed by name.

    Examples:
        >>> model = onnx.parser.parse_model('<opset_import: ["": 18]> g (float[2] x) => (float[2] y) { y = Relu(x) }')
        >>> wl.backend.run_model(model, [np.float32([-1, 2])])[0].tolist()
        [0.0, 2.0]
    """
    return prepare(model, device, **kwargs).run(inputs)


def run_node(
    node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Sequence[Any] | None = None, **kwargs: Any
) -> tuple[Any, ...]:
    """Run a single node.

    Parameters:
        node: The `onnx.NodeProto`.
        inputs: Its input arrays, by name or in order.
        device: As in `prepare`.
        outputs_info: ONNX's interface has this for the outputs' types and shapes. It is not used.
        **kwargs: As in `prepare`. ONNX's `opset_version` means the same as `opset`.

    Returns:
        A tuple of the outputs, which can also be indexed by name.

    Examples:
        >>> node = onnx.helper.make_node("Add", ["a", "b"], ["sum"])
        >>> wl.backend.run_node(node, [np.int32([1, 2]), np.int32([10, 20])])["sum"].tolist()
        [11, 22]
    """
    if not isinstance(node, onnx.NodeProto):
        raise InputError(f"Expected an onnx.NodeProto, not {brief(node)}.")
    names = [name for name in node.input if name]
    if isinstance(inputs, list | tuple):
        inputs = [value for value in inputs if value is not None]
    if isinstance(inputs, list | tuple) and len(inputs) == len(names):
        inputs = dict(zip(names, inputs, strict=True))
    takes, gives = [
        [onnx.helper.make_empty_tensor_value_info(name) for name in dict.fromkeys(side) if name]
        for side in (names, node.output)
    ]
    model = onnx.helper.make_model(onnx.helper.make_graph([node], "node", takes, gives), opset_imports=[])
    return run_model(model, inputs, device, **{"opset": kwargs.get("opset_version"), **kwargs})
