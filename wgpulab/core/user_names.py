"""What a user's own objects are called, so that a line of Python can name them."""

import sys

import numpy as np


def variable_of(value: object) -> str:
    """The variable of the notebook or script that holds this very object, if one does."""
    variables = list(getattr(sys.modules.get("__main__"), "__dict__", {}).items())
    return next((name for name, each in variables if each is value and not name.startswith("_")), "")


def name_of(function: object) -> str:
    """`...` leaves a gap for one that has no name."""
    name = str(getattr(function, "__name__", ""))
    if getattr(np, name, None) is function:
        return f"np.{name}"
    return variable_of(function) or (name if all(map(str.isidentifier, name.split("."))) else "...")
