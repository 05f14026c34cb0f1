"""Adapters side by side, with plots of their built-ins' errors."""

from collections.abc import Sequence

from ...debug.probe import Probe
from .plots import INK, as_png, new_figure
from .rendering import render

_LINE_STYLES = ("-", "--", ":", "-.")


def probe_html(probe: Probe, offered: Sequence[tuple[str, str, bool]] = (), error: str = "") -> str:
    """`offered` has each adapter of a widget: its name, its label, and whether it is chosen."""
    columns = [each.sections() for each in probe]
    sections = {
        title: {name: [column[title][name] for column in columns] for name in rows}
        for title, rows in next(iter(columns), {}).items()
    }
    return render(
        "probe.html", probe=probe, sections=sections, plot=probe and _plot(probe), offered=offered, error=error
    )


def _plot(probe: Probe) -> str:
    figure = new_figure(9, 4)
    *plots, legend = figure.subplots(2, 4).flat
    for axes, name in zip(plots, probe[0].built_ins, strict=True):
        for number, findings in enumerate(probe):
            curve = findings.built_ins[name]
            label = findings.adapter.device + (" (software)" if findings.adapter.software else "")
            errors = [float("nan") if each is None else each for each in curve.ulps]
            axes.plot(curve.x, errors, _LINE_STYLES[number % 4], color=f"C{number}", label=label)
            broken = [x for x, each in zip(curve.x, curve.ulps, strict=True) if each is None]
            axes.plot(broken, [0.95] * len(broken), "x", color=f"C{number}", transform=axes.get_xaxis_transform())
        axes.set(title=name, xscale="log", yscale="symlog")
        axes.set_ylim(-0.2, max(axes.get_ylim()[1] * 2, 4))
    figure.supylabel("worst error near x, in ULPs", color=INK, fontsize=10)
    legend.axis("off")
    legend.legend(*plots[0].get_legend_handles_labels(), frameon=False, labelcolor=INK, loc="center", fontsize=9)
    return as_png(figure)
