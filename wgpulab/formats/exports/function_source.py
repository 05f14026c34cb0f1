"""The source of a user's function, with what it uses from around it, for a saved test to hold."""

import ast
import inspect
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ...core.errors import UnsupportedError

_DATA = (bool, int, float, str, bytes, tuple, list, dict, np.ndarray, np.generic, type(None))


def definition(name: str, value: Any, as_python: Callable[[Any], str]) -> str:
    """Give Python that binds `name` to the function again. `as_python` spells the data that it uses."""
    return "\n".join(dict.fromkeys(_statements(name, value, as_python, set())))


def _statements(name: str, value: Any, as_python: Callable[[Any], str], done: set[str]) -> Iterator[str]:
    done.add(name)
    if isinstance(value, ModuleType):
        yield f"import {value.__name__} as {name}"
    elif isinstance(value, _DATA):
        yield f"{name} = {as_python(value)}"
    elif (module := getattr(value, "__module__", None) or "").partition(".")[0] in ("numpy", "math", "collections"):
        yield f"from {module} import {value.__name__} as {name}"
    else:
        node = _syntax(name, value)
        around = value.__globals__ | inspect.getclosurevars(value).nonlocals
        names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        for used in sorted(names & around.keys() - {*value.__code__.co_varnames, *value.__code__.co_cellvars}):
            yield from () if used in done else _statements(used, around[used], as_python, done)
        if isinstance(node, ast.Lambda):
            yield f"{name} = {ast.unparse(node)}"
        else:
            yield f"\n\n{ast.unparse(node)}\n\n" + (f"\n{name} = {node.name}" if name != node.name else "")


def _syntax(name: str, function: Any) -> ast.Lambda | ast.FunctionDef:
    refusal = UnsupportedError(f"A saved test cannot hold {name}, since its source cannot be read. Save it as .md.")
    if not isinstance(function, FunctionType):
        raise refusal
    try:
        tree, code = ast.parse("".join(inspect.findsource(function)[0])), function.__code__
    except (OSError, SyntaxError):
        raise refusal from None
    # Several lambdas may share a line. This is the last to start before all of the function's instructions.
    first = min((line, column) for line, _, column, end in code.co_positions() if line and column and end != column)
    found = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Lambda | ast.FunctionDef)
        and (node.lineno, getattr(node, "name", "<lambda>")) == (code.co_firstlineno, code.co_name)
        and (isinstance(node, ast.FunctionDef) or (node.lineno, node.col_offset) < first)
    ]
    if not found:
        raise refusal
    return max(found, key=lambda node: node.col_offset)
