"""A case as one page that reruns its job in a browser's WebGPU."""

import base64
import re

from ...dtypes import Array
from ...errors import UnsupportedError
from ...gpu.device import open_device
from ...numerics import bounds
from ...numerics.verdicts import poison_for
from ...program.job import GUARD_BYTE
from ...workbench.report import Report
from .common import render, require_small, what_ran


def browser_page(report: Report) -> str:
    case, launch = what_ran(report)
    require_small(report, "A page")
    if case.engine:
        raise UnsupportedError(f"{case.engine} does not show its shaders, so no page can rerun them. Save it as .md.")
    if any(re.search(r"\b[fiu]64\b", each.source) for each in launch.job.passes):
        raise UnsupportedError("This shader uses 64-bit types, which browsers' WebGPU does not have.")
    expected = case.declaration.expect(case.node)
    poison = [poison_for(each.value) for each in expected]
    job = launch.poisoned(poison).job
    buffers = job.buffers
    allocations = [job.allocation(each, open_device(launch.adapter).largest_binding) for each in buffers]
    data = {
        "guard": GUARD_BYTE,
        "buffers": [
            {"size": each.size, "head": _base64(each.head), "padding": each.padding or 0} for each in allocations
        ],
        "passes": [
            {
                "source": for_browsers(each.source),
                "entry": each.entry_point,
                "grid": each.grid,
                "slots": [
                    {"group": slot.group, "binding": slot.binding, "kind": slot.kind, "size": slot.size}
                    | (
                        {"bytes": _base64(slot.resource)}
                        if isinstance(slot.resource, bytes)
                        else {"buffer": buffers.index(slot.resource)}
                    )
                    for slot in each.slots
                ],
            }
            for each in job.passes
        ],
        "order": list(job.order()),
        "outputs": [
            {
                "buffer": buffers.index(tensor.storage),
                "end": job.guard_start(tensor),
                "kind": tensor.dtype.kind,
                "bits": tensor.dtype.bits,
                "fraction": tensor.dtype.fraction_bits,
                "want": _base64(each.value),
                "recorded": _base64(comparison.got),
                "poison": _base64(fill),
                "range": list(map(_base64, bounds.accepted_range(each))),
            }
            for tensor, each, comparison, fill in zip(job.outputs, expected, report.comparisons, poison, strict=True)
        ],
    }
    return render("page.html", report, data=data)


def _base64(data: Array | bytes) -> str:
    return base64.b64encode(data if isinstance(data, bytes) else data.tobytes()).decode()


def for_browsers(source: str) -> str:
    """Browsers require the directive that wgpu rejects."""
    return "enable subgroups; " * bool(re.search(r"\bsubgroup(_\w+\)|[A-Z]\w+\()", source)) + source
