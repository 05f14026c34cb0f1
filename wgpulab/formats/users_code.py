"""A user's own code in a saved case. WGSL is kept as data and runs again; a Python function leaves only its name.

Either way, the loaded case never falls back on the library's kernel, which would pass where theirs failed.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NoReturn

import numpy as np

from ..check import case_line
from ..check.arguments import make_case
from ..check.case import Case
from ..check.user.edits import Edit, Edited
from ..check.user.kernel import Kernel
from ..check.user.wgsl_subject import UsersWgsl
from ..core import dtypes
from ..core.dtypes import Array
from ..core.errors import InputError, UnsupportedError, brief
from ..engines import Engine
from ..numerics import array_text

_USERS_ENGINE = "your_"
# Files whose line does not name the kernel that failed still do so in their text: a bug report, a fixture, a test.
_FAILED_VARIANT = re.compile(
    r"\A# \S+ is (?:wrong|permitted) on .*?^\| variant \| (\w+) \|"
    r'|"name": "\w+_(?:wrong|permitted)".*? Variant (\w+), on '
    r"|^SOURCE = .*?^def test_(\w+)\(\):\s+# When saved, it was (?:wrong|permitted)",
    re.DOTALL | re.MULTILINE,
)


def record_of(case: Case) -> dict[str, Any] | None:
    """What `case_from` needs besides the line, in JSON's types. None if the case runs no WGSL of the user's."""
    subject = case.subject
    if isinstance(subject, Edited):
        return {"variant": subject.variant, "edits": list(map(asdict, subject.edits))}
    if not isinstance(subject, Kernel):
        return None
    return {
        "sources": [file.shader.source for file in subject.files],
        "entry_points": [file.entry_point for file in subject.files],
        "subgroup_size": subject.subgroup_size,
        "timeout": subject.timeout,
        "target": subject.target,
        "inputs": subject.signature.inputs,
        "outputs": subject.signature.outputs,
        "launch": {name: _encoded(x, case.inputs) for name, x in launch_values(subject, case).items()},
    }


def launch_values(kernel: Kernel, case: Case) -> dict[str, Any]:
    return kernel.arguments(case.node, [each.value for each in case.cpu_answer])[0]


def case_from(line: str, record: Any, text: str = "") -> Case:
    """The case of a saved line and its record. `text` is that of the whole file."""
    keywords = case_line.from_line(line)[2]
    roles: dict[str, Any] = {
        role: _AbsentEngine(name, id, users_name="...", role=role)
        for role in ("engine", "reference")
        if (name := keywords.get(role, "")).startswith(_USERS_ENGINE)
    }
    if (variant := keywords.get("variant", "")).startswith(case_line.USERS_WGSL):
        roles["variant"] = _AbsentWgsl(variant.removeprefix(case_line.USERS_WGSL))
    case = make_case(line, [], roles)
    if record is not None and "variant" in roles:
        try:
            return make_case(case, [], {"variant": _subject(record, case)})
        except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
            raise InputError(f"Its saved shader is damaged: {error!r}.", "path") from None
    if not case.subject.text and (match := _FAILED_VARIANT.search(text)):
        name = next(filter(None, match.groups()))
        if name not in case.subject.peers(case.declaration):
            return make_case(case, [], {"variant": _AbsentWgsl(name)})
    return case


def _subject(record: Mapping[str, Any], case: Case) -> UsersWgsl:
    if "edits" in record:
        edits = [
            Edit(x["template"], int(x["occurrence"]), str(x["original"]), str(x["edited"])) for x in record["edits"]
        ]
        return Edited(str(record["variant"]), edits)
    kernel = Kernel(
        [source if "\n" in source else source + "\n" for source in record["sources"]],  # text, and never a path
        name=case.subject.name,
        entry_point=record["entry_points"],
        timeout=record["timeout"],
        subgroup_size=record["subgroup_size"],
        target=record.get("target", "webgpu"),
    )
    launch = _replayed({name: _decoded(x, case.inputs) for name, x in record["launch"].items()}, case.inputs)
    return kernel.as_op(case.op, launch, inputs=record["inputs"], outputs=record["outputs"])


def _replayed(values: Mapping[str, Any], saved: Sequence[Array]) -> Callable[..., Mapping[str, Any]] | None:
    def saved_launch(*inputs: Array) -> Mapping[str, Any]:
        if list(map(array_text.of, inputs)) != list(map(array_text.of, saved)):
            raise ValueError("the file holds its values for the saved inputs only. Pass your Kernel as variant=")
        return {name: inputs[x.position] if isinstance(x, _Input) else x for name, x in values.items()}

    return saved_launch if values else None


@dataclass(frozen=True)
class _Input:
    """A launch function may hand one of the case's own inputs to a buffer."""

    position: int


