"""A dispatch as an app made it, with the result that the app's device gave."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, cast

import numpy as np

from .. import wgsl
from ..check.launch import JobLaunch, Launch
from ..check.roles import AdapterChoice
from ..check.user.binding import PASSES, Binder
from ..check.user.kernel import Kernel
from ..check.user.kernel_launch import KernelLaunch
from ..core.dtypes import Array
from ..core.errors import Error, UnsupportedError
from ..numerics.bounds import Expected
from ..ops.spec.node import Node
from ..ops.spec.op import Op
from ..program.job import Output, Pass
from ..runtime import adapters
from ..runtime.executor import Adapter, Executor
from ..simulator.sanitizer.reruns import DRIVER
from ..wgsl.scopes import number_of
from ..wgsl.syntax import Declaration

RECORDED_ON = "as recorded on "
_TIMEOUT = 20.0
_OURS = rf"\b(workgroups|{PASSES})\b"  # A launch has these names for itself, so a variable must give way.
_MOST_UNUSED_BYTES = 2**16
_MOST_THREADS, _MOST_VARIABLE_BYTES = 2**12, 2**26


@dataclass(frozen=True)
class RecordedDevice(Adapter):
    """The device that an app ran on. It can run nothing more, so other work goes to this machine's adapter."""

    def executor(self) -> Executor:
        return adapters.choose().executor()

    def sandbox(self, timeout: float) -> Executor:
        return adapters.choose().sandbox(timeout)

    def check_binds(self, nbytes: int) -> None:
        """The app has bound them already."""

    def __str__(self) -> str:
        return f"{self.device} ({'software adapter, ' if self.software else ''}as recorded)"


@dataclass(frozen=True, eq=False)
class BoundBuffer:
    """The part of a buffer that a captured dispatch had bound.

    Attributes:
        group: The bind group.
        binding: The number in that group.
        buffer: A name for the whole buffer, which is the same wherever the app binds it.
        offset: Where the part starts, in bytes, with any dynamic offset.
        size: Its length in bytes.
        before: Its bytes before the dispatch, as an array of uint8.
        after: Its bytes afterwards.

    Examples:
        >>> from wgpulab.capture import example_app
        >>> bound = wl.capture(example_app)[0].bindings[0]
        >>> bound.before.view(np.float32)[:3].tolist(), bound.after.view(np.float32)[:3].tolist()
        ([0.0, 1.0, 2.0], [0.0, 2.0, 4.0])
    """

    group: int
    binding: int
    buffer: str
    offset: int
    size: int
    before: Array = field(repr=False)
    after: Array = field(repr=False)

    def overlaps(self, other: "BoundBuffer") -> bool:
        start, end = max(self.offset, other.offset), min(self.offset + self.size, other.offset + other.size)
        return self.buffer == other.buffer and start < end


@dataclass(frozen=True, eq=False)
class Recording:
    """All that a file says of one dispatch."""

    index: int
    label: str
    device: RecordedDevice
    source: str
    entry_point: str | None
    constants: Mapping[str, float]
    workgroups: tuple[int, ...]
    immediates: bytes
    bindings: Sequence[BoundBuffer] = ()
    left_out: str = "The recording ended before its buffers were read."
    is_invalid: bool = False


