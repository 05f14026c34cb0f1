"""Loading wgpu-py without parsing its C header each time, which is most of what a process takes to open a device.

wgpu-py gives the header to cffi's parser, which is written in Python, and which runs again at the first use of each
type. cffi can instead load tables that it made earlier. Those are kept in the user's cache folder.
"""

import ast
import hashlib
import importlib
import io
import sys
from contextlib import redirect_stdout, suppress
from importlib import resources
from typing import Any

import platformdirs

from ...core import atomic_files
from ...core.errors import InputError

_BACKEND = "wgpu.backends.wgpu_native"


def _tables_in(module: str) -> dict[str, Any]:
    """Read the arguments of the one call in a module that cffi wrote. The module is never run."""
    (call,) = (node for node in ast.walk(ast.parse(module)) if isinstance(node, ast.Call))
    return {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}


def _tables(cffi: Any) -> dict[str, Any]:
    header = resources.files("wgpu.resources").joinpath("combined_header.h").read_text(encoding="utf-8")
    digest = hashlib.sha256(f"{cffi.__version__}{header}".encode()).hexdigest()[:16]
    path = platformdirs.user_cache_path("wgpulab") / f"wgpu-{digest}.txt"
    with suppress(OSError, SyntaxError, ValueError):
        return _tables_in(path.read_text(encoding="utf-8"))
    parser, module = cffi.FFI(), io.StringIO()
    parser.cdef(header)
    parser.set_source("wgpu", None)
    with redirect_stdout(None):
        parser.emit_python_code(module)
    with suppress(InputError):  # A cache that cannot be written only costs time.
        atomic_files.write(path, module.getvalue(), parents=True)
    return _tables_in(module.getvalue())


def load_wgpu() -> None:
    """Import wgpu-py's native back end, unless the user's own code already has."""
    if _BACKEND in sys.modules:
        return
    cffi: Any = importlib.import_module("cffi")

    def skip(*arguments: Any) -> None:
        """Stand in for the calls that would parse the header."""

    parsed = type("FFI", (importlib.import_module("_cffi_backend").FFI,), {"cdef": skip, "set_source": skip})
    ffi, original = parsed("wgpu", **_tables(cffi)), cffi.FFI
    cffi.FFI = lambda: ffi
    try:
        importlib.import_module(_BACKEND)
    finally:
        cffi.FFI = original
