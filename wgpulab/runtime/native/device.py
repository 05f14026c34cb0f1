"""An opened adapter and its compiled pipelines."""

import os
import re
import threading
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from ...core.errors import AdapterError, DeviceLostError, UnsupportedError
from ...program.job import Pass
from ..executor import Adapter
from . import dialect, drivers, private
from .compile_errors import compile_error
from .memory import Memory

# Asked for by name: some features are listed, yet fail the device request.
_FEATURES = {
    "subgroup",
    "shader-f16",
    "shader-f64",
    "shader-int64",
    "shader-float32-atomic",
    "timestamp-query",
    "immediates",
}
_CACHED_PIPELINES = 512
_MOST_GROUPS = 8
_IDLE_BYTES = 2**29
# Not after a gutter's bar, where a compile error quotes the user's text.
_LOST = re.compile(r"(?im)^[^│\n]*device (is|was) lost")


class Device:
    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.lock = threading.RLock()  # for the pool of buffers and the order of submissions
        self.is_lost = False
        self.submissions = 0
        self.pass_seconds: dict[Hashable, float] = {}  # for pacing.py
        with self.in_use():
            self.native = drivers.handles()[adapter.name].request_device_sync(
                required_features=sorted(_FEATURES & adapter.features)
            )
        largest = adapter.capabilities.largest_binding // 4 * 4
        self.memory = Memory(self.native, _IDLE_BYTES // (4 if adapter.software else 1), largest)
        self.compile = lru_cache(_CACHED_PIPELINES)(self._compile)
        self.background = ThreadPoolExecutor(os.cpu_count(), "wgpulab")
        self._compiling: dict[Hashable, Future[Any]] = {}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Hold the device, and turn the driver's errors into ours."""
        import wgpu

        drivers.require_own_process()
        with self.lock:
            if self.is_lost:
                raise DeviceLostError(f"These values were lost with the device of {self.adapter}. Upload them again.")
            try:
                yield
            except (wgpu.GPUError, RuntimeError) as error:
                if not _LOST.search(str(error)):
                    raise AdapterError(f"{self.adapter} failed: {error}", "adapter") from error
                self.is_lost = True
                drivers.handles.cache_clear()  # Direct3D's adapter goes with its device
                raise DeviceLostError(
                    f"{self.adapter} lost its device, as when the system resets a GPU that was busy too long "
                    "(2 s on Windows). The next run opens it again.",
                    "adapter",
                ) from error

    def submit(self, encoder: Any) -> None:
        commands = encoder.finish()
        self.submissions += 1
        self.native.queue.submit([commands])

    def pipeline(self, one_pass: Pass, trusted: bool) -> tuple[Any, list[Any]]:
        """The pass's pipeline and bind group layouts, compiled once."""
        key = self._key(one_pass, trusted)
        if started := self._compiling.pop(key, None):
            started.exception()  # This only waits. Compiling again raises any error here, where it is handled.
        return self.compile(*key)

    def compile_ahead(self, passes: Sequence[Pass], trusted: bool) -> None:
        """Compile in the background. A GPU's driver takes tens of milliseconds for each shader, on one core."""
        for key in (self._key(each, trusted) for each in passes if 0 not in each.grid):
            if key not in self._compiling:
                self._compiling[key] = self.background.submit(self.compile, *key)

    def _key(self, one_pass: Pass, trusted: bool) -> tuple[Any, ...]:
        slots = tuple((slot.group, slot.binding, slot.kind) for slot in one_pass.slots if slot.kind != "immediate")
        unchecked = trusted and not self._keeps_checks()
        return one_pass.source, one_pass.entry_point, slots, len(one_pass.immediates), unchecked

    def validate(self, source: str) -> None:
        with self.in_use(), _compile_errors(source):
            self.native.create_shader_module(code=dialect.without_enable_subgroups(source))

    def _keeps_checks(self) -> bool:
        # On a software adapter an out-of-bounds write would land in this process's own memory.
        return {"0": False, "1": True}.get(os.environ.get("WGPULAB_SHADER_CHECKS", ""), self.adapter.software)

    def _compile(
        self, source: str, entry_point: str, slots: tuple[tuple[int, int, str], ...], immediates: int, unchecked: bool
    ) -> tuple[Any, list[Any]]:
        if immediates > (room := self.adapter.limits.get("max-immediate-size", 0)):
            raise UnsupportedError(
                f"The var<immediate> takes {immediates} bytes, and {self.adapter} has {room} for it."
            )
        with _compile_errors(source):
            code = dialect.without_enable_subgroups(source)
            module = (
                private.unchecked_module(self.native, code)
                if unchecked
                else self.native.create_shader_module(code=code)
            )
            # Explicit layouts, since layout="auto" rejects a binding that the shader does not use.
            layouts = [
                self.native.create_bind_group_layout(
                    entries=[
                        {"binding": binding, "visibility": "COMPUTE", "buffer": {"type": kind}}
                        for own_group, binding, kind in slots
                        if own_group == group
                    ]
                )
                for group in range(min(max((slot[0] + 1 for slot in slots), default=0), _MOST_GROUPS))
            ]
            pipeline = self.native.create_compute_pipeline(
                layout=self.native.create_pipeline_layout(bind_group_layouts=layouts, immediate_size=immediates),
                compute={"module": module, "entry_point": entry_point},
            )
        return pipeline, layouts


@contextmanager
def _compile_errors(source: str) -> Iterator[None]:
    import wgpu

    try:
        yield
    except wgpu.GPUValidationError as error:
        if _LOST.search(str(error)):
            raise
        raise compile_error(str(error), source) from None


_devices: dict[Adapter, Device] = {}


def open_device(adapter: Adapter) -> Device:
    """The adapter's one device, opened anew if it was lost."""
    if adapter not in _devices or _devices[adapter].is_lost:
        _devices[adapter] = Device(adapter)
    return _devices[adapter]
