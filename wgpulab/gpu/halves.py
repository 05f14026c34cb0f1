"""Whether a GPU converts float16 exactly. WGSL lets it flush subnormals, round either way and lose infinities."""

from functools import cache

from ..dtypes import FLOAT32
from ..program import Dispatch, Plan, Tensor, atomic
from .device import Device
from .execution import run_job

_WORKGROUP = 256


@cache
def converts_halves_exactly(device: Device) -> bool:
    differs = Tensor.flag()
    bindings, options = {"differs": atomic(differs)}, {"workgroup": _WORKGROUP}
    probe = Dispatch("probe/halves.wgsl", 2**16 // _WORKGROUP, bindings, dtype=FLOAT32, options=options)
    return not run_job(device, Plan([probe], [differs]).job(trusted=True))[0].array
