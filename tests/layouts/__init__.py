"""For each op, the arguments that the tests of every dtype, pattern and variant run it with.

Each module's LAYOUTS maps an op to a list of case-line fragments, or to a function from a dtype's name to such a list.
Between them they make each variant legal. The first runs in every dtype; an op without any runs on its example.
"""

import importlib
import pkgutil

_ALL = {
    op: listed
    for module in pkgutil.iter_modules(__path__)
    for op, listed in importlib.import_module(f".{module.name}", __name__).LAYOUTS.items()
}
# Their scratch buffers would pass WebGPU's baseline limit, so they run in pieces. They are only planned.
IN_PIECES = ["Attention shape=1x8x16384x4", "DFT shape=8192x2x1 dft_length=1031"]


def layouts(op, dtype):
    listed = _ALL.get(op, [""])
    return [f"{op} dtype={dtype} {fragment}" for fragment in (listed(dtype) if callable(listed) else listed)]
