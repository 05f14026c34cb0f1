"""Listing adapters, and choosing one."""

import os

from ..core.errors import AdapterError, brief
from . import simulated
from .executor import Adapter
from .native import drivers
from .native.adapter import native_adapter
from .web import dawn, tab

_BY_NAME_ONLY = "'dawn' is Chrome's WebGPU, 'browser' the notebook's tab, and 'simulator' runs shaders in NumPy"


def adapters() -> list[Adapter]:
    """List the WebGPU adapters of this machine.

    Real GPUs come before software ones, and the first is the default. "dawn", "browser" and "simulator" are not
    listed, since they are used only when you name them.

    Returns:
        The adapters, the best first.

    Examples:
        >>> first = wl.adapters()[0]
        >>> wl.check("Relu", adapter=first.name).adapter == first
        True
    """
    return list(map(native_adapter, drivers.handles()))


def choose(wanted: "str | int | Adapter | None" = None) -> Adapter:
    """The adapter with this name, position or part of a description; else `WGPULAB_ADAPTER`'s; else the best."""
    if isinstance(wanted, Adapter):
        return wanted
    text = str(os.environ.get("WGPULAB_ADAPTER", "") if wanted is None else wanted).strip().lower()
    if simulated.is_named(text):
        return simulated.simulator(text)
    if dawn.is_named(text):
        return dawn.dawn_adapter(text)
    if text == tab.NAME:
        return tab.tab_adapter()
    found = adapters()
    if not found:
        raise AdapterError(f"No WebGPU adapter was found. {drivers.install_advice()}", "adapter")
    if not text:
        return found[0]
    matches = [adapter for position, adapter in enumerate(found) if text in (adapter.name, str(position))]
    if not matches and not text.isdigit():
        matches = [adapter for adapter in found if text in _search_text(adapter)]
    if not matches:
        asked = f"WGPULAB_ADAPTER={brief(text)}" if wanted is None else brief(wanted)
        choices = "; ".join(f"{adapter.name!r} is {adapter}" for adapter in found)
        raise AdapterError(f"No adapter matches {asked}. {choices}; {_BY_NAME_ONLY}.", "adapter")
    return matches[0]


def _search_text(adapter: Adapter) -> str:
    return f"{adapter.name} {adapter}".lower().replace("llvmpipe", "llvmpipe lavapipe", 1)
