"""Finding adapters, and choosing one."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import AdapterError, brief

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


@dataclass(frozen=True)
class Adapter:
    """A GPU, or a driver that imitates one on the CPU. `name` is what `adapter=` takes."""

    name: str
    device: str
    driver: str
    backend: str
    software: bool
    features: frozenset[str] = field(repr=False)
    _native: Any = field(repr=False, compare=False)

    def __str__(self) -> str:
        details = ["software adapter"] * self.software + [self.driver, self.backend]
        return f"{self.device} ({', '.join(filter(None, details))})"

    def __reduce__(self) -> tuple[Any, ...]:
        return choose, (self.name,)  # another process opens its own

    def to_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("name", "device", "driver", "backend", "software")}


def adapters() -> list[Adapter]:
    """The usable adapters, the best first: real GPUs before software ones."""
    return list(_discover())


def choose(wanted: "str | int | Adapter | None" = None) -> Adapter:
    """The adapter with this name, position or part of a description; else `WGPULAB_ADAPTER`'s; else the best."""
    if isinstance(wanted, Adapter):
        return wanted
    found = adapters()
    if not found:
        raise AdapterError(f"No WebGPU adapter was found. {_install_advice()}", "adapter")
    text = str(os.environ.get("WGPULAB_ADAPTER", "") if wanted is None else wanted).strip().lower()
    if not text:
        return found[0]
    matches = [adapter for position, adapter in enumerate(found) if text in (adapter.name, str(position))]
    if not matches and not text.isdigit():
        matches = [adapter for adapter in found if text in _search_text(adapter)]
    if not matches:
        asked = f"WGPULAB_ADAPTER={brief(text)}" if wanted is None else brief(wanted)
        choices = "; ".join(f"{adapter.name!r} is {adapter}" for adapter in found)
        raise AdapterError(f"No adapter matches {asked}. {choices}.", "adapter")
    return matches[0]


def only(adapter: Adapter) -> dict[str, str]:
    """The environment in which another process's Vulkan loader offers just this software driver."""
    if not adapter.software or len(adapters()) == 1:
        return {}
    pattern = "*swiftshader*" if "swiftshader" in adapter.name else "*lvp*"
    return {**_loader_additions(), "VK_LOADER_DRIVERS_SELECT": pattern}


def _search_text(adapter: Adapter) -> str:
    return f"{adapter.name} {adapter} {'lavapipe' * ('llvmpipe' in adapter.device)}".lower()


@cache
def _discover() -> tuple[Adapter, ...]:
    import wgpu  # here, so that importing wgpulab loads no driver

    with _loader_environment():
        natives = wgpu.gpu.enumerate_adapters_sync()
    # wgpu's OpenGL back end gets signed % wrong and can crash the process, so it is never offered.
    usable = [native for native in natives if not native.info["backend_type"].startswith("OpenGL")]
    usable.sort(key=lambda n: (_PREFERENCE.get(n.info["adapter_type"], 3), "shader-f64" not in n.features))
    found: list[Adapter] = []
    for native in usable:
        info = native.info
        device, driver = (re.sub(r" \(.*\)$", "", info[key]) for key in ("device", "description"))
        device = device.removesuffix(" Device")
        name = stem = re.sub(r"\W+", "-", device.lower()).strip("-")
        while any(other.name == name for other in found):
            name = f"{name}-{len(found)}" if name != stem else f"{stem}-{len(found)}"
        software = info["adapter_type"] == "CPU"
        found.append(Adapter(name, device, driver, info["backend_type"], software, frozenset(native.features), native))
    return tuple(found)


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


def _install_advice() -> str:
    if sys.platform == "darwin":
        return "wgpulab needs Metal, which comes with macOS, but which some virtual machines lack."
    if sys.platform == "win32":
        return "Install your GPU maker's driver, or update Windows, whose software driver for Direct3D 12 serves too."
    command = next((command for program, command in _MESA_INSTALLERS.items() if shutil.which(program)), None)
    return "Install your GPU's Vulkan driver, or Mesa's software one, lavapipe" + (f": {command}" if command else ".")
