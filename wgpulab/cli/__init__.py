"""The `wgpulab` command. It exits 0 if all is ok, 1 on a mismatch, and 2 on bad input."""

import sys
from collections.abc import Sequence

import click

from ..core.errors import Error
from ..ui import tab  # noqa: F401 (This explains why adapter="browser" needs a notebook.)
from . import launcher
from .bench import bench_command, profile_command
from .captures import capture_command
from .checks import check_command, model_command, probe_command, sweep_command, test_command
from .common import BAD_INPUT, PASS_THROUGH, say
from .tuning import tune_command

_CHECKING = [check_command, capture_command, test_command, sweep_command, probe_command, model_command]


@click.group(commands=[*_CHECKING, bench_command, profile_command, tune_command])
@click.version_option(package_name="wgpulab")
def main() -> None:
    """Run ONNX operators as WebGPU kernels, and diff them against the CPU."""


@main.command(context_settings=PASS_THROUGH)
@click.argument("jupyter_arguments", nargs=-1)
def lab(jupyter_arguments: Sequence[str]) -> None:
    """Open JupyterLab on the first notebook. Other arguments go to JupyterLab."""
    try:
        launcher.launch(jupyter_arguments)
    except Error as error:
        say(f"Error: {error}", err=True)
        sys.exit(BAD_INPUT)
