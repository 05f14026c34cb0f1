"""The time from a change of control to the Explorer's repaint, measured in Chromium.

python benchmarks/repaint.py
"""

import importlib
import statistics
import sys
import tempfile
from pathlib import Path

CASES = (
    "Hardmax shape=8x5 pattern=specials",
    "Hardmax shape=64x1024 pattern=specials",
    "Hardmax shape=64x1024 pattern=specials variant=naive",
    "Softmax shape=64x1024",
    "Softmax shape=64x1024 pattern=large variant=naive",
    "ReduceSum shape=64x1024 axes=1",
    "MatMul shape=256x256",
)
# Resolves in the frame after the one that draws the answer.
_TIME_ONE_CHANGE = """async (root, seed) => {
    const input = root.querySelector('[aria-label=seed]');
    await new Promise((done) => setTimeout(done, 700));  // a user's pause, in which the saved copy is updated
    const start = performance.now();
    input.value = seed;
    input.dispatchEvent(new Event('change'));
    while (root.ariaBusy === 'true') await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""


def main() -> None:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
    notebook_in_lab = importlib.import_module("browser").notebook_in_lab
    cells = [f"import wgpulab as wl\nwl.Explorer({case!r})" for case in CASES]
    print("| case | median, ms |\n| --- | ---: |")
    with tempfile.TemporaryDirectory() as folder, notebook_in_lab(Path(folder), *cells) as (page, run):
        # From the last cell up, so that the next one to run is never scrolled out of the page.
        medians = {}
        for number, case in reversed(list(enumerate(CASES))):
            explorer = run(number).locator(".wl-explorer")
            explorer.wait_for()
            explorer.scroll_into_view_if_needed()
            times = [explorer.evaluate(_TIME_ONE_CHANGE, seed) for seed in range(1, 13)]
            medians[case] = statistics.median(times[3:])
        page.close()
    for case in CASES:
        print(f"| `{case}` | {medians[case]:.0f} |")


if __name__ == "__main__":
    main()
