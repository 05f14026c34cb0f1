"""The variants that wl.tune found best, kept for each adapter and driver."""

import json
import os
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

import platformdirs

from ...core import atomic_files, shapes
from ...core.errors import InputError
from ...ops.spec.node import Node
from ...ops.spec.schemas import key_of
from ...ops.spec.variants import TEXTBOOK
from ...runtime.executor import Adapter

FORMAT_VERSION = 1


def path() -> Path:
    return _path(os.environ.get("WGPULAB_TUNING"))


@lru_cache(maxsize=8)
def _path(chosen: str | None) -> Path:
    return Path(chosen) if chosen else platformdirs.user_cache_path("wgpulab") / "tuning.json"


def _key(node: Node) -> str:
    operands = ";".join(f"{each.dtype}:{shapes.to_text(each.shape)}" for each in node.tensors)
    return " ".join(
        [
            key_of(node.schema.domain, node.op),
            operands,
            *(f"{name}={x}" for name, x in node.attrs.items() if x is not None),
        ]
    )


def _read(file: Path) -> dict[str, dict[str, str]]:
    try:
        document: Any = json.loads(file.read_bytes())
        if document["format_version"] != FORMAT_VERSION:
            raise ValueError(f"it has format version {document['format_version']!r}, not {FORMAT_VERSION}")
        return {adapter: {key: str(x) for key, x in best.items()} for adapter, best in document["adapters"].items()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"Cannot use the tuning file {file}: {error!r}. Move it away to start a new one.") from None


@lru_cache(maxsize=8)
def _known(file: Path) -> dict[str, dict[str, str]]:
    try:
        return _read(file)
    except InputError as error:
        warnings.warn(str(error), stacklevel=1)
        return {}


def remembered(node: Node, adapter: Adapter) -> str | None:
    known = _known(path())
    best = known.get(str(adapter), {}).get(_key(node)) if known else None
    if best and best.replace(" ", "").partition(":")[0] in TEXTBOOK:
        warnings.warn(f"The tuning file {path()} names {best!r}, which runs only when a call asks.", stacklevel=1)
        return None
    return best


def remember(node: Node, adapter: Adapter, variant: str) -> None:
    known = _read(path())  # afresh, since another process may have added to it
    known.setdefault(str(adapter), {})[_key(node)] = variant
    atomic_files.write(
        path(), json.dumps({"format_version": FORMAT_VERSION, "adapters": known}, indent=1), parents=True
    )
    _known.cache_clear()
