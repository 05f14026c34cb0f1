"""The `wgpulab` command. It exits 0 if all is ok, 1 on a mismatch, and 2 on bad input."""

import functools
import json
import re
import shlex
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from . import launcher
from .errors import Error, InputError
from .formats import discovery, saving, sweep_files
from .formats.files import read_npy
from .formats.suite import Options, Outcome
from .gpu import adapters
from .operators.schemas import parse_opset
from .workbench import case_text, engines
from .workbench.bench import bench
from .workbench.case import Case, make_case
from .workbench.check import check_case
from .workbench.probe import probe
from .workbench.report import JSON_VERSION
from .workbench.sweep import sweep

OK, MISMATCH, BAD_INPUT = 0, 1, 2

_PASS_THROUGH = {"ignore_unknown_options": True}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def _say(text: object, err: bool = False) -> None:
    """Print text, some of it from users' files, without letting it drive the terminal."""
    click.echo(_CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(text)), err=err)


def _reports(command: Callable[..., int]) -> Callable[..., None]:
    """Add the options that every reporting command has, and turn its result or error into an exit code."""

    @click.option("--adapter", help="An adapter's name, or part of it. Default: WGPULAB_ADAPTER, else the best.")
    @click.option("--variant", help="Force this kernel variant, such as naive.")
    @click.option("--opset", help="ONNX opset. Default: the newest.")
    @click.option("--json", "as_json", is_flag=True, help="Print JSON.")
    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        try:
            arguments["opset"] = arguments["opset"] and parse_opset(arguments["opset"])
            code = command(**arguments)
        except Error as error:
            if arguments["as_json"]:
                _say(json.dumps({"format_version": JSON_VERSION, "ok": False, "error": str(error)}))
            _say(f"Error: {error}", err=True)
            code = BAD_INPUT
        sys.exit(code)

    return wrapper


