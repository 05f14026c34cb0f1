"""A case as one page, which shows what happened and reruns its job in a browser's WebGPU."""

from pathlib import Path

from ... import wgsl
from ...check.explanation import explain, label_of
from ...check.results import wording
from ...check.results.report import INCOMPLETE, Report
from ...core.errors import UnsupportedError
from ...numerics import values
from ...numerics.verdicts import poison_for
from ...program.job import in_base64
from ...runtime.web.hosts import FOLDER
from .common import allowances, render, require_small, what_ran

_MOST_VALUES_SHOWN = 256
_ONLY_VALUES = "This page judges values by the bound that was saved with it. Hazards and causes need wgpulab."


def browser_page(report: Report) -> str:
    case, launch = what_ran(report)
    require_small(report, "A page")
    poison = [poison_for(each.want) for each in report.comparisons]
    job = launch.of_job().poisoned(poison).job
    if any(wgsl.outline(each.source).whole.names & {"f64", "i64", "u64"} for each in job.passes):
        raise UnsupportedError("This shader uses 64-bit types, which browsers' WebGPU does not have.")
    if any(each.dtype.is_small and each.dtype.is_float for each in job.outputs):
        raise UnsupportedError("A page cannot judge floats of 8 bits or fewer. Save it as .md or .py.")
    data = job.to_json(launch.adapter.capabilities.largest_binding)
    data["caveats"] = [] if report.ok and not launch.users_job else [_ONLY_VALUES]
    unexamined = "not wholly examined" if report.verdict == INCOMPLETE else ""
    data["verdict"] = report.verdict
    data["unsettled"] = next((each.kind for each in report.hazards if each.fails), unexamined)
    # The page's text areas hold the shaders, where they can be read without scripts.
    shaders = [(one_pass.name, each.pop("source")) for one_pass, each in zip(job.passes, data["passes"], strict=True)]
    sides = zip(data["outputs"], job.outputs, allowances(report), report.comparisons, poison, strict=True)
    for output, tensor, allowance, comparison, fill in sides:
        output |= {
            "kind": tensor.dtype.kind,
            "bits": tensor.dtype.bits,
            "fraction": tensor.dtype.fraction_bits,
            "want": in_base64(allowance.value),
            "recorded": in_base64(comparison.got),
            "poison": in_base64(fill),
            "range": [in_base64(allowance.low), in_base64(allowance.high)],
            "budget": "" if allowance.budget is None else in_base64(allowance.budget),
        }
    return render(
        "page.html",
        report,
        data=data,
        shaders=shaders,
        inputs=[(x, values.to_texts(x.reshape(-1)[:_MOST_VALUES_SHOWN])) for x in case.inputs],
        causes=wording.causes(report.causes),
        explained=explain(report),
        label_of=label_of,
        script=(Path(__file__).with_name("templates") / "page.js").read_text(encoding="utf-8"),
        runner=in_base64((FOLDER / "runner.js").read_bytes()),
    )
