"""A case as one page that reruns its job in a browser's WebGPU."""

from ... import wgsl
from ...check.results.report import Report
from ...core.errors import UnsupportedError
from ...numerics import bounds
from ...numerics.verdicts import poison_for
from ...program.job import in_base64
from ...wgsl.rewrites import for_browsers
from .common import render, require_small, what_ran


def browser_page(report: Report) -> str:
    case, launch = what_ran(report)
    require_small(report, "A page")
    poison = [poison_for(each.value) for each in case.cpu_answer]
    job = launch.of_job().poisoned(poison).job
    if any(wgsl.outline(each.source).whole.names & {"f64", "i64", "u64"} for each in job.passes):
        raise UnsupportedError("This shader uses 64-bit types, which browsers' WebGPU does not have.")
    if any(each.immediates for each in job.passes):
        raise UnsupportedError("This shader uses var<immediate>, which a page cannot set. Save it as .md or .py.")
    data = job.to_json(launch.adapter.capabilities.largest_binding)
    for each in data["passes"]:
        each["source"] = for_browsers(wgsl.read(each["source"]))
    sides = zip(data["outputs"], job.outputs, case.cpu_answer, report.comparisons, poison, strict=True)
    for output, tensor, expected, comparison, fill in sides:
        output |= {
            "kind": tensor.dtype.kind,
            "bits": tensor.dtype.bits,
            "fraction": tensor.dtype.fraction_bits,
            "want": in_base64(expected.value),
            "recorded": in_base64(comparison.got),
            "poison": in_base64(fill),
            "range": list(map(in_base64, bounds.accepted_range(expected))),
        }
    return render("page.html", report, data=data)
