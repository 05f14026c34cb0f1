"""The commands that check: one op, test files, a sweep, a model, or an adapter."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from ..capture import file_format
from ..check import case_line
from ..check.checking import check_case
from ..check.judging.criterion import KEYWORDS, Criterion
from ..check.results.report import JSON_VERSION
from ..check.user.kernel import Kernel
from ..core import progress
from ..core.errors import InputError
from ..debug.probe import probe
from ..debug.sweep import sweep
from ..debug.sweep_results import Sweep
from ..formats import saving, sweep_files
from ..formats.model_files import check_model
from ..formats.test_files import discovery
from ..formats.test_files.suite import Options, Outcome
from ..runtime import adapters
from . import kernel_files
from .captures import check_capture, waivers_in
from .common import (
    BAD_INPUT,
    MISMATCH,
    OK,
    PASS_THROUGH,
    case_of,
    line_and_kernel,
    line_of,
    reports,
    say,
    takes_case,
    takes_engines,
    takes_tolerances,
)


@click.command("check", context_settings=PASS_THROUGH)
@click.argument("words", nargs=-1, required=True, metavar="OP [NAME=VALUE]...")
@click.option(
    "--allow", multiple=True, metavar="KIND:TEXT", help="In a capture, waive a hazard on lines with this text."
)
@takes_case
@reports
def check_command(
    words: Sequence[str],
    files: Sequence[Path],
    allow: Sequence[str],
    adapter: str | None,
    as_json: bool,
    **keywords: Any,
) -> int:
    """Check one op against the CPU, or every dispatch of a capture.

    \b
    wgpulab check Hardmax shape=4x1025 pattern=subnormal axis=-1
    wgpulab check Softmax --input x.npy --variant naive
    wgpulab check kernels.py:softmax shape=4x1025 --adapter dawn
    wgpulab check run.wgpucap

    OP may be a whole case line, as a Report prints it, or - to read one from standard input.
    It may also be a wl.Kernel in a Python file, as file.py:name.
    """
    if words[0].lower().endswith(file_format.SUFFIX):
        given = case_line.from_line(line_of(["capture", *words[1:]]))[2] | keywords | {"input": files or None}
        options = {name: value for name, value in given.items() if value is not None}
        return check_capture(saving.load(words[0]), adapter, as_json, options | {"allow": waivers_in(allow)})
    if allow:
        raise InputError("--allow is for a capture. Give a Kernel allow=, or a comment in its shader.", "allow")
    case = case_of(words, files, keywords)
    with progress.shown(f"Checking {case.op}"):
        report = check_case(case, adapter)
        text = json.dumps(report.to_json(), indent=2) if as_json else repr(report)
    say(text)
    return OK if report.ok else MISMATCH


@click.command("test")
@click.argument("paths", nargs=-1, required=True, type=Path)
@click.option("--op", help="The op, for a fixture file that does not name it.")
@takes_tolerances
@reports
def test_command(paths: Sequence[Path], adapter: str | None, as_json: bool, **options: Any) -> int:
    """Run fixture files, ONNX test-data folders, or the folders that hold them."""
    chosen = adapters.choose(adapter)
    criterion = Criterion.parse({name: options.pop(name, None) for name in KEYWORDS})
    tests = discovery.collect(paths, Options(chosen, criterion=criterion, **options))
    outcomes = [test.run() for test in tqdm(tests, unit="case", leave=False, disable=None)]
    passed, not_run = sum(each.ok for each in outcomes), sum(not each.ran for each in outcomes)
    totals = {"total": len(outcomes), "passed": passed, "failed": len(outcomes) - passed - not_run, "not_run": not_run}
    if as_json:
        cases = [asdict(each) for each in outcomes]
        verdicts = Counter(each.verdict for each in outcomes)
        result = {"format_version": JSON_VERSION, "cases": cases, **totals, "verdicts": verdicts}
        say(json.dumps(result | {"ok": passed == len(outcomes), "adapter": chosen.to_json()}, indent=2))
    else:
        for outcome in outcomes:
            say(_outcome_text(outcome))
        say(f"\n{passed} of {len(outcomes)} ok, {totals['failed']} mismatched, {not_run} not run, on {chosen}")
    return BAD_INPUT if not_run else MISMATCH if totals["failed"] else OK


@click.command("sweep", context_settings=PASS_THROUGH)
@click.argument("words", nargs=-1, required=True, metavar="OP [NAME=VALUE]...")
@click.option("--shapes", help="With spaces between them, such as '4x1023 4x1025'. Default: the cliffs.")
@click.option("--patterns", help="With commas between them. Default: all.")
@click.option("--dtypes", help="Default: all that the op takes.")
@click.option("--variants", help="Or all. Default: the library's choice.")
@click.option("--adapters", help="Or all.")
@click.option("--save", "save_to", type=Path, help="Write the results to a new .json or .csv file.")
@click.option("--compare", "before", type=Path, help="Also list what changed since this saved sweep.")
@takes_engines
@takes_tolerances
@reports
def sweep_command(
    words: Sequence[str], save_to: Path | None, before: Path | None, as_json: bool, **options: Any
) -> int:
    """Check an op, or file.py:name, on every combination of patterns, shapes, dtypes, variants and adapters."""
    for name in ("shapes", "patterns", "dtypes", "variants", "adapters"):
        if options[name] not in (None, "all"):
            options[name] = (
                case_line.rejoin(options[name].split()) if name == "shapes" else options[name].replace(",", " ").split()
            )
    earlier = saving.load(before) if before else None
    if not isinstance(earlier, Sweep | None) or (
        save_to and (save_to.exists() or save_to.suffix not in (".json", ".csv"))
    ):
        raise InputError("--compare takes a saved sweep, and --save a .json or .csv file that does not exist yet.")
    if isinstance(options["variants"], list):
        options["variants"] = list(map(kernel_files.resolved, options["variants"]))
    line, options["variant"] = line_and_kernel(words, options["variant"])
    op, _, in_line = case_line.from_line(line)
    given = in_line | {name: value for name, value in options.items() if value is not None}
    kernel = given.get("variant")
    first = kernel if isinstance(kernel, Kernel) and kernel.op and kernel.op.key == op else op
    result = sweep(first, **given | {"progress": sys.stderr.isatty()})
    changes = None if earlier is None else earlier.compare(result)
    if as_json:
        compared = {} if changes is None else {"changes": [asdict(each) for each in changes]}
        say(json.dumps(sweep_files.as_document(result) | compared, indent=2))
    else:
        say(repr(result) + ("" if changes is None else f"\n\nSince {before}:\n{changes!r}"))
    if save_to:
        saving.save(result, save_to)
    return OK if result.ok else MISMATCH


@click.command("model")
@click.argument("model", type=Path)
@click.argument("feeds", nargs=-1, type=Path)
@click.option("--feeds", "more_feeds", multiple=True, type=Path, help="The same as a FEEDS argument.")
@click.option("--float16", is_flag=True, help="Run a float32 model in float16, to see where it overflows.")
@click.option("--optimized", is_flag=True, help="Also run ONNX Runtime with its graph optimisations on.")
@click.option("--size", "sizes", multiple=True, metavar="AXIS=LENGTH", help="For generated inputs; repeat it.")
@click.option("--seed", default="0", help="For generated inputs.")
@takes_engines
@takes_tolerances
@reports
def model_command(
    model: Path, feeds: Sequence[Path], more_feeds: Sequence[Path], sizes: Sequence[str], as_json: bool, **options: Any
) -> int:
    """Check every node of a model, and name the first that is wrong.

    FEEDS are .npz, .npy or .pb files, or a folder of input_N.pb. Without any, inputs are generated.
    """
    if bare := [each for each in sizes if "=" not in each]:
        raise InputError(f"--size takes AXIS=LENGTH, such as batch=4, not {bare[0]!r}.", "sizes")
    lengths = {axis: length for axis, _, length in (each.rpartition("=") for each in sizes)}
    report = check_model(
        model, [*feeds, *more_feeds] or None, sizes=lengths or None, progress=sys.stderr.isatty(), **options
    )
    say(json.dumps(report.to_json(), indent=2) if as_json else repr(report))
    return OK if report.ok else MISMATCH


@click.command("probe")
@reports
def probe_command(adapter: str | None, as_json: bool, **unused: Any) -> int:
    """Measure what an adapter does with subnormals, NaN, built-ins and more. --adapter all compares them."""
    if any(unused.values()):
        raise InputError("probe runs no op, so it takes neither --variant nor --opset.")
    found = probe(adapter)
    say(json.dumps(found.to_json(), indent=2) if as_json else repr(found))
    return OK


def _outcome_text(outcome: Outcome) -> str:
    details = [*([] if outcome.ok else [outcome.summary]), *map(str, outcome.mismatches), *outcome.notes]
    return "\n".join([f"{outcome.verdict:<12}{outcome.name}", *(" " * 14 + line for line in details)])
