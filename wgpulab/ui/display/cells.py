"""One value or one verdict as a table cell. Every special value has a label, not only a colour."""

from dataclasses import dataclass
from html import escape

import numpy as np
from markupsafe import Markup

from ...core import dtypes
from ...core.dtypes import Array, Special
from ...numerics import bits
from ...numerics.verdicts import Verdict

_WIDEST_LABEL = 6


@dataclass(frozen=True)
class Cell:
    text: str = ""
    colour: str = ""  # translucent, so that it suits light and dark themes
    title: str = ""
    marked: bool = False

    def html(self, attribute: str = "", value: object = "", selected: bool = False, tag: str = "td") -> Markup:
        """Not a template's macro: a report has hundreds of cells, and is redrawn on every key."""
        styles = ([f"background-color:{self.colour}"] if (self.colour) else []) + (
            ["width:100%"] if (tag != "td") else []
        )
        attributes = f' style="{";".join(styles)}"' if (styles) else ""
        attributes += f' title="{escape(self.title)}"' if self.title else ""
        attributes += f' {attribute}="{escape(str(value))}"' if attribute else ""
        attributes += ' aria-selected="true"' if (selected) else ""
        return Markup(
            f"<{tag}{attributes}>{f'<b>{escape(self.text)}</b>' if self.marked else escape(self.text)}</{tag}>"
        )


@dataclass(frozen=True)
class Mark:
    label: str
    glyph: str  # one character, for the overview
    meaning: str
    colour: str


SPECIALS = {
    Special.NAN: Mark("NaN", "N", "NaN", "rgba(186,85,211,0.5)"),
    Special.POSITIVE_INFINITY: Mark("+∞", "+", "+infinity", "rgba(240,110,0,0.6)"),
    Special.NEGATIVE_INFINITY: Mark("−∞", "−", "−infinity", "rgba(40,120,240,0.6)"),
    Special.SUBNORMAL: Mark("sub", "s", "subnormal", "rgba(0,175,150,0.45)"),
    Special.NEGATIVE_ZERO: Mark("−0", "z", "negative zero", "rgba(140,140,140,0.4)"),
}
VERDICTS = {
    Verdict.EXACT: Mark("·", "", "exact", ""),
    Verdict.CLOSE: Mark("≈", "≈", "close", "rgba(60,170,90,0.25)"),
    Verdict.PERMITTED: Mark("!", "!", "permitted", "rgba(240,180,0,0.55)"),
    Verdict.WRONG: Mark("✗", "✗", "wrong", "rgba(235,55,55,0.55)"),
}
UNWRITTEN = Mark("∅", "∅", "never written", VERDICTS[Verdict.WRONG].colour)


def ordinary_values(array: Array) -> Array:
    """The array as floats, with zeros in place of NaN and the infinities."""
    with np.errstate(all="ignore"):
        values = array.astype(np.float64 if array.dtype == np.float64 else np.float32)
    return np.where(np.isfinite(values), values, 0)


def shade(value: float, scale: float) -> str:
    """Orange above zero and blue below, stronger towards `scale`."""
    strength = 0.28 * min(abs(value) / scale, 1) if scale else 0
    return f"rgba({'240,130,30' if value > 0 else '60,130,230'},{strength:.2f})" if strength >= 0.01 else ""


def short(number: float) -> str:
    """The most digits that fit a cell."""
    candidates = [f"{number:.0f}"] if float(number).is_integer() or abs(number) >= 100 else []
    candidates += [f"{number:.{digits}g}" for digits in (3, 2, 1)]
    texts = [text.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-") for text in candidates]
    return next((text for text in texts if len(text) < _WIDEST_LABEL), texts[-1]).replace("-", "−")


def value_cell(element: Array, special: Special, index: tuple[int, ...], scale: float) -> Cell:
    dtype = dtypes.of(element)
    title = f"{list(index)} = {bits.to_text(element)} ({bits.to_hex(element)})"
    if mark := SPECIALS.get(special):
        negative = special == Special.SUBNORMAL and bits.bits_of(element) >= dtype.sign_bit
        return Cell(("−" if (negative) else "") + mark.label, mark.colour, title, marked=True)
    number = float(element)
    return Cell(short(number), shade(number, scale), title)


def difference_cell(got: Array, want: Array, index: tuple[int, ...], verdict: Verdict, unwritten: bool) -> Cell:
    mark = UNWRITTEN if unwritten else VERDICTS[verdict]
    text, title = mark.label, f"{list(index)}: {mark.meaning}"
    if verdict != Verdict.EXACT and not unwritten and not bits.is_nan(got) and not bits.is_nan(want):
        steps = int(bits.ulps(got, want))
        gap = float(got) - float(want) if dtypes.of(got).is_float else int(got) - int(want)
        title += f", {gap:+.3g} ({steps:,} ULP)"
        amount = short(steps) if verdict == Verdict.CLOSE else ("+" if (gap > 0) else "") + short(gap)
        text += amount if np.isfinite(float(gap)) and len(amount) < _WIDEST_LABEL else ""
    return Cell(text, mark.colour, title, marked=verdict > Verdict.CLOSE)
