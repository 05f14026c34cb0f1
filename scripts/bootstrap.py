"""Prepares .venv from pinned versions, and the drivers. Uses only the standard library."""

import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / "bin" / "python")
UI = ROOT / "wgpulab" / "ui"
MESA = "mesa-vulkan-drivers"


def prepare_venv(purpose: str) -> None:
    pins, stamp = ROOT / "requirements" / f"{purpose}.txt", VENV / f"wgpulab-{purpose}.stamp"
    # Installing bundles the front end, so a change to that installs again.
    frontend = sorted(path for path in (UI / "frontend").rglob("*") if path.is_file())
    sources = [pins, ROOT / "pyproject.toml", *(path for path in frontend if "node_modules" not in path.parts)]
    if purpose == "lab":  # it also builds the manual, from the pages and the docstrings
        pages = (path for path in (ROOT / "docs").rglob("*") if path.is_file())
        sources += sorted([*ROOT.glob("*.md"), ROOT / "mkdocs.yml", *pages, *(ROOT / "wgpulab").rglob("*.py")])
    state = hashlib.sha256(b"".join(map(Path.read_bytes, sources)) + bytes(ROOT)).hexdigest()
    if Path(PYTHON).exists() and (UI / "built").exists() and stamp.exists() and stamp.read_text() == state:
        return
    print(f"Installing the pinned packages into {VENV}; this takes a minute or two.", flush=True)
    if not (Path(PYTHON).exists() and (VENV / "bin" / "pip").exists()):
        if importlib.util.find_spec("ensurepip") is None:
            install_system_packages(["python3-venv"], "This Python cannot make virtual environments.")
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
    subprocess.run([*pip, "--requirement", pins], check=True)
    subprocess.run([*pip, "--no-build-isolation", "--editable", ROOT], check=True)
    stamp.write_text(state)


def install_system_packages(packages: Sequence[str], reason: str) -> None:
    """At once as root, else after asking, else print the command and stop."""
    if not shutil.which("apt-get"):
        sys.exit(f"{reason} Install your system's equivalent of Debian's {' and '.join(packages)}, and try again.")
    is_root = os.geteuid() == 0
    apt = ["apt-get"] if is_root else ["sudo", "apt-get"]
    commands = [[*apt, "update"], [*apt, "install", "--yes", "--no-install-recommends", *packages]]
    text = " && ".join(map(shlex.join, commands))
    if not is_root and not agrees(f"{reason} Run `{text}` now?"):
        sys.exit(f"{reason} Run this, and try again:\n\n  {text}\n")
    print(f"{reason} Running: {text}", flush=True)
    for command in commands:
        subprocess.run(command, check=True, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"})


def agrees(question: str) -> bool:
    try:
        return sys.stdin.isatty() and input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def adapter_names() -> str:
    listing = "import wgpulab; print(*(adapter.name for adapter in wgpulab.adapters()))"
    return subprocess.run([PYTHON, "-c", listing], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def prepare_for_lab() -> None:
    if sys.platform == "linux" and not adapter_names():
        install_system_packages([MESA], "There is no WebGPU adapter, so the lab needs a software driver.")


def prepare_for_tests() -> None:
    has_chromium = bool(shutil.which("chromium"))
    # Debian's Chromium also brings SwiftShader. Elsewhere Playwright's build serves for both.
    is_debian = sys.platform == "linux" and "ID=debian" in Path("/etc/os-release").read_text().splitlines()
    needed = [each for each in ("chromium", "firefox-esr") if is_debian and not shutil.which(each)]
    if sys.platform == "linux" and not any(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")):
        needed.append(MESA)
    if needed:
        install_system_packages(needed, "The tests need two software drivers and two browsers.")
    if not is_debian and not has_chromium:
        subprocess.run([PYTHON, "-m", "playwright", "install", "chromium"], check=True)


def main(purpose: str) -> None:
    try:
        prepare_venv(purpose)
        {"lab": prepare_for_lab, "test": prepare_for_tests}[purpose]()
    except subprocess.CalledProcessError as error:
        sys.exit(f"Set-up stopped, because this failed: {shlex.join(map(str, error.cmd))}")


if __name__ == "__main__":
    main(sys.argv[1])
