"""An opened adapter and its compiled pipelines."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

from ..errors import AdapterError, ProgramError, UnsupportedError
from ..program import Capabilities, Dispatch, Plan
from . import native
from .adapters import Adapter

# Asked for by name: some features are listed, yet fail the device request.
_FEATURES = {"subgroup", "shader-f64", "shader-int64", "timestamp-query"}
_CACHED_PIPELINES = 512


class Device:
    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        with driver_errors(adapter):
            self.native = adapter._native.request_device_sync(required_features=sorted(_FEATURES & adapter.features))
        self.largest_binding: int = self.native.limits["max-storage-buffer-binding-size"]
        self.capabilities = Capabilities(
            subgroups="subgroup" in adapter.features,
            # Bits reach an f64 through u64: wgpu compiles bitcast<f64>(vec2<u32>) as two f32.
            float64={"shader-f64", "shader-int64"} <= adapter.features,
            software=adapter.software,
        )
        self.compile = lru_cache(_CACHED_PIPELINES)(self._compile)

    def check_fits(self, plan: Plan) -> None:
        largest = max(buffer.nbytes for buffer in plan.buffers)
        if largest > self.largest_binding:
            raise UnsupportedError(
                f"This needs a buffer of {largest:,} bytes, and {self.adapter} binds at most "
                f"{self.largest_binding:,}. Use a smaller shape or another adapter.",
                "shape",
            )

    def pipeline(self, dispatch: Dispatch, trusted: bool) -> tuple[Any, Any]:
        """The dispatch's pipeline and bind group layout, compiled once."""
        kinds = ["read-only-storage" if b.access == "read" else "storage" for b in dispatch.bindings.values()]
        kinds += ["uniform"] * bool(dispatch.shader.params.fields)
        return self.compile(dispatch.shader.source, tuple(kinds), trusted and not self._keeps_checks())

    def _keeps_checks(self) -> bool:
        # On a software adapter a stray write would land in this process's own memory.
        return {"0": False, "1": True}.get(os.environ.get("WGPULAB_SHADER_CHECKS", ""), self.adapter.software)

    def _compile(self, source: str, kinds: tuple[str, ...], unchecked: bool) -> tuple[Any, Any]:
        import wgpu

        # An explicit layout, since layout="auto" rejects a binding that the shader does not use.
        layout = self.native.create_bind_group_layout(
            entries=[
                {"binding": slot, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}}
                for slot, kind in enumerate(kinds)
            ]
        )
        try:
            if unchecked:
                module = native.unchecked_module(self.native, source)
            else:
                module = self.native.create_shader_module(code=source)
            pipeline = self.native.create_compute_pipeline(
                layout=self.native.create_pipeline_layout(bind_group_layouts=[layout]),
                compute={"module": module, "entry_point": "main"},
            )
        except wgpu.GPUValidationError as error:
            raise ProgramError(f"The shader does not compile on {self.adapter}: {error}") from None
        return pipeline, layout


@cache
def open_device(adapter: Adapter) -> Device:
    return Device(adapter)


@contextmanager
def driver_errors(adapter: Adapter) -> Iterator[None]:
    import wgpu

    try:
        yield
    except (wgpu.GPUError, RuntimeError) as error:
        raise AdapterError(f"{adapter} failed: {error}", "adapter") from error
