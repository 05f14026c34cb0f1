"""A profile as its source with heat and counts, and its place on the roofline."""

from ...speed.profile import COLUMNS, Profile, ProfileChange, brief_count
from .plots import as_png, new_figure
from .race_page import draw_roofline
from .rendering import render

_MOST_IN_ORDER = 40  # A longer shader shows only its costliest lines.


def profile_html(profile: Profile) -> str:
    lines = sorted(profile.lines[:_MOST_IN_ORDER], key=lambda each: (each.pass_index, each.source_line))
    return render(
        "profile.html",
        profile=profile,
        lines=lines,
        indent=min(len(each.text) - len(each.text.lstrip()) for each in lines),
        columns={name: heading for name, heading in COLUMNS.items() if getattr(profile.total, name)},
        brief=brief_count,
        plot=_plot({"": profile}),
    )


def change_html(change: ProfileChange) -> str:
    return render("profile_change.html", change=change, plot=_plot({"before": change.before, "after": change.after}))


def _plot(profiles: dict[str, Profile]) -> str:
    """A kernel with no operations on floats has no place on a roofline, and its summary gives its share of a copy."""
    timings = {name: x.timing for name, x in profiles.items() if x.timing and x.timing.tflops and x.timing.work.bytes}
    if len({each.adapter for each in timings.values()}) != 1:
        return ""
    figure = new_figure(4.6, 2.7)
    axes, intensities = figure.subplots(), []
    for number, (name, timing) in enumerate(timings.items()):
        intensities.append(timing.work.flop / timing.work.bytes)
        point, colour = (intensities[-1], (timing.tflops or 0) * 1e3), f"C{number + 1}"
        axes.plot(*point, "o", color=colour)
        axes.annotate(name or "this kernel", point, xytext=(6, -3), textcoords="offset points", color=colour, size=9)
    draw_roofline(axes, timing.ceilings, intensities)
    return as_png(figure)
