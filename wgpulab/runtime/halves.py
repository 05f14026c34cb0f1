"""Whether a GPU converts float16 exactly. WGSL lets it flush subnormals, round either way and lose infinities."""

from functools import cache

from ..core.dtypes import FLOAT32
from ..program import Dispatch, Plan, Tensor, atomic
from .executor import Adapter

_WORKGROUP = 256


@cache
def converts_halves_exactly(adapter: Adapter) -> bool:
    differs = Tensor.flag()
    bindings, options = {"differs": atomic(differs)}, {"workgroup": _WORKGROUP}
    probe = Dispatch("probe/halves.wgsl", 2**16 // _WORKGROUP, bindings, dtype=FLOAT32, options=options)
    return not adapter.executor().run(Plan([probe], [differs]).job(trusted=True))[0].array