class CapturedDispatch(Kernel):
    """One dispatch of a capture. It is a Kernel like those from `Kernel.dispatch`.

    `wl.check` judges the result that the app's own device gave. With `adapter=`, or after an edit, it runs the
    dispatch on this machine instead.

    Examples:
        >>> from wgpulab.capture import example_app
        >>> dispatch = wl.capture(example_app)[0]
        >>> dispatch.label, dispatch.workgroups, wl.check(dispatch).verdict
        ('double', (4, 1, 1), 'exact')
    """

    def __init__(self, recording: Recording) -> None:
        name = re.sub(r"\W+", "_", recording.label, flags=re.ASCII).strip("_")[:60]
        # WGSL has `#` only in comments, and a stranger's `#include` must not read this machine's files.
        source = recording.source.replace("#", "\N{FULLWIDTH NUMBER SIGN}")
        if re.search(rf"(>|\boverride)\s*{_OURS}\s*[:=]", source):
            source = re.sub(_OURS, r"\1_", source)
        super().__init__(
            source if "\n" in source else source + "\n",  # One line could be taken for a path.
            name=name if name.isidentifier() else "dispatch",
            timeout=_TIMEOUT,
            target="wgpu" if recording.device.backend == "wgpu" else "webgpu",
        )
        self.signature = replace(self.signature, files=(replace(self.files[0], entry_point=recording.entry_point),))
        self._recording, self.refusal = recording, recording.left_out
        self._recorded_pass: tuple[Any, ...] = ()

    @classmethod
    def of(cls, recording: Recording) -> "CapturedDispatch":
        """Give the dispatch with its recorded values, or else with the `refusal` that says why that cannot be."""
        dispatch = cls(recording)
        try:
            return dispatch if dispatch.refusal else dispatch._bound()
        except Error as error:
            dispatch.refusal = str(error)
            return dispatch

    @property
    def op(self) -> Op | None:
        if self.refusal:
            raise UnsupportedError(f"Dispatch {self._recording.index} was left out. {self.refusal}")
        return super().op

    @property
    def label(self) -> str:
        """The label of its pipeline, or else of its shader, its pass or its entry point."""
        return self._recording.label

    @property
    def workgroups(self) -> tuple[int, ...]:
        """The counts of workgroups in x, y and z, also where the dispatch was indirect."""
        return self._recording.workgroups

    @property
    def constants(self) -> Mapping[str, float]:
        """The values that the pipeline gave to `override` constants."""
        return self._recording.constants

    @property
    def bindings(self) -> Sequence[BoundBuffer]:
        """The buffers that were bound, in the order of the app's bind groups."""
        return self._recording.bindings

    @cached_property
    def used(self) -> dict[str, BoundBuffer]:
        shader = self.files[0].shader
        reached = {each.name for each in shader.module.reached_from(shader.entry)}
        by_place, places = {(each.group, each.binding): each for each in self.bindings}, shader.places
        return {name: by_place[place] for name, place in places.items() if place in by_place and name in reached}

    def _bound(self) -> "CapturedDispatch":
        recording, shader = self._recording, self.files[0].shader
        values: dict[str, Any] = {"workgroups": recording.workgroups}
        for each in shader.module.declarations.values():
            if each.kind == "override" and (key := _key_of_override(each)) in recording.constants:
                values[each.name] = recording.constants[key]
            elif each.space == "immediate" and each.name in shader.arguments:
                values[each.name] = recording.immediates.ljust(min(each.type.size, _MOST_UNUSED_BYTES), b"\0")
        reached = {each.name for each in shader.module.reached_from(shader.entry)}
        for name in shader.places:
            if bound := self.used.get(name):
                values[name] = bound.before.data if name in shader.tensors else bound.before.tobytes()
            elif name in reached:
                raise UnsupportedError(f"The buffer of `{name}` was made before the recording began.")
            else:  # An app need not bind what the shader only declares.
                values[name] = bytes(min(max(shader.type_of(name).size, 16), _MOST_UNUSED_BYTES))
        if aliases := self._aliases():
            values = {name: x for name, x in values.items() if name not in aliases} | {PASSES: [aliases]}
        (one_pass,) = Binder(self.files, self.name).passes(values)
        _check_size(one_pass)
        self._recorded_pass = _without_buffers(one_pass)
        return cast(CapturedDispatch, self.dispatch(**values))

    def _aliases(self) -> dict[str, str]:
        """Name the bindings that are the same memory as an earlier one, if either is written. wgpu allows that."""
        shader, aliases = self.files[0].shader, dict[str, str]()
        stored = [(name, each) for name, each in self.used.items() if name in shader.tensors]
        for at, (name, own) in enumerate(stored):
            for first, other in stored[:at]:
                if own.overlaps(other) and {name, first} & shader.written:
                    if (own.offset, own.size) != (other.offset, other.size):
                        raise UnsupportedError(f"`{first}` and `{name}` overlap in part, which browsers refuse.")
                    aliases.setdefault(name, first)
        return aliases

    def adapter_for(self, asked: AdapterChoice) -> Adapter:
        device = self._recording.device
        return device if asked in (None, device.name) else adapters.choose(asked)

    def launch(self, op: Op, node: Node, adapter: Adapter, expected: Callable[[], Sequence[Expected]]) -> Launch:
        is_recorded = isinstance(adapter, RecordedDevice)
        launch = super().launch(op, node, adapters.choose() if is_recorded else adapter, expected)
        assert isinstance(launch, KernelLaunch)
        if not is_recorded or not self._is_as_recorded(launch):
            return launch
        names = {tensor: name for name, tensor in launch.binder.tensors.items()}
        outputs = [self.used.get(names[each]) for each in launch.job.outputs]
        changed = [
            f"The device changed `{name}`, which the shader never writes."
            for name, x in self.used.items()
            if self.signature.updates_inputs
            and x.after is not x.before
            and not any(y and x.overlaps(y) for y in outputs)
        ]
        after = {
            name: self.used[name].after[: x.nbytes].view(x.dtype.numpy).reshape(x.shape)
            if name in self.used
            else x.read()
            for x, name in names.items()
        }
        recorded = [Output(after[names[each]], 0, "".join(changed[:1])) for each in launch.job.outputs]
        return _RecordedLaunch(
            launch.adapter, self.name, launch.executor, launch.job, (), True, adapter, recorded, after
        )

    def _is_as_recorded(self, launch: KernelLaunch) -> bool:
        """Say whether the shader, the grid and every byte that it starts from are still the app's."""
        if list(map(_without_buffers, launch.passes)) != [self._recorded_pass]:
            return False
        return all(
            x.nbytes <= len(self.used[name].before) if x.data is None else _holds(x.read(), self.used[name].before)
            for name, x in launch.binder.tensors.items()
            if name in self.used
        )

    def as_python(self) -> str:
        is_whole = self.signature.updates_inputs and self.source == self.first_source
        return f"capture[{self._recording.index}]" if is_whole else super().as_python()

    def __repr__(self) -> str:
        return f"<Dispatch {self._recording.index}, {self.label or self.name}, of {self.workgroups} workgroups>"


