"""One value or one verdict as a table cell. Every special value has a label, not only a colour."""

from dataclasses import dataclass
from html import escape

import numpy as np
from markupsafe import Markup

from ...core import dtypes
from ...core.dtypes import Array, Special
from ...numerics import bits
from ...numerics.verdicts import Verdict

_WIDEST_LABEL, _LAST_DIGITS = 6, 4


@dataclass(frozen=True)
class Cell:
    text: str = ""
    colour: str = ""  # translucent, so that it suits light and dark themes
    title: str = ""
    marked: bool = False

    def html(self, attribute: str = "", value: object = "", state: str = "", tag: str = "td") -> Markup:
        """Draw the cell. A template's macro would be too slow for hundreds of cells that are redrawn on every key."""
        styles = [f"background-color:{self.colour}"] if self.colour else []
        styles += [] if tag == "td" else ["width:100%"]
        attributes = f' style="{";".join(styles)}"' if styles else ""
        attributes += f' title="{escape(self.title)}"' if self.title else ""
        attributes += f' class="wl-{state}"' if state else ""
        attributes += f' {attribute}="{escape(str(value))}"' if attribute else ""
        text = f"<b>{escape(self.text)}</b>" if self.marked else escape(self.text)
        return Markup(f"<{tag}{attributes}>{text}</{tag}>")


@dataclass(frozen=True)
class Mark:
    label: str
    glyph: str  # one character, for the overview
    meaning: str
    colour: str


SPECIALS = {
    Special.NAN: Mark("NaN", "N", "not a number", "rgba(186,85,211,0.5)"),
    Special.POSITIVE_INFINITY: Mark("+∞", "+", "infinity", "rgba(240,110,0,0.6)"),
    Special.NEGATIVE_INFINITY: Mark("−∞", "−", "minus infinity", "rgba(40,120,240,0.6)"),
    Special.SUBNORMAL: Mark("sub", "s", "subnormal: so near 0 that many GPUs take it for 0", "rgba(0,175,150,0.45)"),
    Special.NEGATIVE_ZERO: Mark("−0", "z", "negative zero", "rgba(140,140,140,0.4)"),
}
VERDICTS = {
    Verdict.EXACT: Mark("·", "", "exact", ""),
    Verdict.CLOSE: Mark("≈", "≈", "close", "rgba(60,170,90,0.25)"),
    Verdict.PERMITTED: Mark("!", "!", "permitted", "rgba(240,180,0,0.55)"),
    Verdict.WRONG: Mark("✗", "✗", "wrong", "rgba(235,55,55,0.55)"),
}
EXPLANATIONS = {
    "exact": "the same value",
    "close": "a rounding difference inside the error bound, in ULPs",
    "permitted": "outside the bound, in a way that WGSL allows",
    "wrong": "outside the bound, by the amount shown",
}
UNWRITTEN = Mark("∅", "∅", "never written", VERDICTS[Verdict.WRONG].colour)


def ordinary_values(array: Array) -> Array:
    """The array as floats, with zeros in place of NaN and the infinities."""
    with np.errstate(all="ignore"):
        values = array.astype(np.float64 if array.dtype == np.float64 else np.float32)
    return np.where(np.isfinite(values), values, 0)


def shade(value: float, scale: float, strongest: float = 0.28) -> str:
    """Orange above zero and blue below, stronger towards `scale`."""
    strength = strongest * min(abs(value) / scale, 1) if scale else 0
    return f"rgba({'240,130,30' if value > 0 else '60,130,230'},{strength:.2f})" if strength >= 0.01 else ""


def tint(value: float, scale: float) -> str:
    """Give a colour that is never blank: a NaN's or an infinity's own, or else one that grows with the size."""
    if not np.isfinite(value):
        return SPECIALS[Special(int(bits.classify(np.array(value))))].colour
    return f"rgba({'240,130,30' if value > 0 else '60,130,230'},{0.2 + 0.7 * abs(value) / (scale or 1):.2f})"


def short(number: float) -> str:
    """The most digits that fit a cell."""
    candidates = [f"{number:.0f}"] if float(number).is_integer() or abs(number) >= 100 else []
    candidates += [f"{number:.{digits}g}" for digits in (3, 2, 1)]
    texts = list(map(_tidy, candidates))
    return next((text for text in texts if len(text) < _WIDEST_LABEL), texts[-1])


def _tidy(number: str) -> str:
    return number.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-").replace("-", "−")


def _rounded(number: float) -> str:
    """Spell a number as `short` does, but with two digits at least where one more character allows it."""
    two_digits = _tidy(f"{number:.1e}" if 0 < number < 0.001 else f"{number:.2g}")
    return two_digits if len(two_digits) == _WIDEST_LABEL and abs(number) < 1 else short(number)


def _apart(number: float, other: float, room: int) -> str:
    """Spell a number with the digits that tell it from the other. If they do not fit, the shared ones are left out."""
    if _rounded(number) != _rounded(other):
        return _rounded(number)
    digits = next((n for n in range(3, 17) if f"{number:.{n}g}" != f"{other:.{n}g}"), 17)
    if max(len(_tidy(f"{each:.{digits}g}")) for each in (number, other)) <= room:
        return _tidy(f"{number:.{digits}g}")
    return "…" + f"{number:.{digits - 1}e}".partition("e")[0].replace(".", "")[-_LAST_DIGITS:]


def value_cell(
    element: Array,
    special: Special,
    index: tuple[int, ...],
    scale: float,
    other: Array | None = None,
    room: int = _WIDEST_LABEL + 1,
) -> Cell:
    """`other` is a value to tell it from, and `room` the number of characters that fit."""
    dtype = dtypes.of(element)
    title = f"{list(index)} = {bits.to_text(element)} ({bits.to_hex(element)})"
    number = float(element)
    rival = number if other is None else float(other)
    differs = rival != number and np.isfinite(rival)
    if mark := SPECIALS.get(special):
        if special != Special.SUBNORMAL:
            return Cell(mark.label, mark.colour, title, marked=True)
        if other is not None and differs and bits.is_subnormal(other):
            return Cell(_apart(number, rival, room), mark.colour, title)
        return Cell("−sub" if bits.bits_of(element) >= dtype.sign_bit else "sub", mark.colour, title, marked=True)
    if not dtype.is_float:
        text = _tidy(bits.to_text(element))
        if len(text) > room:
            is_alike = other is not None and other != element and short(number) == short(rival)
            text = "…" + text[-_LAST_DIGITS:] if is_alike else short(number)
    else:
        text = _apart(number, rival, room) if differs else _rounded(number)
    return Cell(text, shade(number, scale), title)


def difference_cell(got: Array, want: Array, index: tuple[int, ...], verdict: Verdict, unwritten: bool) -> Cell:
    mark = UNWRITTEN if unwritten else VERDICTS[verdict]
    text, title = mark.label, f"{list(index)}: {mark.meaning}"
    if verdict == Verdict.EXACT or unwritten:
        return Cell(text, mark.colour, title, marked=unwritten)
    if bits.is_nan(got) or bits.is_nan(want):
        text += "NaN" if bits.is_nan(got) else "≠NaN"
    else:
        steps = int(bits.ulps(got, want))
        gap = float(got) - float(want) if dtypes.of(got).is_float else int(got) - int(want)
        title += f", {gap:+.3g} ({steps:,} ULP)"
        amount = ("+" if gap > 0 else "" if gap else "±") + short(gap).replace("inf", "∞")
        text += short(steps) if verdict == Verdict.CLOSE else amount
    return Cell(text, mark.colour, title, marked=verdict > Verdict.CLOSE)