def without_structured_arrays(value: Any) -> Any:
    """The dicts that bind as a structured array does. Anything else stays as it is."""
    if not isinstance(value, np.ndarray | np.void) or value.dtype.names is None:
        return value
    return list(np.asarray(value)) if value.ndim else {name: value[name] for name in value.dtype.names}


def position_among(inputs: Sequence[Array], value: Any) -> int | None:
    if not isinstance(value, np.ndarray):
        return None
    place = {**value.__array_interface__, "data": value.ctypes.data}
    return next((at for at, x in enumerate(inputs) if {**x.__array_interface__, "data": x.ctypes.data} == place), None)


def _encoded(value: Any, inputs: Sequence[Array] = ()) -> Any:
    value = without_structured_arrays(value)
    if (position := position_among(inputs, value)) is not None:
        return {"input": position}
    if isinstance(value, np.ndarray | np.generic):
        return {"array" if isinstance(value, np.ndarray) else "scalar": array_text.of(dtypes.as_array(value, "It"))}
    if isinstance(value, Mapping):
        return {"dict": {str(key): _encoded(each) for key, each in value.items()}}
    if isinstance(value, list | tuple | range):
        return list(map(_encoded, value))
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, float):
        return {"float": repr(value)}
    if isinstance(value, int | str | None):
        return value
    if hasattr(value, "__array__"):
        return _encoded(np.asarray(value))
    raise UnsupportedError(f"The launch function gave {brief(value)}, which cannot be saved. Give numbers or arrays.")


def _decoded(value: Any, inputs: Sequence[Array]) -> Any:
    match value:
        case {"input": int(position)} if 0 <= position < len(inputs):
            return _Input(position)
        case {"array": str(text)}:
            return array_text.parse(text)
        case {"scalar": str(text)}:
            return array_text.parse(text)[()]
        case {"dict": dict(members)}:
            return {key: _decoded(each, ()) for key, each in members.items()}
        case {"bytes": str(text)}:
            return bytes.fromhex(text)
        case {"float": str(text)}:
            return float(text)
        case dict():
            raise ValueError(f"{brief(value)} is no launch value")
    return [_decoded(each, ()) for each in value] if isinstance(value, list) else value


class _AbsentWgsl(UsersWgsl):
    def __init__(self, name: str) -> None:
        self.name = name

    def launch(self, *unused: Any, **also_unused: Any) -> NoReturn:
        raise InputError(
            f"This case ran your own kernel {self.name!r}, which was not loaded with it. Pass the Kernel as variant=, "
            "or variant='default' for the library's.",
            "variant",
        )


@dataclass(frozen=True, eq=False)
class _AbsentEngine(Engine):
    role: str = "engine"

    def adapter_for(self, asked: Any) -> NoReturn:
        raise InputError(
            f"This case used your own {self.role} {self.name.removeprefix(_USERS_ENGINE)!r}, which a file cannot hold. "
            f"Pass it as {self.role}=, or {self.role}='wgpulab' for the library's.",
            self.role,
        )