def _check_size(one_pass: Pass) -> None:
    """Refuse a workgroup that no device runs, before the simulator allocates it. A file may claim anything."""
    module = wgsl.read(one_pass.source)
    entry = module.entry_point(one_pass.entry_point)
    threads = math.prod(module.workgroup_size(entry))
    variables = (x for each in module.reached_from(entry) for x in each.walk() if isinstance(x, Declaration))
    copies = {"workgroup": 1, "private": threads, "function": threads}
    if threads > _MOST_THREADS or sum(x.type.size * copies.get(x.space, 0) for x in variables) > _MOST_VARIABLE_BYTES:
        raise UnsupportedError("Its workgroup has more threads or more memory than any device allows.")


def _key_of_override(declaration: Declaration) -> str:
    number = number_of(declaration, "id")
    return str(declaration.name if number is None else number)


def _without_buffers(one_pass: Pass) -> tuple[Any, ...]:
    uniforms = [each.resource for each in one_pass.slots if isinstance(each.resource, bytes)]
    return one_pass.source, one_pass.grid, one_pass.entry_point, uniforms


def _holds(array: Array, raw: Array) -> bool:
    return np.array_equal(array.ravel().view(np.uint8), raw)


@dataclass(frozen=True)
class _RecordedLaunch(JobLaunch):
    """Its results are the recorded ones. Whatever else is done with its job happens on this machine."""

    cause_of_failure: ClassVar[str] = DRIVER
    device: Adapter | None = None
    results: Sequence[Output] = ()
    after: Mapping[str, Array] = field(default_factory=dict)

    def buffers(self) -> dict[str, Array]:
        return dict(self.after)

    @property
    def runs_on(self) -> Adapter | None:
        return self.device

    def run_against(self, wanted: Sequence[Array], from_zeros: bool = False) -> list[tuple[Output, Array | None]]:
        return [(each, None) for each in self.results]
