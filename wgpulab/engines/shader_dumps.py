"""The WGSL that ONNX Runtime's WebGPU provider compiles, which it writes to a file when asked."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..program.job import Pass

_VARIABLE = "ORT_WEBGPU_EP_SHADER_DUMP_FILE"
_ENTRY = re.compile(r"^=== WebGPU Shader code \[(\w+)[^\n]* Start ===\n(.*?)^=== WebGPU Shader code ", re.M | re.S)


@contextmanager
def recorded() -> Iterator[list[Pass]]:
    """Afterwards the list has the shaders of the sessions made inside. Their buffers and grids are not known."""
    passes: list[Pass] = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (dump := Path(folder, "shaders.txt")).touch()
        os.environ[_VARIABLE] = str(dump)
        try:
            yield passes
        finally:
            del os.environ[_VARIABLE]
        entries = _ENTRY.findall(dump.read_text(encoding="utf-8"))
        passes += (Pass(name, source.strip() + "\n", (), (0, 0, 0)) for name, source in entries)
