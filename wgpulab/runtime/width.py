"""How many cores a GPU has, which WebGPU does not say. It is measured once, and kept in the user's cache folder."""

import bisect
import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import platformdirs

from ..core import atomic_files
from ..core.errors import Error
from ..program import Capabilities
from .ceilings import multiply_add_seconds
from .executor import Adapter

_MOST_CORES, _ATTEMPTS = 512, 3
_ITERATIONS = 128  # Fewer would not outlast the cost of a dispatch.
_SLOWER = 1.4  # Two workgroups on one core take nearly twice as long as one.


@cache
def cores(adapter: Adapter) -> int:
    """Give the same number in every process, since it decides how sums are split and so their last bits."""
    file = platformdirs.user_cache_path("wgpulab") / "cores" / hashlib.sha256(str(adapter).encode()).hexdigest()[:16]
    with suppress(OSError, ValueError):
        return max(int(file.read_text()), 1)
    with suppress(Error):  # The GPU may have no timestamps.
        if found := most_at_once(lambda count: min(multiply_add_seconds(adapter, count, _ITERATIONS))):
            with suppress(Error):
                atomic_files.write(file, str(found), parents=True)
            return found
    return Capabilities.cores


def most_at_once(seconds: Callable[[int], float]) -> int | None:
    """Find how many workgroups take no longer than one does. Give None if the times keep contradicting each other."""
    for _ in range(_ATTEMPTS):
        limit = _SLOWER * seconds(1)
        found = 1 + bisect.bisect_right(range(2, _MOST_CORES + 1), limit, key=seconds)
        # Another program, or a change of the clock, may have misled the search. Either is unlikely to do so twice.
        if seconds(found) <= _SLOWER * seconds(1) < seconds(found + 1):
            return found
    return None
