"""A case as one page, which shows what happened and reruns its job in a browser's WebGPU."""

from pathlib import Path

from ... import wgsl
from ...check.results import wording
from ...check.results.report import Report
from ...core.errors import UnsupportedError
from ...numerics import bounds, values
from ...numerics.verdicts import poison_for
from ...program.job import in_base64
from ...runtime.web.hosts import FOLDER
from ...wgsl.rewrites import for_browsers
from .common import render, require_small, what_ran

_MOST_VALUES_SHOWN = 256
_ONLY_ELEMENTS = "This page only holds each element to its bound. Hazards and the output's overall error need wgpulab."


def browser_page(report: Report) -> str:
    case, launch = what_ran(report)
    require_small(report, "A page")
    poison = [poison_for(each.value) for each in case.cpu_answer]
    job = launch.of_job().poisoned(poison).job
    if any(wgsl.outline(each.source).whole.names & {"f64", "i64", "u64"} for each in job.passes):
        raise UnsupportedError("This shader uses 64-bit types, which browsers' WebGPU does not have.")
    if any(tensor.dtype.numpy != fill.dtype for tensor, fill in zip(job.outputs, poison, strict=True)):
        raise UnsupportedError("A page cannot judge an output that is wider than the op's. Save it as .md or .py.")
    if any(each.dtype.is_small and each.dtype.is_float for each in job.outputs):
        raise UnsupportedError("A page cannot judge floats of 8 bits or fewer. Save it as .md or .py.")
    data = job.to_json(launch.adapter.capabilities.largest_binding)
    data["caveats"] = [] if report.ok else [_ONLY_ELEMENTS]
    # The page's text areas hold the shaders, where they can be read without scripts.
    shaders = [
        (one_pass.name, for_browsers(wgsl.read(each.pop("source"))))
        for one_pass, each in zip(job.passes, data["passes"], strict=True)
    ]
    sides = zip(data["outputs"], job.outputs, case.saved_bounds(), report.comparisons, poison, strict=True)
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
    return render(
        "page.html",
        report,
        data=data,
        shaders=shaders,
        inputs=[(x, values.to_texts(x.reshape(-1)[:_MOST_VALUES_SHOWN])) for x in case.inputs],
        causes=wording.causes(report.causes),
        script=(Path(__file__).with_name("templates") / "page.js").read_text(encoding="utf-8"),
        runner=in_base64((FOLDER / "runner.js").read_bytes()),
    )
