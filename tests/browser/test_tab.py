"""adapter="browser", in a real JupyterLab."""

import queue

import pytest
from browser import notebook_in_lab
from playwright.sync_api import expect
from user_kernels import DOUBLE

import wgpulab as wl
from wgpulab.runtime.simulated import simulator
from wgpulab.runtime.web import tab
from wgpulab.ui.tab import channel

CELLS = [
    "import wgpulab as wl\nr = wl.check('Softmax', adapter='browser')\nprint(r.verdict, r.ran_on)",
    "print(wl.check('Neg', shape=2**22, adapter='browser').verdict)",
    "print(wl.sweep('Hardmax', variant='naive', shape='8x5', pattern='subnormal', dtype='float32', progress=False,"
    " adapters=['llvmpipe', 'browser']))",
    "wl.SweepExplorer('Relu', dtypes=['float32'], patterns=['random'], shapes=[3, 4], adapter='browser')",
    "wl.Explorer('Hardmax shape=8x5 pattern=subnormal variant=naive', adapter='llvmpipe')",
    "from wgpulab.runtime.web import tab\ntab.connection.get()[0]._close()\nwl.check('Relu', adapter='browser')",
]


def test_outside_a_notebook_it_says_what_to_do():
    with pytest.raises(wl.Error, match='open in a tab.*adapter="dawn"'):
        wl.check("Relu", adapter="browser")


@pytest.mark.parametrize("last_words", [[], [{"kind": "bye", "tab": "a"}]])
def test_a_tab_that_goes_is_an_error_and_no_hang(monkeypatch, last_words):
    monkeypatch.setattr(channel, "_SILENT_SECONDS", 60 if last_words else 0.3)
    heard = queue.SimpleQueue()
    heard.put(({"kind": "hello", "tab": "a", "browser": "Chrome"}, b""))
    monkeypatch.setattr(channel.queue, "SimpleQueue", lambda: heard)
    opened = channel.TabChannel()
    for each in last_words:
        opened._on_message({"content": {"data": each}})
    with pytest.raises(wl.Error, match="has closed"):
        opened.exchange(b"", 60)
    assert not opened.is_open


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("while y[0] >= 0 { y[0] = 1; }", "loop at line 7 never ends.*not sent"),
        ("for (var i = 9u; i >= 0u; i--) { y[0] = 1; }", "after 0.2 s.*loop at line 7.*raise timeout=.*not sent"),
        ("for (var i = 0u; i < 9u; i++) { y[0] = 1; }", "^sent$"),
    ],
)
def test_a_loop_that_does_not_end_is_not_sent(body, message, monkeypatch):
    def exchange(*_):
        raise wl.Error("sent")

    monkeypatch.setattr(tab.TabAdapter, "exchange", exchange)
    adapter = tab.TabAdapter("browser", "a GPU", "", "", False, frozenset(), simulator().limits)
    kernel = wl.Kernel(DOUBLE.replace("y[id.x] = 2.0 * x[id.x];", body), timeout=0.2)
    with pytest.raises(wl.Error, match=message):
        kernel(x=[1], y=[1], workgroups=1, adapter=adapter)


@pytest.mark.slow
def test_cells_and_widgets_run_on_the_tabs_gpu(tmp_path):
    expect.set_options(timeout=90_000)
    with notebook_in_lab(tmp_path, *CELLS, height=3000, arguments=["--enable-unsafe-webgpu"]) as (page, run):
        expect(run(0)).to_contain_text("this tab's Chrome")
        expect(run(1)).to_contain_text("exact")
        expect(run(2)).to_contain_text("exact on llvmpipe, permitted on browser")
        expect(run(3)).to_contain_text("2 exact")
        explorer = run(4)
        explorer.get_by_label("adapter", exact=True).select_option("browser", force=True)  # it is folded away
        expect(explorer.locator(".wl-verdict").first).to_contain_text("permitted")
        page.evaluate("() => { navigator.gpu.requestAdapter = async () => null; }")
        expect(run(5)).to_contain_text("This tab cannot run shaders")
