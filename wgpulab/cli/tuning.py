"""`wgpulab tune`."""

import ast
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from ..core.errors import InputError, brief
from ..speed.tuning import tune
from .common import MISMATCH, OK, PASS_THROUGH, case_of, reports, say, takes_case


@click.command("tune", context_settings=PASS_THROUGH)
@click.argument("words", nargs=-1, required=True, metavar="FILE.py:KERNEL|OP [NAME=VALUE]...")
@takes_case
@click.option("--try", "choices", multiple=True, help="A Kernel's parameter and its values, as TILE=8,16; repeat it.")
@click.option("--where", help="A Python expression that allows a setting, such as 'TILE * TILE <= 256'.")
@click.option("--shapes", multiple=True, help="One of several shapes to tune for together; repeat it.")
@click.option("--seconds", type=float, default=60, help="How long to take. Default: 60.")
@reports
def tune_command(
    words: Sequence[str],
    files: Sequence[Path],
    choices: Sequence[str],
    where: str | None,
    shapes: Sequence[str],
    seconds: float,
    adapter: str | None,
    as_json: bool,
    **keywords: Any,
) -> int:
    """Find the fastest setting that is right, of a Kernel's parameters or of an op's variants."""
    space: dict[str, list[Any]] = {}
    for name, equals, values in (each.partition("=") for each in choices):
        if not equals:
            raise InputError(f"--try takes a name and its values, as TILE=8,16,32, not {brief(name)}.", "space")
        space.setdefault(name.strip(), []).extend(_value(each.strip()) for each in values.split(",") if each.strip())
    case = case_of(words, files, keywords | {"shape": keywords["shape"] or next(iter(shapes), None)})
    limits = {"space": space or None, "where": where and _expression(where), "shapes": shapes or None}
    result = tune(case, adapter=adapter, seconds=seconds, progress=not as_json, **limits)
    say(json.dumps(result.to_json(), indent=2) if as_json else repr(result))
    return MISMATCH if result.best is None else OK


def _value(text: str) -> Any:
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    return text


def _expression(text: str) -> Callable[..., Any]:
    try:
        code = compile(text.strip(), "--where", "eval")
    except SyntaxError as error:
        raise InputError(f"--where is no Python expression: {error.msg}.", "where") from None
    return lambda **setting: eval(code, dict(setting))
