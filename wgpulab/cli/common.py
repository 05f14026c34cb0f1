"""What the commands share: options, reading a case from words, printing, and exit codes."""

import functools
import json
import re
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from .. import engines
from ..check import case_line
from ..check.arguments import make_case
from ..check.case import Case
from ..check.results.report import JSON_VERSION
from ..check.user.kernel import Kernel
from ..core import dtypes
from ..core.errors import Error, InputError
from ..formats.tensor_files import read_arrays
from ..ops.spec.schemas import parse_opset
from . import kernel_files

OK, MISMATCH, BAD_INPUT = 0, 1, 2

PASS_THROUGH = {"ignore_unknown_options": True}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def say(text: object, err: bool = False) -> None:
    """Print text, some of it from users' files, without letting it drive the terminal."""
    shown = _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], str(text))
    encoding = sys.stdout.encoding or "utf-8"  # On Windows, a pipe's has few characters.
    click.echo(shown.encode(encoding, "backslashreplace").decode(encoding), err=err)


def reports(command: Callable[..., int]) -> Callable[..., None]:
    """Add the options that every command which runs an op has."""

    @click.option("--adapter", help="An adapter's name, or part of it. Default: WGPULAB_ADAPTER, else the best.")
    @click.option("--variant", help="Force this kernel variant, such as naive, or a Kernel as file.py:name.")
    @click.option("--opset", help="ONNX opset. Default: the newest.")
    @exits
    @functools.wraps(command)
    def wrapper(opset: Any, variant: Any, **arguments: Any) -> int:
        return command(opset=opset and parse_opset(opset), variant=kernel_files.resolved(variant), **arguments)

    return wrapper


def exits(command: Callable[..., int]) -> Callable[..., None]:
    """Add --json, and turn the command's result or error into an exit code."""

    @click.option("--json", "as_json", is_flag=True, help="Print JSON.")
    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        try:
            code = command(**arguments)
        except Error as error:
            if arguments["as_json"]:
                say(json.dumps({"format_version": JSON_VERSION, "ok": False, "error": str(error)}))
            say(f"Error: {error}", err=True)
            code = BAD_INPUT
        sys.exit(code)

    return wrapper


def takes_engines(command: Callable[..., None]) -> Callable[..., None]:
    command = click.option("--reference", help="Judge against this engine's result, not ours.")(command)
    return click.option("--engine", help=f"Run on this in place of our kernels: {', '.join(engines.NAMED)}.")(command)


def takes_tolerances(command: Callable[..., None]) -> Callable[..., None]:
    for decorate in (
        click.option("--precision", help="The dtype to which the kernel narrows its operands on purpose."),
        click.option("--bound", help="library holds any kernel to the tight bounds of our own; ordinary is the other."),
        click.option("--ulps", help="Accept this many units in the last place, in place of the bound."),
        click.option("--rtol", help="Accept this relative error, in place of the bound."),
        click.option("--atol", help="Accept this absolute error, in place of the bound."),
    ):
        command = decorate(command)
    return command


def takes_case(command: Callable[..., None]) -> Callable[..., None]:
    for decorate in (
        takes_tolerances,
        takes_engines,
        click.option("--input", "files", multiple=True, type=Path, help="A .npy, .npz, .pb or text file; repeat it."),
        click.option("--seed", help="The pattern's seed. Default: 0."),
        click.option("--pattern", help="Such as nan, subnormal or ties. Default: random."),
        click.option("--dtype", help="Default: float32."),
        click.option("--shape", help="Such as 4x1025, or '2x3;3x4' for two inputs."),
    ):
        command = decorate(command)
    return command


def line_of(words: Sequence[str]) -> str:
    if list(words) == ["-"]:
        words = [sys.stdin.read()]
    # A case line may come as one argument or several, and an attribute as axis=1 or as --axis 1.
    pending = case_line.rejoin([*case_line.split(words[0]), *words[1:]])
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


def line_and_kernel(words: Sequence[str], variant: Any) -> tuple[str, Any]:
    """The case line and the variant, where the first word may be a Kernel's `file.py:name` in the place of an op."""
    if not isinstance(kernel := kernel_files.resolved(words[0]), Kernel):
        return line_of(words), variant
    if kernel.op is None:
        raise InputError(f"{words[0]} does not say what it computes. Give it .as_op(...) or .against(...).", "op")
    if variant is not None:
        raise InputError(f"{words[0]} is the variant that runs, so it cannot go with --variant.", "variant")
    return line_of([kernel.op.key, *words[1:]]), kernel


def case_of(words: Sequence[str], files: Sequence[Path], keywords: dict[str, Any]) -> Case:
    line, variant = line_and_kernel(words, keywords["variant"])
    dtype = keywords["dtype"] or case_line.from_line(line)[2].get("dtype") if files else None
    arrays = [x for path in files for x in read_arrays(path, dtype and dtypes.parse(dtype)).values()]
    return make_case(line, arrays, keywords | {"variant": variant})
