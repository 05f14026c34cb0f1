"""A Jupyter lab for WebGPU kernels: run an ONNX operator on the GPU, and see the diff against the CPU."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from . import backend
from .check.checking import check, run, to_device
from .check.diff import diff
from .check.results.report import Report
from .check.user.kernel import Kernel
from .core.errors import Error
from .debug.inspection import inspect
from .debug.probe import probe
from .debug.shrink import shrink
from .debug.sweep import sweep
from .debug.tracing.trace import trace
from .formats.model_files import check_model
from .formats.saving import load, save
from .numerics.bounds import Allowance
from .ops.catalog import ops
from .runtime.adapters import adapters
from .speed.bench import bench
from .speed.race import race
from .speed.tuning import tune
from .ui import display, magic, tab  # noqa: F401 (these register the drawings, and adapter="browser")

if TYPE_CHECKING:
    from .ui.widgets.explorer import Explorer
    from .ui.widgets.model_explorer import ModelExplorer
    from .ui.widgets.probe_explorer import ProbeExplorer
    from .ui.widgets.race_explorer import RaceExplorer
    from .ui.widgets.sweep_explorer import SweepExplorer

__all__ = [
    "Allowance",
    "Error",
    "Explorer",
    "Kernel",
    "ModelExplorer",
    "ProbeExplorer",
    "RaceExplorer",
    "Report",
    "SweepExplorer",
    "adapters",
    "backend",
    "bench",
    "check",
    "check_model",
    "diff",
    "inspect",
    "load",
    "ops",
    "probe",
    "race",
    "run",
    "save",
    "shrink",
    "sweep",
    "to_device",
    "trace",
    "tune",
]


_WIDGETS = {
    "Explorer": "explorer",
    "ModelExplorer": "model_explorer",
    "ProbeExplorer": "probe_explorer",
    "RaceExplorer": "race_explorer",
    "SweepExplorer": "sweep_explorer",
}

load_ipython_extension = magic.register  # for %load_ext, where wgpulab was imported before IPython started

if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    magic.register(_shell)


def __getattr__(name: str) -> Any:
    # On demand, so that scripts do not pay for loading Jupyter.
    if name in _WIDGETS:
        return getattr(importlib.import_module(f".ui.widgets.{_WIDGETS[name]}", __name__), name)
    if name == "__version__":
        from importlib.metadata import version

        return version("wgpulab")
    raise AttributeError(f"module 'wgpulab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
