"""A Jupyter lab for WebGPU kernels: run an ONNX operator on the GPU, and see the diff against the CPU."""

from typing import TYPE_CHECKING, Any

from . import backend
from .errors import Error
from .gpu.adapters import adapters
from .workbench.bench import bench
from .workbench.catalog import ops
from .workbench.check import check, run
from .workbench.diff import diff
from .workbench.report import Report

if TYPE_CHECKING:
    from .widgets.explorer import Explorer

__all__ = ["Error", "Explorer", "Report", "adapters", "backend", "bench", "check", "diff", "ops", "run"]


def __getattr__(name: str) -> Any:
    # On demand, so that scripts do not pay for loading Jupyter.
    if name == "Explorer":
        from .widgets.explorer import Explorer

        return Explorer
    raise AttributeError(f"module 'wgpulab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