def _takes_engines(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--reference", help="Judge against this engine's result, not ours.")(command)
    return click.option("--engine", help=f"Run on this in place of our kernels: {', '.join(engines.NAMED)}.")(command)


def _takes_case(command: Callable[..., None]) -> Callable[..., None]:
    for decorate in (
        _takes_engines,
        click.option("--input", "files", multiple=True, type=Path, help="A .npy file; repeat it for each input."),
        click.option("--seed", help="The pattern's seed. Default: 0."),
        click.option("--pattern", help="Such as nan, subnormal or ties. Default: random."),
        click.option("--dtype", help="Default: float32."),
        click.option("--shape", help="Such as 4x1025, or '2x3;3x4' for two inputs."),
        click.argument("words", nargs=-1, required=True, metavar="OP [NAME=VALUE]..."),
    ):
        command = decorate(command)
    return command


def _line(words: Sequence[str]) -> str:
    if list(words) == ["-"]:
        words = [sys.stdin.read()]
    # A case line may come as one argument or several, and an attribute as axis=1 or as --axis 1.
    pending = [*case_text.split(words[0]), *words[1:]]
    tokens = []
    while pending:
        word = pending.pop(0)
        if word.startswith("--") and "=" not in word:
            if not pending:
                raise InputError(f"{word} needs a value.")
            word = f"{word}={pending.pop(0)}"
        name, equals, value = word.removeprefix("--").partition("=")
        tokens.append(shlex.quote(name.replace("-", "_") + equals + value.strip("'") if equals else word))
    return " ".join(tokens)


def _case(words: Sequence[str], files: Sequence[Path], keywords: dict[str, Any]) -> Case:
    return make_case(_line(words), [read_npy(path, keywords["dtype"]) for path in files], keywords)


@click.group()
@click.version_option(package_name="wgpulab")
def main() -> None:
    """Run ONNX operators as WebGPU kernels, and diff them against the CPU."""


@main.command(context_settings=_PASS_THROUGH)
@click.argument("jupyter_arguments", nargs=-1)
def lab(jupyter_arguments: Sequence[str]) -> None:
    """Open JupyterLab on the first notebook. Other arguments go to JupyterLab."""
    try:
        launcher.launch(jupyter_arguments)
    except Error as error:
        _say(f"Error: {error}", err=True)
        sys.exit(BAD_INPUT)


@main.command("check", context_settings=_PASS_THROUGH)
@_takes_case
@_reports
def check_command(
    words: Sequence[str], files: Sequence[Path], adapter: str | None, as_json: bool, **keywords: Any
) -> int:
    """Check one op against the CPU.

    \b
    wgpulab check Hardmax shape=4x1025 pattern=subnormal axis=-1
    wgpulab check Softmax --input x.npy --variant naive

    OP may be a whole case line, as a Report prints it, or - to read one from standard input.
    """
    report = check_case(_case(words, files, keywords), adapter)
    _say(json.dumps(report.to_json(), indent=2) if as_json else repr(report))
    return OK if report.ok else MISMATCH


@main.command("bench", context_settings=_PASS_THROUGH)
@_takes_case
@_reports
def bench_command(
    words: Sequence[str], files: Sequence[Path], adapter: str | None, as_json: bool, **keywords: Any
) -> int:
    """Check one op, and time it on the GPU. It takes what `check` takes."""
    case = _case(words, files, keywords)
    report, timing = check_case(case, adapter), bench(case, adapter=adapter)
    if as_json:
        _say(json.dumps(timing.to_json() | {"verdict": report.verdict, "ok": report.ok}, indent=2))
    else:
        _say(f"{timing!r}\n{report.verdict}: {report.summary}")
    return OK if report.ok else MISMATCH


@main.command("test")
@click.argument("paths", nargs=-1, required=True, type=Path)
@click.option("--op", help="The op, for a fixture file that does not name it.")
@_reports
def test_command(paths: Sequence[Path], adapter: str | None, as_json: bool, **options: Any) -> int:
    """Run fixture files, ONNX test-data folders, or the folders that hold them."""
    chosen = adapters.choose(adapter)
    tests = discovery.collect(paths, Options(chosen, **options))
    outcomes = [test.run() for test in tqdm(tests, unit="case", leave=False, disable=None)]
    passed, not_run = sum(each.ok for each in outcomes), sum(not each.ran for each in outcomes)
    totals = {"total": len(outcomes), "passed": passed, "failed": len(outcomes) - passed - not_run, "not_run": not_run}
    if as_json:
        cases = [asdict(each) for each in outcomes]
        verdicts = Counter(each.verdict for each in outcomes)
        result = {"format_version": JSON_VERSION, "cases": cases, **totals, "verdicts": verdicts}
        _say(json.dumps(result | {"ok": passed == len(outcomes), "adapter": chosen.to_json()}, indent=2))
    else:
        for outcome in outcomes:
            _say(_outcome_text(outcome))
        _say(f"\n{passed} of {len(outcomes)} ok, {totals['failed']} mismatched, {not_run} not run, on {chosen}")
    return BAD_INPUT if not_run else MISMATCH if totals["failed"] else OK


@main.command("sweep", context_settings=_PASS_THROUGH)
@click.argument("words", nargs=-1, required=True, metavar="OP [NAME=VALUE]...")
@click.option("--shapes", help="With spaces between them, such as '4x1023 4x1025'. Default: the cliffs.")
@click.option("--patterns", help="With commas between them. Default: all.")
@click.option("--dtypes", help="Default: all that the op takes.")
@click.option("--variants", help="Or all. Default: the library's choice.")
@click.option("--adapters", help="Or all.")
@click.option("--save", "save_to", type=Path, help="Write the results to a new .json or .csv file.")
@click.option("--compare", "before", type=Path, help="Also list what changed since this saved sweep.")
@_takes_engines
@_reports
def sweep_command(
    words: Sequence[str], save_to: Path | None, before: Path | None, as_json: bool, **options: Any
) -> int:
    """Check an op on every combination of patterns, shapes, dtypes, variants and adapters."""
    for name in ("shapes", "patterns", "dtypes", "variants", "adapters"):
        if options[name] not in (None, "all"):
            options[name] = options[name].split() if name == "shapes" else options[name].replace(",", " ").split()
    earlier = saving.load(before) if before else None
    if isinstance(earlier, Case) or (save_to and (save_to.exists() or save_to.suffix not in (".json", ".csv"))):
        raise InputError("--compare takes a saved sweep, and --save a .json or .csv file that does not exist yet.")
    op, _, stated = case_text.from_line(_line(words))
    given = stated | {name: value for name, value in options.items() if value is not None}
    result = sweep(op, progress=sys.stderr.isatty(), **given)
    changes = None if earlier is None else earlier.compare(result)
    if as_json:
        compared = {} if changes is None else {"changes": [asdict(each) for each in changes]}
        _say(json.dumps(sweep_files.as_document(result) | compared, indent=2))
    else:
        _say(repr(result) + ("" if changes is None else f"\n\nSince {before}:\n{changes!r}"))
    if save_to:
        saving.save(result, save_to)
    return OK if result.ok else MISMATCH


@main.command("probe")
@_reports
def probe_command(adapter: str | None, as_json: bool, **unused: Any) -> int:
    """Measure what an adapter does with subnormals, NaN, built-ins and more. --adapter all compares them."""
    if any(unused.values()):
        raise InputError("probe runs no op, so it takes neither --variant nor --opset.")
    found = probe(adapter)
    _say(json.dumps(found.to_json(), indent=2) if as_json else repr(found))
    return OK


def _outcome_text(outcome: Outcome) -> str:
    details = [*([] if outcome.ok else [outcome.summary]), *map(str, outcome.mismatches), *outcome.notes]
    return "\n".join([f"{outcome.verdict:<12}{outcome.name}", *(" " * 14 + line for line in details)])
