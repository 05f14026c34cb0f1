"""Which of an op's inputs or outputs each tensor of a Hugging Face test file is."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ..files import read_json
from .fixture_tensors import member

_MANIFEST = "manifest.json"


def onnx_names(test_file: Path) -> dict[str, str]:
    """Map the collection's tensor names to ONNX's, as far as a manifest beside the file gives them."""
    path = test_file.with_name(test_file.name.removesuffix("test.json") + _MANIFEST)
    if not path.is_file():
        return {}
    manifest = read_json(path)
    tensors = member(manifest, "inputs", dict, {}) | member(manifest, "outputs", dict, {})
    return {name: member(each, "onnx", str, name) for name, each in tensors.items()}


def places(
    names: Sequence[str], formals: Sequence[str], renamed: Mapping[str, str], taken: Collection[int] = ()
) -> list[int]:
    """Each name's position among the op's `formals`. One that names none follows the one before it.

    The positions in `taken` are given as attributes. Where names clash with that order, as Gemm's bias called "b"
    would, the order alone counts.
    """
    by_name = {_plain(name): at for at, name in enumerate(formals)}

    def placed(known: Mapping[str, int]) -> list[int]:
        found: list[int] = []
        for name in names:
            following = found[-1] + 1 if found else 0
            while following in taken:
                following += 1
            own = renamed.get(name, name)
            found.append(known.get(_plain(own), known.get(_plain(re.sub(r"(?<=.)T$", "", own)), following)))
        return found

    named = placed(by_name)
    return named if len(set(named)) == len(named) and 0 in named else placed({})


def _plain(name: str) -> str:
    """The collection writes position_ids as positionIds, or positionIdsT."""
    return name.replace("_", "").lower()
