"""The first notebooks and the Explorer, in a real JupyterLab."""

import json

from browser import chromium_page, jupyter_lab, scroll_to, status_of
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


def test_the_explorer_in_jupyterlab(tmp_path):
    with jupyter_lab(tmp_path) as (address, token), chromium_page() as page:
        assert status_of(f"{address}/api/contents") == 403
        (server,) = tmp_path.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json")
        assert json.loads(server.read_text())["hostname"] == "localhost"

        page.goto(f"{address}/?token={token}")
        expect(page.get_by_role("heading", name="A course in GPU kernels")).to_be_visible()
        page.goto(f"{address}/lab/tree/04_hardmax.ipynb?reset")
        expect(page.get_by_text("match the CPU result bit for bit")).to_be_visible()  # saved, with no widget
        expect(page.get_by_text("| Idle")).to_be_visible()
        page.locator(".jp-CodeCell .cm-content").first.click()
        page.keyboard.press("Control+Enter")
        explorer = page.locator(".wl-explorer")
        verdict, context = explorer.locator(".wl-verdict"), explorer.locator(".wl-head")
        expect(verdict).to_contain_text("exact")

        def control(name):
            return explorer.get_by_label(name, exact=True)

        explorer.locator("[data-variant=naive]").click()
        expect(verdict).to_contain_text("wrong")
        expect(explorer.locator(".wl-mismatches")).to_contain_text("0x3f800000")
        explorer.get_by_role("button", name="Shader").click()
        expect(scroll_to(explorer, "if value > best")).to_be_attached()

        explorer.locator("[data-variant=default]").click()
        control("op").click()
        page.keyboard.type("position smallest")
        expect(explorer.get_by_role("listbox").get_by_role("option").first).to_contain_text("ArgMin")
        page.keyboard.press("Enter")
        control("dtype").select_option("int8")
        explorer.get_by_role("button", name="1025").click()
        expect(context).to_contain_text("ArgMin of int8 (4, 1025)")
        expect(verdict).to_contain_text("exact")
        expect(control("WGSL")).to_be_visible()

        control("shape").fill("4x<b>")
        control("shape").press("Enter")
        expect(explorer.get_by_role("alert")).to_contain_text("'4x<b>' is not a shape")
        expect(control("shape")).to_have_attribute("aria-invalid", "true")
        expect(control("shape")).to_be_focused()
        expect(context).to_contain_text("(4, 1025)")

        control("shape").fill("2, 3")
        expect(explorer.locator(".wl-foot .wl-repeat code")).to_have_text(
            'wl.check("ArgMin", shape=(2, 3), dtype="int8", pattern="large", seed=0)'
        )
        expect(explorer.get_by_role("alert")).to_have_count(0)
