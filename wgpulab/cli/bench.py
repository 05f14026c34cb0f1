"""`wgpulab bench` and `wgpulab profile`."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from ..check.checking import check_case
from ..core.errors import AdapterError, InputError
from ..runtime import adapters
from ..runtime.executor import Adapter
from ..speed.bench import bench
from ..speed.peers import PEERS
from ..speed.profile import profile
from ..speed.suite import NAMES, Suite
from ..speed.suite_tables import Tables
from ..speed.workloads import SIZES
from .common import MISMATCH, OK, PASS_THROUGH, case_of, reports, say, takes_case


@click.command("bench", context_settings=PASS_THROUGH)
@click.argument("words", nargs=-1, metavar="OP [NAME=VALUE]...")
@takes_case
@click.option(
    "--suite", "is_suite", is_flag=True, help="Time the project's workloads and models: all, or those that are named."
)
@click.option("--size", default="full", help=f"The suite's shapes: {', '.join(SIZES)}.")
@click.option("--peers", is_flag=True, help="Time the suite in PyTorch and ONNX Runtime too, where installed.")
@click.option("--flop", type=float, help="The operations to base the rate on, in the place of wgpulab's own count.")
@reports
def bench_command(
    words: Sequence[str],
    files: Sequence[Path],
    is_suite: bool,
    size: str,
    peers: bool,
    flop: float | None,
    adapter: str | None,
    as_json: bool,
    **keywords: Any,
) -> int:
    """Check one op, and time it on the GPU. It takes what `check` takes."""
    if is_suite:
        variant = keywords.pop("variant")
        if files or flop is not None or any(keywords.values()):
            raise InputError("--suite has its own inputs. It takes --size, --variant, --adapter and workloads' names.")
        return _suite(words or NAMES, size, variant, adapter, peers, as_json)
    if not words or peers or size != "full":
        raise InputError("Name an op to time, or pass --suite. --peers and --size go with --suite.")
    case = case_of(words, files, keywords)
    report, timing = check_case(case, adapter), bench(case, adapter=adapter, flop=flop)
    if as_json:
        say(json.dumps(timing.to_json() | {"verdict": report.verdict, "ok": report.ok}, indent=2))
    else:
        say(f"{timing!r}\n{report.verdict}: {report.summary}")
    return OK if report.ok else MISMATCH


@click.command("profile", context_settings=PASS_THROUGH)
@click.argument("words", nargs=-1, required=True, metavar="FILE.py:KERNEL|OP [NAME=VALUE]...")
@takes_case
@reports
def profile_command(
    words: Sequence[str], files: Sequence[Path], adapter: str | None, as_json: bool, **keywords: Any
) -> int:
    """Count what each line of a kernel costs, and say what to try. Its result is not checked."""
    result = profile(case_of(words, files, keywords), adapter=adapter)
    say(json.dumps(result.to_json(), indent=2) if as_json else repr(result))
    return OK


def _suite(
    names: Sequence[str], size: str, variant: str | None, adapter: str | None, with_peers: bool, as_json: bool
) -> int:
    peers = [peer for peer in PEERS if with_peers and peer.is_installed]
    suite = Suite(names, size, variant, adapters.choose(adapter), peers)
    if missing := [peer.name for peer in PEERS if with_peers and peer not in peers]:
        say(f"Not installed, so not timed: {', '.join(missing)}.", err=True)
    if suite.suited_to_tensor_cores and not (adapter or variant or suite.adapter.capabilities.matrix_side):
        suite = replace(suite, tensor_cores=_with_tensor_cores())
    tables = Tables(suite, tqdm(suite, unit="workload", leave=False, disable=None))
    say(json.dumps(tables.to_json(), indent=2) if as_json else tables.to_markdown())
    return OK if tables.ok else MISMATCH


def _with_tensor_cores() -> Adapter | None:
    try:
        dawn = adapters.choose("dawn")
    except AdapterError as error:
        why = str(error)
    else:
        if dawn.capabilities.matrix_side:
            return dawn
        why = f"{dawn} has none."
    say(f"Tensor cores are not timed. {why}", err=True)
    return None
