"""A race as a table, with its times by size and its roofline."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...runtime.ceilings import Ceilings
from ...speed.race import Race
from .plots import INK, as_png, new_figure
from .rendering import render
from .sweep_page import MARKS

_MOST_PLOTTED = 10
_MARKERS = "osD^v<>pXh"


def race_html(race: Race, clickable: bool = False) -> str:
    ranks = {kernel: place for place, kernel in enumerate(race.ranking, 1)}
    fastest: dict[str, float] = {}
    for measurement in race.laps:
        if measurement.timing and measurement.kernel in ranks:
            fastest[measurement.shape] = min(measurement.timing.gpu_seconds, fastest.get(measurement.shape, np.inf))
    shared = {"ranks": ranks, "fastest": fastest, "marks": MARKS, "clickable": clickable}
    return render("race.html", race=race, table=race.table(), plot=ranks and _plot(race), **shared)


def _plot(race: Race) -> str:
    figure = new_figure(9, 3.3)
    by_size, roofline = figure.subplots(1, 2)
    plotted, intensities = race.ranking[:_MOST_PLOTTED], []
    # In the order of entry, so that a kernel keeps its colour as the ranks change.
    for number, kernel in enumerate(
        dict.fromkeys(measurement.kernel for measurement in race.laps if measurement.kernel in plotted)
    ):
        timings = [
            measurement.timing
            for measurement in race.laps
            if measurement.timing and measurement.kernel == kernel and measurement.timing.work.bytes
        ]
        style = {"marker": _MARKERS[number], "markersize": 4, "linewidth": 1, "color": f"C{number}"}
        label = kernel.replace("$", r"\$").lstrip("_")
        by_size.plot([t.work.bytes for t in timings], [t.gpu_seconds * 1e6 for t in timings], label=label, **style)
        timings = [each for each in timings if each.tflops]
        intensity = [t.work.flop / t.work.bytes for t in timings]
        roofline.plot(intensity, [(t.tflops or 0) * 1e3 for t in timings], **style)
        intensities += intensity
    by_size.set(xscale="log", yscale="log", xlabel="bytes read and written", ylabel="µs", title="Time")
    low, high = np.log10(by_size.get_xlim())
    by_size.set_xlim(10 ** np.floor(low), 10 ** np.ceil(high))  # Only whole decades have labels.
    by_size.tick_params(axis="x", which="minor", labelbottom=False)

    draw_roofline(roofline, race.ceilings, intensities)
    figure.legend(loc="outside right center", frameon=False, labelcolor=INK, fontsize=9)
    return as_png(figure)


def draw_roofline(axes: Any, ceilings: Ceilings, intensities: Sequence[float]) -> None:
    bandwidth, peak = ceilings.bytes_per_second / 1e9, ceilings.flops / 1e9
    ridge = peak / bandwidth
    span = np.array([min(ridge, *intensities, ridge) / 4, ridge, max(ridge, *intensities, ridge) * 4])
    title = f"Roofline: {bandwidth:,.1f} GB/s and {peak:,.1f} GFLOP/s"
    axes.plot(span, np.minimum(span * bandwidth, peak), color=INK, linewidth=2)
    axes.set(xscale="log", yscale="log", xlabel="FLOP for each byte", ylabel="GFLOP/s", title=title)
