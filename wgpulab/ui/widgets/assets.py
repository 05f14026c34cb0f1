"""The widgets' JavaScript and CSS, which need no build step."""

from pathlib import Path

from ..display.rendering import render

_FOLDER = Path(__file__).with_name("static")


def script(*names: str) -> str:
    """The files joined into one module: a widget's code arrives as text, so it cannot import its neighbours."""
    return "\n".join((_FOLDER / f"{name}.js").read_text(encoding="utf-8") for name in names)


def style() -> str:
    return render("report.css") + (_FOLDER / "widgets.css").read_text(encoding="utf-8")
