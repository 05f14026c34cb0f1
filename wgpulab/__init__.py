"""A Jupyter lab for WebGPU kernels: run an ONNX operator on the GPU, and see the diff against the CPU."""

import importlib
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

from .core.drawing import html_of

if TYPE_CHECKING:
    from . import backend as backend
    from .capture.apps import capture as capture
    from .check.checking import check as check
    from .check.checking import run as run
    from .check.checking import to_device as to_device
    from .check.diff import diff as diff
    from .check.results.report import Report as Report
    from .check.user.kernel import Kernel as Kernel
    from .core.errors import Error as Error
    from .debug.inspection import inspect as inspect
    from .debug.probe import probe as probe
    from .debug.shrink import shrink as shrink
    from .debug.sweep import sweep as sweep
    from .debug.tracing.trace import trace as trace
    from .formats.model_files import check_model as check_model
    from .formats.saving import load as load
    from .formats.saving import save as save
    from .numerics.bounds import Allowance as Allowance
    from .ops.catalog import ops as ops
    from .runtime.adapters import adapters as adapters
    from .speed.bench import bench as bench
    from .speed.profile import profile as profile
    from .speed.race import race as race
    from .speed.tuning import tune as tune
    from .ui.widgets.capture_explorer import CaptureExplorer as CaptureExplorer
    from .ui.widgets.explorer import Explorer as Explorer
    from .ui.widgets.model_explorer import ModelExplorer as ModelExplorer
    from .ui.widgets.probe_explorer import ProbeExplorer as ProbeExplorer
    from .ui.widgets.race_explorer import RaceExplorer as RaceExplorer
    from .ui.widgets.sweep_explorer import SweepExplorer as SweepExplorer

# A name's module is imported when the name is first used, so a script or a worker pays only for what it needs.
_MODULE_OF = {
    "Allowance": "numerics.bounds",
    "CaptureExplorer": "ui.widgets.capture_explorer",
    "Error": "core.errors",
    "Explorer": "ui.widgets.explorer",
    "Kernel": "check.user.kernel",
    "ModelExplorer": "ui.widgets.model_explorer",
    "ProbeExplorer": "ui.widgets.probe_explorer",
    "RaceExplorer": "ui.widgets.race_explorer",
    "Report": "check.results.report",
    "SweepExplorer": "ui.widgets.sweep_explorer",
    "adapters": "runtime.adapters",
    "bench": "speed.bench",
    "capture": "capture.apps",
    "check": "check.checking",
    "check_model": "formats.model_files",
    "diff": "check.diff",
    "inspect": "debug.inspection",
    "load": "formats.saving",
    "ops": "ops.catalog",
    "probe": "debug.probe",
    "profile": "speed.profile",
    "race": "speed.race",
    "run": "check.checking",
    "save": "formats.saving",
    "shrink": "debug.shrink",
    "sweep": "debug.sweep",
    "to_device": "check.checking",
    "trace": "debug.tracing.trace",
    "tune": "speed.tuning",
}
__all__ = sorted([*_MODULE_OF, "backend"])


def _module(name: str) -> ModuleType:
    return importlib.import_module(f".{name}", __name__)


def __getattr__(name: str) -> Any:
    if name == "Kernel":
        _module("runtime.worker").start_early()
    if name in _MODULE_OF:
        _module("ui.tab")  # This offers adapter="browser".
        globals()[name] = found = getattr(_module(_MODULE_OF[name]), name)
        return found
    if name == "backend":
        return _module(name)
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("wgpulab")
    raise AttributeError(f"module 'wgpulab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        """Importing a subpackage binds its name here, which must not hide a function such as `check` or `ops`."""
        if not (name in _MODULE_OF and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
_undrawn = html_of.dispatch(object)


@html_of.register
def _first_drawing(result: object) -> str:
    """Import the drawings, which register themselves."""
    _module("ui.display")
    html_of.register(object, _undrawn)
    return html_of(result)


def load_ipython_extension(shell: Any) -> None:
    """Offer `%%wgsl` and `adapter="browser"`. `%load_ext` calls this, if wgpulab was imported before IPython began."""
    _module("ui.tab")
    _module("ui.magic").register(shell)


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
