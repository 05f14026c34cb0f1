"""A Jupyter lab for WebGPU kernels: run an ONNX operator on the GPU, and see the diff against the CPU."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from . import backend, magic
from .errors import Error
from .formats.model_files import check_model
from .formats.saving import load, save
from .gpu.adapters import adapters
from .workbench.catalog import ops
from .workbench.check import check, run, to_device
from .workbench.diff import diff
from .workbench.inspection import inspect
from .workbench.kernel import Kernel
from .workbench.probe import probe
from .workbench.report import Report
from .workbench.shrink import shrink
from .workbench.speed.bench import bench
from .workbench.speed.race import race
from .workbench.speed.tuning import tune
from .workbench.sweep import sweep

if TYPE_CHECKING:
    from .widgets.explorer import Explorer
    from .widgets.model_explorer import ModelExplorer
    from .widgets.probe_explorer import ProbeExplorer
    from .widgets.race_explorer import RaceExplorer
    from .widgets.sweep_explorer import SweepExplorer

__all__ = [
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
        return getattr(importlib.import_module(f".widgets.{_WIDGETS[name]}", __name__), name)
    if name == "__version__":
        from importlib.metadata import version

        return version("wgpulab")
    raise AttributeError(f"module 'wgpulab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
