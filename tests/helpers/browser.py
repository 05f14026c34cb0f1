"""Chromium and a real JupyterLab, for the tests."""

import contextlib
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def swiftshader_outside_debian():
    if shutil.which("chromium"):
        return None
    found = sorted(Path.home().glob(".cache/ms-playwright/chromium-*/*/vk_swiftshader_icd.json"))
    return str(found[-1]) if found else None


@contextlib.contextmanager
def chromium_page(*arguments, height=1000):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*_QUIET, *arguments])
        try:
            yield browser.new_page(viewport={"width": 1280, "height": height})
        finally:
            browser.close()


@contextlib.contextmanager
def jupyter_lab(folder, wgpulab=(sys.executable, "-m", "wgpulab")):
    """Runs `wgpulab lab` in `folder`, with none of the user's Jupyter settings. Yields its address and token."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    token, address = secrets.token_hex(16), f"http://localhost:{port}"
    homes = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = {**os.environ, "JUPYTER_TOKEN": token, **{name: str(folder / name) for name in homes}}
    environment["JUPYTER_PREFER_ENV_PATH"] = "0"  # An extension in that data folder goes before an installed one.
    offline = [
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [*wgpulab, "lab", "--no-browser", f"--port={port}", *offline]
    log = folder / "jupyter.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=subprocess.STDOUT)
    try:
        deadline = time.monotonic() + 120
        while status_of(f"{address}/api") is None:
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield address, token
    finally:
        server.terminate()
        server.wait(60)


@contextlib.contextmanager
def notebook_in_lab(folder, *cells, height=1000, arguments=()):
    """A page that has this notebook open, and a function that runs a cell and gives its output's locator."""
    import nbformat

    (folder / "wgpulab-notebooks").mkdir()
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel)
    nbformat.write(notebook, folder / "wgpulab-notebooks" / "test.ipynb")
    with jupyter_lab(folder) as (address, token), chromium_page(*arguments, height=height) as page:
        page.set_default_timeout(90_000)
        page.goto(f"{address}/lab/tree/test.ipynb?token={token}")
        page.get_by_text("| Idle").wait_for()
        page.get_by_role("button", name="No", exact=True).click()  # the question about Jupyter news

        def run(number):
            cell = page.locator(f'.jp-CodeCell[data-windowed-list-index="{number}"]')
            cell.locator(".cm-content").first.click()
            page.keyboard.press("Control+Enter")
            return cell.locator(".jp-OutputArea")

        yield page, run


def scroll_to(explorer, line):
    """The editor draws only the lines near the screen, so page through it until this one shows."""
    scroller = explorer.locator(".cm-scroller")
    scroller.scroll_into_view_if_needed()
    page_through = """([node, line]) => {
        if (node.textContent.includes(line)) return true;
        node.scrollTop = node.scrollTop + node.clientHeight + 1 < node.scrollHeight ? node.scrollTop + 200 : 0;
    }"""
    explorer.page.wait_for_function(page_through, arg=[scroller.element_handle(), line], polling=300)
    return explorer.locator(".cm-line", has_text=line).first


def status_of(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return None
