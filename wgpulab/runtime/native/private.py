"""What wgpu-py does not make public. All private access is here, and pyproject.toml pins its version."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

_NO_RUNTIME_CHECKS = 0
_interrupted: list[Any] = []  # the driver will still call these promises back, so they must not be freed


def unchecked_module(device: Any, source: str) -> Any:
    """Compile without wgpu's bounds checks and loop bounding, which cost a tiled matmul a third of its time.

    Only for the library's kernels: they guard their own indices, those that come from data included.
    """
    from wgpu.backends.wgpu_native import _api as api

    wgsl = api.new_struct_p("WGPUShaderSourceWGSL *", code=api.to_c_string_view(source))
    wgsl[0].chain.next = api.ffi.NULL
    wgsl[0].chain.sType = api.lib.WGPUSType_ShaderSourceWGSL
    descriptor = api.new_struct_p(
        "WGPUShaderModuleDescriptor *",
        nextInChain=api.ffi.cast("WGPUChainedStruct *", wgsl),
        label=api.to_c_string_view(""),
    )
    handle = api.libf.wgpuDeviceCreateShaderModuleTrusted(device._internal, descriptor, _NO_RUNTIME_CHECKS)
    return api.GPUShaderModule("", handle, device)


def map_submitted(buffer: Any) -> None:
    """Map for reading a buffer whose writes are all submitted. Plain "READ" would first submit an empty encoder."""
    promise = buffer.map_async("READ_NOSYNC")
    _interrupted.append(promise)
    while not promise._thread_event.wait(0.1):  # on Windows, Ctrl-C cannot end a wait that has no limit
        pass
    _interrupted.remove(promise)
    promise.sync_wait()


def abandon_objects() -> None:
    """Keep a fork from releasing what it inherited, which would wait for threads that only the parent has."""
    from wgpu.backends.wgpu_native import _api as api

    vars(api)["libf"] = None  # as wgpu-py finds it when the interpreter shuts down


def seconds_per_tick(queue: Any) -> float:
    """The length of one step of the queue's timestamps."""
    from wgpu.backends.wgpu_native import _api as api

    return float(api.libf.wgpuQueueGetTimestampPeriod(queue._internal)) * 1e-9


def copy_buffer(encoder: Any, source: Any, start: int, target: Any, offset: int, size: int) -> None:
    """Copy without wgpu-py's checks, which take several times as long. Finishing the encoder reports any error."""
    _library().wgpuCommandEncoderCopyBufferToBuffer(
        encoder._internal, source._internal, start, target._internal, offset, size
    )


@cache
def _library() -> Any:
    from wgpu.backends.wgpu_native import _api as api

    return api.lib


def dispatcher(commands: Sequence[tuple[Any, Sequence[Any], tuple[int, int, int]]]) -> Callable[[Any], None]:
    """A function that adds each pipeline, bind groups and grid to a compute pass.

    wgpu-py's own methods look for an error after each call, which takes most of their time. Finishing the encoder
    reports any all the same.
    """
    from wgpu.backends.wgpu_native import _api as api

    lib, no_offsets = api.lib, api.ffi.NULL
    set_pipeline, set_group = lib.wgpuComputePassEncoderSetPipeline, lib.wgpuComputePassEncoderSetBindGroup
    dispatch = lib.wgpuComputePassEncoderDispatchWorkgroups

    def add_to(compute: Any) -> None:
        handle = compute._internal
        for pipeline, groups, grid in commands:
            set_pipeline(handle, pipeline._internal)
            for index, group in enumerate(groups):
                set_group(handle, index, group._internal, 0, no_offsets)
            dispatch(handle, *grid)

    return add_to
