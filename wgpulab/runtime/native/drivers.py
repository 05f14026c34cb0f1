"""Finding the drivers that wgpu can use."""

import ctypes
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from ...core.errors import AdapterError
from ..executor import Adapter
from . import binding_cache, private

_SWIFTSHADER_MANIFESTS = (
    "/usr/lib/chromium/vk_swiftshader_icd.json",
    "/usr/lib64/chromium-browser/vk_swiftshader_icd.json",
    "/opt/google/chrome/vk_swiftshader_icd.json",
)
_MESA_INSTALLERS = {
    "apt-get": "sudo apt-get install mesa-vulkan-drivers",
    "dnf": "sudo dnf install mesa-vulkan-drivers",
    "pacman": "sudo pacman -S vulkan-swrast vulkan-icd-loader",
    "zypper": "sudo zypper install libvulkan_lvp",
}
_PREFERENCE = {"DiscreteGPU": 0, "IntegratedGPU": 1, "VirtualGPU": 2, "CPU": 4}
_loaded_in: set[int] = set()  # the process that loaded the drivers


def were_inherited() -> bool:
    """Whether this is a fork of a process that had loaded the drivers. Their threads are gone, so a call would hang."""
    return bool(_loaded_in) and os.getpid() not in _loaded_in


def require_own_process() -> None:
    if were_inherited():
        raise AdapterError(
            "A forked process cannot reach its parent's device, or the arrays on it. Start it with spawn: "
            'ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")).',
            "adapter",
        )


@cache
def handles() -> dict[str, Any]:
    """wgpu's adapters by our names for them, the best first."""
    import wgpu  # here, so that importing wgpulab loads no driver

    require_own_process()
    binding_cache.load_wgpu()
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=_abandon)
    _loaded_in.add(os.getpid())
    with _loader_environment():
        natives = wgpu.gpu.enumerate_adapters_sync()
    # wgpu's OpenGL back end gets signed % wrong and can crash the process, so it is never offered.
    usable = [native for native in natives if not native.info["backend_type"].startswith("OpenGL")]
    usable.sort(key=lambda n: (_PREFERENCE.get(n.info["adapter_type"], 3), "shader-f64" not in n.features))
    found: dict[str, Any] = {}
    for native in usable:
        name = re.sub(r"\W+", "-", described(native)[0].lower()).strip("-")
        found[f"{name}-{len(found)}" if name in found else name] = native
    return found


def _abandon() -> None:
    """Let a fork end cleanly, without the drivers' threads."""
    private.abandon_objects()
    libc = ctypes.CDLL(None)
    if hasattr(libc, "on_exit"):
        libc.on_exit(libc._exit, None)  # so as to leave before Mesa's exit handler, which would crash


def described(handle: Any) -> tuple[str, str]:
    """The device and the driver."""
    device, driver = (re.sub(r" \(.*\)$", "", handle.info[key]) for key in ("device", "description"))
    return device.removesuffix(" Device"), driver


def only(adapter: Adapter) -> dict[str, str]:
    """The environment in which another process's Vulkan loader offers just this software driver."""
    if not adapter.software or len(handles()) == 1:
        return {}
    pattern = "*swiftshader*" if "swiftshader" in adapter.name else "*lvp*"
    return {**_loader_additions(), "VK_LOADER_DRIVERS_SELECT": pattern}


def _loader_additions() -> dict[str, str]:
    """Show the Vulkan loader a browser's SwiftShader, unless the user has chosen the drivers."""
    extra = {}
    if sys.platform == "linux":
        # Mesa prints an error for each adapter when this is unset, as it is in containers.
        extra["XDG_RUNTIME_DIR"] = tempfile.gettempdir()
        manifest = next((path for path in _SWIFTSHADER_MANIFESTS if Path(path).exists()), None)
        if manifest and not {"VK_ICD_FILENAMES", "VK_DRIVER_FILES"} & os.environ.keys():
            extra["VK_ADD_DRIVER_FILES"] = manifest
    return {name: value for name, value in extra.items() if name not in os.environ}


@contextmanager
def _loader_environment() -> Iterator[None]:
    os.environ.update(added := _loader_additions())
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


def install_advice() -> str:
    if sys.platform == "darwin":
        return "wgpulab needs Metal, which comes with macOS, but which some virtual machines lack."
    if sys.platform == "win32":
        return "Install your GPU maker's driver, or update Windows, whose software driver for Direct3D 12 serves too."
    command = next((command for program, command in _MESA_INSTALLERS.items() if shutil.which(program)), None)
    return "Install your GPU's Vulkan driver, or Mesa's software one, lavapipe" + (f": {command}" if command else ".")
