"""A Jupyter lab for WebGPU kernels: run an ONNX operator on the GPU, and see the diff against the CPU."""

import sys
from typing import TYPE_CHECKING, Any

from . import backend, magic
from .errors import Error
from .gpu.adapters import adapters
from .workbench.bench import bench
from .workbench.catalog import ops
from .workbench.check import check, run
from .workbench.diff import diff
from .workbench.kernel import Kernel
from .workbench.report import Report
from .workbench.shrink import shrink

if TYPE_CHECKING:
    from .widgets.explorer import Explorer

__all__ = [
    "Error",
    "Explorer",
    "Kernel",
    "Report",
    "adapters",
    "backend",
    "bench",
    "check",
    "diff",
    "ops",
    "run",
    "shrink",
]


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    magic.register(_shell)


def __getattr__(name: str) -> Any:
    # On demand, so that scripts do not pay for loading Jupyter.
    if name == "Explorer":
        from .widgets.explorer import Explorer

        return Explorer
    if name == "__version__":
        from importlib.metadata import version

        return version("wgpulab")
    raise AttributeError(f"module 'wgpulab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
