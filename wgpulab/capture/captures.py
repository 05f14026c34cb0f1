"""The dispatches of one run of an app."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, overload

import numpy as np
from tqdm import tqdm

from ..core.dtypes import Array
from ..core.errors import Error
from ..core.progress import run_to_end
from . import file_format
from .file_format import Fields
from .recorded import RECORDED_ON, BoundBuffer, CapturedDispatch, RecordedDevice, Recording
from .results import CaptureReport, counted, plan_check

_MOST_LISTED = 10
INVALID = "It never ran, since the commands that held it were invalid."


class Capture(Sequence[CapturedDispatch]):
    """The compute dispatches of one run of an app, in the order in which they ran. It holds the app's data.

    Each item goes to `wl.check`, `wl.bench` or `wl.Explorer`. One that was left out raises its reason there.

    Attributes:
        errors: WebGPU's errors that the app did not catch, and whatever else went wrong in it.
        caught_errors: WebGPU's errors that it caught in an error scope.
        filtered: How many more dispatches the filters passed over.
        result: The value of `until` for a page, the output of a Node script, or what a function returned. A file
            does not keep it.

    Examples:
        >>> from wgpulab.capture import example_app
        >>> capture = wl.capture(example_app)
        >>> [dispatch.label for dispatch in capture]
        ['double', 'running sum']
    """

    def __init__(self, contents: bytes, name: str = "the recording", result: Any = None) -> None:
        self.contents, self.result = contents, result
        self.errors: list[str] = []
        self.caught_errors: list[str] = []
        self.filtered = 0
        self.devices: dict[str, RecordedDevice] = {}
        shaders: dict[str | None, str] = {None: ""}
        stored: dict[str | None, Array] = {}
        made: dict[str, tuple[Recording, Fields]] = {}
        for kind, fields, data in file_format.records(contents, name):
            match kind:
                case "device":
                    self.devices[fields.get("id", str)] = _device(fields)
                case "shader":
                    shaders[fields.get("id", str)] = fields.get("code", str)
                case "data":
                    stored[fields.get("id", str)] = np.frombuffer(data, np.uint8)
                case "dispatch":
                    if (key := fields.get("id", str)) in made:
                        raise fields.damage("id", key)
                    device = fields.among("device", fields.get("device", str), self.devices)
                    source = fields.among("shader", fields.get("shader", str | None), shaders)
                    made[key] = _recording(len(made), device, source, fields), fields
                case "result":
                    recording, own = fields.among("id", key := fields.get("id", str), made)
                    made[key] = _with_result(recording, own, fields, stored), own
                case "error":
                    (self.caught_errors if fields.get("caught", bool) else self.errors).append(
                        fields.get("message", str).strip()
                    )
                case "filtered":
                    self.filtered += fields.get("count", int)
                case _ if kind != "start":
                    raise fields.damage("type", kind)
        self.recordings = [recording for recording, _ in made.values()]

    def __len__(self) -> int:
        return len(self.recordings)

    @overload
    def __getitem__(self, index: int) -> CapturedDispatch: ...

    @overload
    def __getitem__(self, index: slice) -> list[CapturedDispatch]: ...

    def __getitem__(self, index: int | slice) -> CapturedDispatch | list[CapturedDispatch]:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        return CapturedDispatch.of(self.recordings[index])

    @property
    def left_out(self) -> dict[int, str]:
        """Why each dispatch that cannot be checked was left out, by its index. One that uses a texture is."""
        return {at: each.refusal for at, each in enumerate(self) if each.refusal}

    def writers(self, index: int) -> dict[str, int | None]:
        """Find the dispatch that last wrote each buffer of this one.

        Parameters:
            index: The dispatch's index.

        Returns:
            For each storage buffer's name, the writer's index, or None if the app filled the buffer itself. A
                buffer that is a whole copy of an earlier result leads to that result's writer.

        Examples:
            >>> from wgpulab.capture import example_app
            >>> wl.capture(example_app).writers(1)
            {'x': 0, 'y': None}
        """
        index, found = range(len(self))[index], dict[str, int | None]()
        dispatch = CapturedDispatch(self.recordings[index])
        with suppress(Error):  # Its shader cannot be read.
            for name, bound in dispatch.used.items():
                if name in dispatch.files[0].shader.tensors:
                    found[name] = next(self._writers(index, bound), None)
        return found

    def _writers(self, index: int, bound: BoundBuffer) -> Iterator[int]:
        for recording in reversed(self.recordings[:index]):
            # Equal bytes are stored once, so they are one object.
            for other in (each for each in recording.bindings if each.after is not each.before):
                if other.after is bound.before or (other.overlaps(bound) and _has_kept(bound, other)):
                    yield recording.index

    def check(self, *, adapter: Any = None, progress: bool = True, **options: Any) -> CaptureReport:
        """Check every dispatch, each on the very bytes that it started from.

        Parameters:
            adapter: Where to run the dispatches again, as in `wl.check`. By default none runs again, and the results
                of the app's own device are judged.
            progress: Whether to show a progress bar. An interrupt keeps the results so far.
            **options: `hazards`, or a tolerance, as in `wl.check`. And `allow`, which waives a kind of hazard in every
                shader, on the lines that have some text or number, as in `{"race": ["done = true"]}`.

        Returns:
            A verdict for each dispatch, with the findings that are alike in groups.

        Examples:
            >>> from wgpulab.capture import example_app
            >>> report = wl.capture(example_app).check()
            >>> report.ok, report.first_wrong.label, report.first_wrong.hazards[0].kind
            (False, 'running sum', 'race')
        """
        report = plan_check(self, adapter=adapter, **options)
        run_to_end(report, "dispatch", progress)
        return report

    def __repr__(self) -> str:
        labels = list(dict.fromkeys(each.label for each in self.recordings if each.label))
        more = f" and {len(labels) - _MOST_LISTED:,} more" if len(labels) > _MOST_LISTED else ""
        size = tqdm.format_sizeof(len(self.contents), "B")
        lines = [f"A capture of {counted(len(self))}, in {size}, on {self.ran_on}."]
        lines += [f"Labels: {', '.join(labels[:_MOST_LISTED])}{more}."] if labels else []
        lines += [f"The filters passed over {self.filtered:,} more."] if self.filtered else []
        lines += [f"Error: {each}" for each in list(dict.fromkeys(self.errors))[:3]]
        left_out = [each for each in self.recordings if each.left_out]
        lines += [f"{counted(len(left_out))} left out, from {x.index} on. {x.left_out}" for x in left_out[:1]]
        return "\n".join(lines)

    @property
    def ran_on(self) -> str:
        """The devices that the app used, in words."""
        return " and ".join(dict.fromkeys(str(each.device) for each in self.recordings)) or "no device"


def _has_kept(later: BoundBuffer, earlier: BoundBuffer) -> bool:
    """Say whether the earlier binding changed the bytes that the two share, and the later one found them so."""
    start, end = max(later.offset, earlier.offset), min(later.offset + later.size, earlier.offset + earlier.size)
    own, found = (slice(start - x.offset, end - x.offset) for x in (earlier, later))
    return earlier.before[own].tobytes() != earlier.after[own].tobytes() == later.before[found].tobytes()


def _device(fields: Fields) -> RecordedDevice:
    name, host, is_software = fields.get("name", str), fields.get("host", str), fields.get("software", bool)
    api = fields.get("api", str)
    return RecordedDevice("recorded", name or "an unnamed GPU", RECORDED_ON + host, api, is_software, frozenset(), {})


def _recording(index: int, device: RecordedDevice, source: str, fields: Fields) -> Recording:
    constants, immediates = fields.get("constants", dict, {}), fields.listed("immediates", int, [])
    if not all(isinstance(each, int | float) for each in constants.values()):
        raise fields.damage("constants", constants)
    if max(immediates, default=0) > 255:
        raise fields.damage("immediates", immediates)
    label, entry_point = fields.get("label", str, ""), fields.get("entry_point", str | None)
    # A count that is not valid is the app's fault, and its commands then never run.
    counts = fields.get("workgroups", list | None) or []
    workgroups = tuple(each if type(each) is int else -1 for each in counts)
    return Recording(index, label, device, source, entry_point, constants, workgroups, bytes(immediates))


def _with_result(recording: Recording, own: Fields, result: Fields, stored: dict[str | None, Array]) -> Recording:
    if result.get("invalid", bool, False):
        return replace(recording, left_out=INVALID, is_invalid=True)
    if left_out := result.get("left_out", str, ""):
        return replace(recording, left_out=left_out)
    places, befores, afters = (
        own.listed("bindings", dict),
        result.listed("before", str),
        result.listed("after", str | None),
    )
    if not len(places) == len(befores) == len(afters):
        raise result.damage("before", befores)
    bindings = []
    for place, before_id, after_id in zip((Fields(x, own.where) for x in places), befores, afters, strict=True):
        before, after = result.among("before", before_id, stored), result.among("after", after_id or before_id, stored)
        if len(before) != len(after) or abs(len(before) - place.get("size", int)) > 3:
            raise place.damage("size", place.get("size", int))
        group, binding, offset, size = (place.get(name, int) for name in ("group", "binding", "offset", "size"))
        bindings.append(BoundBuffer(group, binding, place.get("buffer", str), offset, size, before, after))
    is_indirect = result.get("workgroups", list | None)
    workgroups = tuple(result.listed("workgroups", int)) if is_indirect else recording.workgroups
    return replace(recording, bindings=bindings, workgroups=workgroups, left_out="")
