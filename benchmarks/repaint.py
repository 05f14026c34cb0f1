"""The time from a change of control, and from a step of the debugger, to the Explorer's repaint in Chromium.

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
STEPPED = ("Softmax shape=4x1025 variant=plain", "Softmax shape=4x1025 variant=naive", "Softmax shape=4x1025")
# Gives the times to the frames after those that draw the new values, and the whole answer.
_TIME_ONE_CHANGE = """async (root, seed) => {
    const input = root.querySelector('[aria-label=seed]');
    const until = async (test) => {
        while (!test()) await new Promise(requestAnimationFrame);
        await new Promise(requestAnimationFrame);
        return performance.now() - start;
    };
    await new Promise((done) => setTimeout(done, 700));  // a user's pause, in which the saved copy is updated
    const start = performance.now();
    input.value = seed;
    input.dispatchEvent(new Event('change'));
    const isDrawn = () => root.querySelector('.wl-foot .wl-repeat').textContent.includes(`seed=${seed}`);
    return Promise.all([until(isDrawn), until(() => root.ariaBusy === 'false')]);
}"""
_TIME_ONE_STEP = """async (root, key) => {
    await new Promise((done) => setTimeout(done, 100));
    const start = performance.now();
    root.querySelector('.wl-stepper').dispatchEvent(new KeyboardEvent('keydown', { key }));
    while (root.ariaBusy === 'true') await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""


def main() -> None:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "helpers"))
    notebook_in_lab = importlib.import_module("browser").notebook_in_lab
    calls = [*(repr(case) for case in CASES), *(f"{case!r}, debug=True" for case in STEPPED)]
    cells = [f"import wgpulab as wl\nwl.Explorer({call})" for call in calls]
    changes, steps = [], []
    with tempfile.TemporaryDirectory() as folder, notebook_in_lab(Path(folder), *cells) as (page, run):
        # From the last cell up, so that the next one to run is never scrolled out of the page.
        for number, case in reversed(list(enumerate(CASES + STEPPED))):
            explorer = run(number).locator(".wl-explorer")
            explorer.wait_for()
            explorer.scroll_into_view_if_needed()
            if number < len(CASES):
                times = [explorer.evaluate(_TIME_ONE_CHANGE, seed) for seed in range(1, 13)][3:]
                values, whole = map(statistics.median, zip(*times, strict=True))
                changes.append(f"| `{case}` | {values:.0f} | {whole:.0f} |")
            else:
                times = [explorer.evaluate(_TIME_ONE_STEP, "ArrowRight") for _ in range(60)]
                threads = [explorer.evaluate(_TIME_ONE_STEP, "]") for _ in range(3)]
                figures = statistics.median(times), max(times), statistics.median(threads)
                steps.append(f"| `{case}` | {' | '.join(f'{each:.0f}' for each in figures)} |")
        page.close()
    print("| case | values, ms | with the cause, ms |\n| --- | ---: | ---: |", *changes[::-1], sep="\n")
    print(
        "\n| case | step, ms | slowest step, ms | next thread, ms |\n| --- | ---: | ---: | ---: |",
        *steps[::-1],
        sep="\n",
    )


if __name__ == "__main__":
    main()
