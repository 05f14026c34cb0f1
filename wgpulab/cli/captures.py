"""The command that records an app, and checking the file that it writes."""

import json
import runpy
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from ..capture import file_format
from ..capture.apps import capture
from ..capture.captures import Capture
from ..capture.recording import RECORDER, AppFailedError
from ..core.errors import InputError
from ..formats import saving
from .common import MISMATCH, OK, exits, say


@click.command("capture")
@click.argument("app", required=False)
@click.option("-o", "--output", "--save", type=Path, default="run.wgpucap", show_default=True, help="The new file.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@click.option("--until", help="A JavaScript expression that is true once the page is done.")
@click.option("--label", default="", help="Only the dispatches that have this text in a label.")
@click.option("--dispatches", metavar="FIRST:END", help="Only these, such as 100:200, counting from 0.")
@click.option("--timeout", type=float, default=120, show_default=True, help="Seconds until the app is stopped.")
@click.option("--max-bytes", type=int, default=2**30, help="The most bytes of buffers to keep. Default: 1 GiB.")
@click.option("--offline", is_flag=True, help="Keep the page from reaching any host but 127.0.0.1.")
@click.option("--check", "checks", is_flag=True, help="Check the capture too.")
@click.option("--script", is_flag=True, help="Only print the recorder, as a script to add to a page on any device.")
@exits
def capture_command(
    app: str | None, output: Path, overwrite: bool, checks: bool, script: bool, as_json: bool, **options: Any
) -> int:
    """Record every compute dispatch of an app. The file holds the app's shaders and data.

    \b
    wgpulab capture app/index.html --until window.done
    wgpulab check run.wgpucap

    APP is an HTML file, a URL, a Node script that uses the webgpu package, or a Python script that uses wgpu.
    """
    if script:
        click.echo(RECORDER.read_bytes(), nl=False)
        return OK
    if app is None:
        raise InputError("Say which app to record: an HTML file, a URL, a Node script or a Python script.", "app")
    if output.suffix.lower() != file_format.SUFFIX or not output.parent.is_dir():
        raise InputError(f"--output is a {file_format.SUFFIX} file in a folder that exists, not {output}.", "output")
    if output.exists() and not overwrite:
        raise InputError(f"{output} exists. Choose another name with --output, or pass --overwrite.", "output")
    options["dispatches"] = options["dispatches"] and _span(options["dispatches"])
    try:
        recorded = capture(_python_script(Path(app)) if app.endswith(".py") else app, **options)
    except AppFailedError as error:
        if error.capture:
            say(f"Saved what ran before the error as {saving.save(error.capture, output, overwrite=overwrite)}.", True)
        raise
    saving.save(recorded, output, overwrite=overwrite)
    if checks:
        say(f"Saved as {output}.", err=True)
        return check_capture(recorded, None, as_json, {})
    facts = {"path": str(output), "dispatches": len(recorded), "filtered": recorded.filtered, "errors": recorded.errors}
    say(
        json.dumps({"format_version": file_format.VERSION, **facts}) if as_json else f"{recorded!r}\nSaved as {output}."
    )
    return OK


def _span(text: str) -> range:
    first, colon, end = text.partition(":")
    if not (colon and (first or "0").isdecimal() and (end or "0").isdecimal()):
        raise InputError(f"--dispatches takes FIRST:END, such as 100:200, not {text!r}.", "dispatches")
    return range(int(first or 0), int(end or 2**53))


def _python_script(path: Path) -> Callable[[], None]:
    if not path.is_file():
        raise InputError(f"There is no file {path}.", "app")

    def run() -> None:
        sys.argv[:], sys.path[:0] = [str(path)], [str(path.absolute().parent)]
        try:
            with redirect_stdout(sys.stderr):  # Standard output may be JSON.
                runpy.run_path(str(path), run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                raise RuntimeError(f"{path.name} exited with {stop.code}") from None

    return run


def waivers_in(texts: Sequence[str]) -> dict[str, list[str]]:
    waivers: dict[str, list[str]] = {}
    for kind, _, text in (each.partition(":") for each in texts):
        if not text.strip():
            raise InputError(f"--allow takes KIND:TEXT, such as 'race:done = true', not {kind!r}.", "allow")
        waivers.setdefault(kind, []).append(text)
    return waivers


def check_capture(recorded: Capture, adapter: str | None, as_json: bool, options: Mapping[str, Any]) -> int:
    report = recorded.check(adapter=adapter, progress=sys.stderr.isatty(), **options)
    say(json.dumps(report.to_json(), indent=2) if as_json else repr(report))
    return OK if report.ok else MISMATCH
