"""The manual inside JupyterLab."""

from pathlib import Path

from browser import chromium_page, jupyter_lab
from playwright.sync_api import expect

import wgpulab as wl

expect.set_options(timeout=60_000)


def test_the_manual_opens_from_a_notebook_and_the_help_menu_and_leads_back(tmp_path):
    with jupyter_lab(tmp_path) as (address, token), chromium_page() as page:
        page.set_default_timeout(90_000)
        manual = page.frame_locator("#wgpulab-manual iframe").locator("article")
        page.goto(f"{address}/?token={token}")
        page.get_by_role("link", name="Manual", exact=True).first.click()
        manual.get_by_role("link", name="the course").click()
        manual.get_by_role("link", name="9. Atomics").click()
        expect(page.get_by_role("tab", name="09_atomics.ipynb")).to_be_visible()

        page.get_by_role("menuitem", name="Help").click()
        page.get_by_role("menuitem", name="wgpulab API Reference").click()
        expect(manual).to_contain_text(">>> wl.check(")


def test_the_extension_starts_in_a_host_that_shares_no_modules():
    """Voila loads JupyterLab's extensions, but has no CodeMirror, notebook tracker or menus."""
    (entry,) = Path(wl.__file__).parent.glob("ui/built/labextensions/wgpulab/static/entry.*.js")
    start = """async () => {
        const container = window._JUPYTERLAB.wgpulab, commands = [];
        container.init({});
        const app = { commands: { addCommand: (name) => commands.push(name) } };
        for (const plugin of (await container.get())().default) {
            if (plugin.requires) throw new Error(`${plugin.id} would not start`);
            plugin.activate(app, ...plugin.optional.map(() => null));
        }
        return commands;
    }"""
    with chromium_page() as page:
        page.add_script_tag(path=entry)
        assert page.evaluate(start) == ["wgpulab:open-manual"]
