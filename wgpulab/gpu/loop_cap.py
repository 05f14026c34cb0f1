"""Mesa 22 silently ends an invocation's loops after 65,535 turns in all. This makes a shader report that.

The entry point is wrapped in one that then tries a loop of its own, which fails once the turns are spent.
"""

import re
from dataclasses import replace

from ..errors import ProgramError, UnsupportedError
from ..program import Tensor
from ..program.job import Job, Output, Pass, Slot
from ..program.reflection import Module, blank
from ..program.render import expand
from .device import Device
from .execution import run_job


def run_watched(device: Device, job: Job) -> list[Output]:
    if "llvmpipe" not in device.adapter.device:
        return run_job(device, job)
    cut_short = Tensor.flag()
    try:
        watched = replace(
            job, passes=[_watch(each, cut_short) for each in job.passes], outputs=[*job.outputs, cut_short]
        )
        *outputs, flag = run_job(device, watched)
    except ProgramError:
        return run_job(device, job)  # for the error in the user's own text
    if flag.array:
        raise UnsupportedError(
            f"A loop never ended, or needed too many turns: {device.adapter} stops all of a thread's loops "
            "after 65,535 turns in total, so the result would be garbage. Give each thread less work."
        )
    return outputs


def _watch(one_pass: Pass, flag: Tensor) -> Pass:
    module = Module(one_pass.source)
    if not re.search(r"\b(for|while|loop)\b", module.code):
        return one_pass
    entry = module.entry_point
    without_attributes = re.sub(
        r"@\w+\s*(\((?:[^()]|\([^()]*\))*\))?", lambda m: blank(m[0]), module.code[entry.start : entry.end]
    )
    slot = Slot(0, max((slot.binding for slot in one_pass.slots), default=0) + 1, "storage", flag)
    wrapper = expand(
        "probe/loop_watch.wgsl", entry=entry, arguments=re.findall(r"(\w+)\s*:", entry.parameters), slot=slot
    )
    source = module.code[: entry.start] + without_attributes + module.code[entry.end :] + "\n" + wrapper
    return replace(one_pass, source=source, slots=(*one_pass.slots, slot), entry_point="wgpulab_watched")
