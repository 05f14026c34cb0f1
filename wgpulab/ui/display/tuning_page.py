"""A tuning as a table, with its times against each parameter."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...speed.tuning import Tuning
from .plots import INK, as_png, new_figure
from .rendering import render

_COLUMNS = 5
_SPACING = 0.012  # This keeps the dots of one value from hiding each other.


def tuning_html(tuning: Tuning, clickable: bool = False) -> str:
    rows = list(tuning.rows())
    cells = {lap.kernel: at for at, lap in reversed(list(enumerate(tuning.laps)))}
    shapes = [lap.shape for lap in tuning.laps[: len(tuning.cases)]]
    shown = {"rows": rows, "cells": cells, "shapes": shapes, "clickable": clickable}
    return render("tuning.html", tuning=tuning, plot=_plot(rows), **shown)


def _plot(rows: Sequence[Mapping[str, Any]]) -> str:
    timed = [each for each in rows if each["relative_time"]]
    names = dict.fromkeys(name for each in rows for name in each["setting"])
    choices = {name: list(dict.fromkeys(each["setting"].get(name) for each in rows)) for name in names}
    if not timed or not (choices := {name: values for name, values in choices.items() if len(values) > 1}):
        return ""
    columns, lines = min(len(choices), _COLUMNS), -(-len(choices) // _COLUMNS)
    figure = new_figure(min(1.5 + 2.5 * columns, 9), 0.4 + 2.3 * lines)
    panels = figure.subplots(lines, columns, sharey=True, squeeze=False).ravel()
    for panel, (name, values) in zip(panels, choices.items(), strict=False):
        values.sort(key=lambda x: (0, x, "") if isinstance(x, int | float) else (1, 0, str(x)))
        places = [values.index(x["setting"].get(name)) + (at * 7 % 21 - 10) * _SPACING for at, x in enumerate(timed)]
        for label, style, picks in (
            ("others", {"color": INK, "alpha": 0.6, "s": 14}, lambda row: True),
            ("start", {"color": "C1", "marker": "s", "s": 40}, lambda row: row["is_start"]),
            ("best", {"color": "C2", "marker": "*", "s": 110}, lambda row: row["rank"] == 1),
        ):
            points = [(place, row["relative_time"]) for place, row in zip(places, timed, strict=True) if picks(row)]
            panel.scatter([x for x, _ in points], [y for _, y in points], label=label, linewidths=0, **style)
        labels = ["auto" if each is None else str(each).replace("$", r"\$") for each in values]
        panel.set(xticks=range(len(values)), xticklabels=labels, xlabel=name, xlim=(-0.5, len(values) - 0.5))
        if sum(map(len, labels)) > 100 // columns:
            panel.tick_params(axis="x", labelrotation=60)
    for panel in panels[len(choices) :]:
        panel.set_axis_off()
    panels[0].set_ylabel("time ÷ best")
    if max(each["relative_time"] for each in timed) > 4:
        panels[0].set_yscale("log", base=2)
        panels[0].yaxis.set_major_formatter("{x:g}")
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper right", ncols=3, frameon=False, labelcolor=INK, fontsize=9)
    return as_png(figure)
