"""The package as pip installs it, far from the checkout, and the folder that `wgpulab lab` works in."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from urllib.parse import urlsplit

import nbformat.sign
import pytest
from browser import chromium_page, jupyter_lab
from playwright.sync_api import expect

import wgpulab as wl
from wgpulab.cli import launcher
from wgpulab.core import resources
from wgpulab.runtime import adapters

ROOT = Path(__file__).parents[2]


def built_wheel(folder):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the working tree, so that changes not yet committed are tested too."""
    git = ["git", f"--git-dir={folder / 'wgpulab.git'}", f"--work-tree={ROOT}", "-c", "core.hooksPath="]
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "--all"], [*author, "commit", "--message=All of it"]):
        subprocess.run([*git, *command], cwd=ROOT, check=True, capture_output=True)
    return f"git+{(folder / 'wgpulab.git').as_uri()}"


def install(source, folder):
    """Into a new venv, which borrows this one's dependencies so that nothing is downloaded. Gives its scripts."""
    venv.create(folder, symlinks=True)
    paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
    Path(paths["purelib"], "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    # JupyterLab's pages and other extensions. Ours must come with the wheel.
    borrowed, shared = Path(sys.prefix, "share/jupyter"), folder / "share/jupyter"
    (shared / "labextensions").mkdir(parents=True)
    for path in (*borrowed.iterdir(), *(borrowed / "labextensions").iterdir()):
        if path.name not in ("labextensions", "wgpulab"):
            (shared / path.relative_to(borrowed)).symlink_to(path)
    pip = [Path(paths["scripts"], "python"), "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--ignore-installed", "--no-compile", source], cwd=folder, check=True)
    assert (shared / "labextensions/wgpulab/package.json").exists()
    return Path(paths["scripts"])


@pytest.mark.slow
@pytest.mark.parametrize("make_source", [built_wheel, git_url])
def test_an_installed_lab_works_offline(make_source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    scripts = install(make_source(tmp_path), tmp_path / "venv")
    script = """
import sys, wgpulab.core.resources
assert not {"wgpu", "matplotlib", "IPython"} & sys.modules.keys(), "importing is no longer light"
assert wgpulab.core.resources.SHADERS.is_relative_to(sys.prefix)
"""
    subprocess.run([scripts / "python", "-c", script], cwd=tmp_path, check=True)

    elsewhere = []

    def refuse(route):
        elsewhere.append(route.request.url)
        route.abort()

    with jupyter_lab(tmp_path, [scripts / "wgpulab"]) as (address, token), chromium_page() as page:
        page.route(lambda url: urlsplit(url).hostname != "localhost", refuse)
        page.set_default_timeout(120_000)
        page.goto(f"{address}/lab/tree/04_hardmax.ipynb?token={token}")
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-CodeCell .cm-content").first.click()
        page.keyboard.press("Control+Enter")
        expect(page.locator(".wl-explorer .wl-verdict")).to_contain_text("exact", timeout=120_000)
        page.get_by_role("link", name="WGSL reference").first.click()
        expect(page.frame_locator("#wgpulab-manual iframe").locator("h1")).to_contain_text("WGSL", timeout=120_000)
    assert not elsewhere
    copied = {path.name for path in (tmp_path / launcher.WORK_FOLDER).glob("*.ipynb")}
    assert copied == {path.name for path in (ROOT / "notebooks").glob("*.ipynb")}


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("home", "here"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home")
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path / "home"


def test_a_second_start_spares_edits_and_restores_what_is_missing(home):
    folder = launcher.prepare_folder()
    first, second, *_ = everything = sorted(folder.glob("*.ipynb"))
    first.write_text("mine")
    second.unlink()
    os.chdir(folder)
    assert launcher.prepare_folder() == folder and sorted(folder.glob("*.ipynb")) == everything
    assert (first.read_text(), second.read_bytes()) == ("mine", (resources.NOTEBOOKS / second.name).read_bytes())


def test_only_the_shipped_notebooks_are_trusted(home):
    notebook = nbformat.read(launcher.prepare_folder() / "01_primer.ipynb", as_version=4)
    with nbformat.sign.NotebookNotary() as notary:
        assert notary.check_signature(notebook)
        notebook.cells[0].source = "edited elsewhere"
        nbformat.write(notebook, Path(launcher.WORK_FOLDER, "01_primer.ipynb"))
        launcher.prepare_folder()
        assert not notary.check_signature(notebook)


def test_home_serves_where_the_current_folder_cannot(home):
    Path(launcher.WORK_FOLDER).touch()  # in the way even for root, whom permissions do not stop
    (home / launcher.WORK_FOLDER).touch()
    with pytest.raises(wl.Error, match="Start in a writable folder"):
        launcher.prepare_folder()
    (home / launcher.WORK_FOLDER).unlink()
    assert launcher.prepare_folder() == home / launcher.WORK_FOLDER


def test_without_an_adapter_the_lab_says_so_and_still_opens(home, monkeypatch, capsys):
    monkeypatch.setattr(adapters.drivers, "handles", dict)
    monkeypatch.setattr(os, "execv", lambda _, command: sys.exit(" ".join(command)))
    with pytest.raises(SystemExit, match="-m jupyterlab"):
        launcher.launch([])
    assert "No WebGPU adapter" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("platform", "installer", "advice"),
    [
        ("linux", "apt-get", "sudo apt-get install mesa-vulkan-drivers"),
        ("linux", "pacman", "sudo pacman -S vulkan-swrast"),
        ("freebsd14", None, "lavapipe"),
        ("darwin", None, "Metal"),
        ("win32", None, "Direct3D 12"),
    ],
)
def test_the_advice_without_an_adapter_suits_the_system(platform, installer, advice, monkeypatch):
    monkeypatch.setattr(adapters.drivers, "handles", dict)
    monkeypatch.setattr(adapters.drivers.shutil, "which", lambda program: program == installer)
    monkeypatch.setattr(sys, "platform", platform)
    with pytest.raises(wl.Error, match=advice):
        adapters.choose()
