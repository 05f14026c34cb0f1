"""Records what a program dispatches through wgpu-py. It sends the same records as capture/recorder.js."""

import hashlib
import inspect
import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any
from unittest import mock
from weakref import WeakKeyDictionary

from . import drivers, private

_MAP_READ, _COPY_SRC, _COPY_DST, _UNIFORM, _STORAGE, _INDIRECT = 1, 4, 8, 64, 128, 256


@dataclass
class _Encoder:
    device: Any
    dispatches: list[dict[str, Any]] = field(default_factory=list)
    filtered: int = 0


@dataclass
class _Pass:
    encoder: Any
    begin: Callable[..., Any]
    labels: list[str]
    timestamps: Any
    open: Any = None  # This empty pass is open for as long as the app's would be, so that the app gets its errors.
    pipeline: Any = None
    groups: dict[int, tuple[Any, list[int]]] = field(default_factory=dict)
    immediates: bytearray = field(default_factory=bytearray)

    def stamp(self, which: str) -> Any:
        """Encode an empty pass that writes one of the app's timestamps, if it asked for that."""
        index = self.timestamps and self.timestamps.get(which)
        writes = None if index is None else {"query_set": self.timestamps["query_set"], which: index}
        (empty := self.begin(timestamp_writes=writes)).end()
        return empty


class WgpuRecorder:
    """Each `_on_` method stands in for wgpu's of that name. It gets a call of that, the object, and the arguments."""

    def __init__(self, emit: Callable[..., None], label: str, span: range | None, max_bytes: int) -> None:
        self._emit, self._label, self._span, self._max_bytes = emit, label.lower(), span, max_bytes
        self._known: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()
        self._usage_asked: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._ids, self._encoded = map(str, itertools.count()), 0
        self._stored: set[str] = set()
        self._bytes = 0  # These are stored, or wait on the device to be read.

    @contextmanager
    def installed(self) -> Iterator[None]:
        drivers.handles()  # This lets wgpu see the same drivers as wgpulab does.
        from wgpu import BufferUsage
        from wgpu.backends.wgpu_native import GPUBuffer, GPUCommandEncoder, GPUComputePassEncoder, GPUDevice, GPUQueue

        made = (
            "buffer shader_module compute_pipeline compute_pipeline_async bind_group_layout bind_group command_encoder"
        )
        in_pass = "set_pipeline set_bind_group set_immediates push_debug_group pop_debug_group insert_debug_marker end"
        methods = {
            GPUDevice: [f"create_{each}" for each in made.split()],
            GPUCommandEncoder: ["begin_compute_pass", "finish"],
            GPUComputePassEncoder: [*in_pass.split(), "dispatch_workgroups", "dispatch_workgroups_indirect"],
            GPUQueue: ["submit"],
        }
        self._create_buffer, self._usages, real_usage = GPUDevice.create_buffer, BufferUsage, GPUBuffer.usage.fget
        with ExitStack() as patches:
            # Some apps pool their buffers by usage.
            usage = property(lambda buffer: self._usage_asked.get(buffer) or real_usage(buffer))
            patches.enter_context(mock.patch.object(GPUBuffer, "usage", usage))
            for kind, name in ((kind, name) for kind, names in methods.items() for name in names):
                patches.enter_context(mock.patch.object(kind, name, self._wrapped(kind, name)))
            yield

    def _wrapped(self, kind: type, name: str) -> Callable[..., Any]:
        original, replacement = getattr(kind, name), getattr(self, f"_on_{name}")
        signature, is_of_pass = inspect.signature(original), "Pass" in kind.__name__

        @wraps(original)
        def method(target: Any, *given: Any, **named: Any) -> Any:
            if is_of_pass and not (target in self._known and self._known[target].open):
                return original(target, *given, **named)
            (arguments := signature.bind(target, *given, **named)).apply_defaults()
            if is_of_pass:
                return replacement(self._known[target], *arguments.args[1:])
            return replacement(partial(original, target), target, *arguments.args[1:], **arguments.kwargs)

        return method

    def _noted(self, made: Any, facts: Any) -> Any:
        self._known[made] = facts
        return made

    def _device_id(self, device: Any) -> str:
        if device not in self._known:
            info, self._known[device] = device.adapter.info, next(self._ids)
            facts = {"name": info["device"], "host": info["description"], "software": info["adapter_type"] == "CPU"}
            self._emit({"type": "device", "id": self._known[device], "api": "wgpu", **facts})
        return str(self._known[device])

    def _on_create_buffer(self, create: Any, device: Any, usage: Any, **rest: Any) -> Any:
        self._device_id(device)
        names = usage.split("|") if isinstance(usage, str) else ()
        flags = sum(self._usages[name] for name in {*map(str.strip, names)}) if names else int(usage)
        buffer = create(usage=flags | _COPY_SRC if flags & (_STORAGE | _UNIFORM | _INDIRECT) else flags, **rest)
        self._usage_asked[buffer] = flags
        return self._noted(buffer, next(self._ids))

    def _on_create_shader_module(self, create: Any, device: Any, code: Any, **rest: Any) -> Any:
        return self._noted(create(code=code, **rest), {"code": code if isinstance(code, str) else None})

    def _on_create_compute_pipeline(self, create: Any, device: Any, compute: Any, **rest: Any) -> Any:
        return self._noted(
            create(compute=compute, **rest), {**compute, "constants": {**(compute.get("constants") or {})}}
        )

    def _on_create_compute_pipeline_async(self, create: Any, device: Any, **arguments: Any) -> Any:
        promise = create(**arguments)
        self._on_create_compute_pipeline(lambda **_: promise.sync_wait(), device, **arguments)
        return promise

    def _on_create_bind_group_layout(self, create: Any, device: Any, entries: Any, **rest: Any) -> Any:
        dynamic = sorted(x["binding"] for x in entries if (x.get("buffer") or {}).get("has_dynamic_offset"))
        return self._noted(create(entries=entries, **rest), dynamic)

    def _on_create_bind_group(self, create: Any, device: Any, layout: Any, entries: Any, **rest: Any) -> Any:
        ranges, dynamic = [], self._known.get(layout, [])
        for number, resource in ((x["binding"], x["resource"]) for x in entries):
            given = resource if hasattr(resource, "get") else {"buffer": resource}
            if (buffer := given["buffer"]) in self._known:
                offset, position = int(given.get("offset") or 0), dynamic.index(number) if number in dynamic else None
                ranges.append((int(number), buffer, offset, int(given.get("size") or buffer.size - offset), position))
        return self._noted(create(layout=layout, entries=entries, **rest), ranges)

    def _on_create_command_encoder(self, create: Any, device: Any, **rest: Any) -> Any:
        return self._noted(create(**rest), _Encoder(device))

    def _on_begin_compute_pass(self, begin: Any, encoder: Any, label: str, timestamp_writes: Any) -> Any:
        """No buffer can be copied inside a pass. So the app's pass ends at once, and each dispatch gets its own."""
        if encoder not in self._known:
            return begin(label=label, timestamp_writes=timestamp_writes)
        own = _Pass(encoder, partial(begin, label=label), [label], timestamp_writes)
        ended, own.open = own.stamp("beginning_of_pass_write_index"), own.begin()
        return self._noted(ended, own)

    def _on_end(self, own: _Pass) -> None:
        real, own.open = own.open, None
        for label in own.labels[1:]:
            real.push_debug_group(label)
        real.end()
        own.stamp("end_of_pass_write_index")

    def _on_set_pipeline(self, own: _Pass, pipeline: Any) -> None:
        own.pipeline = pipeline

    def _on_set_bind_group(self, own: _Pass, index: int, group: Any, offsets: Any, start: Any, length: Any) -> None:
        own.groups[int(index)] = group, [int(x) for x in offsets][start:][:length]

    def _on_set_immediates(self, own: _Pass, at: int, data: Any, start: int, size: int | None) -> None:
        given = bytes(memoryview(data))[start:][:size]
        own.immediates = own.immediates.ljust(at, b"\0")
        own.immediates[at : at + len(given)] = given

    def _on_push_debug_group(self, own: _Pass, label: str) -> None:
        own.labels.append(label)

    def _on_pop_debug_group(self, own: _Pass) -> None:
        if own.labels[1:]:
            own.labels.pop()
        else:
            own.open.pop_debug_group()

    def _on_insert_debug_marker(self, own: _Pass, label: str) -> None:
        """It changes nothing that runs."""

    def _on_dispatch_workgroups(self, own: _Pass, *counts: int) -> None:
        self._between(own, lambda real: real.dispatch_workgroups(*counts), list(map(int, counts)), None)

    def _on_dispatch_workgroups_indirect(self, own: _Pass, buffer: Any, offset: int) -> None:
        self._between(own, lambda real: real.dispatch_workgroups_indirect(buffer, offset), None, (buffer, offset, 12))

    def _between(self, own: _Pass, *dispatch: Any) -> None:
        own.open.end()
        self._record(own, *dispatch)
        own.open = own.begin()

    def _record(self, own: _Pass, dispatch: Callable[[Any], None], workgroups: Any, indirect: Any) -> None:
        def run() -> None:
            real = own.begin()
            if own.pipeline:
                real.set_pipeline(own.pipeline)
            for index, (group, offsets) in own.groups.items():
                real.set_bind_group(index, group, offsets)
            if own.immediates:
                real.set_immediates(0, own.immediates, 0, len(own.immediates))
            dispatch(real)
            real.end()

        def copy(buffer: Any, offset: int, size: int) -> Any:
            length = max(min(size + 3, buffer.size - offset), 0) // 4 * 4
            target = self._create_buffer(encoder.device, size=length, usage=_MAP_READ | _COPY_DST)
            own.encoder.copy_buffer_to_buffer(buffer, offset, target, 0, length)
            return target

        encoder, stage = self._known[own.encoder], self._known.get(own.pipeline, {}) if own.pipeline else {}
        module, number, self._encoded = stage.get("module"), self._encoded, self._encoded + 1
        named = [*(x.label for x in (own.pipeline, module) if x), *own.labels[::-1], stage.get("entry_point")]
        labels = [each for each in named if each]
        if (self._span is not None and number not in self._span) or self._label not in "\n".join(labels).lower():
            encoder.filtered += 1
            return run()
        ranges = [
            (index, binding, buffer, offset + (0 if dynamic is None else offsets[dynamic]), size)
            for index, (group, offsets) in sorted(own.groups.items())
            for binding, buffer, offset, size, dynamic in self._known.get(group, [])
        ]
        header = {
            "type": "dispatch",
            "id": next(self._ids),
            "device": self._device_id(encoder.device),
            "number": number,
            "label": next(iter(labels), ""),
            "entry_point": stage.get("entry_point"),
            "constants": {str(key): float(x) for key, x in stage.get("constants", {}).items()},
            "workgroups": workgroups,
            "immediates": list(own.immediates),
            "bindings": [
                {"group": group, "binding": binding, "buffer": self._known[buffer], "offset": offset, "size": size}
                for group, binding, buffer, offset, size in ranges
            ],
        }
        shader, size = self._known.get(module) if module else None, 2 * sum(each[-1] for each in ranges)
        encoder.dispatches.append(made := {"header": header, "shader": shader})
        if not (shader and shader["code"]) or (indirect and indirect[0] not in self._known):
            made["left_out"] = "Its shader is not WGSL, or it uses objects that were made before the recording began."
        elif self._bytes + size > self._max_bytes:
            made["left_out"] = f"Its buffers would take the recording past its limit of {self._max_bytes:,} bytes."
        if "left_out" in made:
            return run()
        self._bytes += size
        made |= {"size": size, "before": [copy(*x[2:]) for x in ranges], "counts": indirect and copy(*indirect)}
        run()
        made["after"] = [copy(*x[2:]) if x[2].usage & _STORAGE else None for x in ranges]

    def _on_finish(self, finish: Any, encoder: Any, **rest: Any) -> Any:
        with self._errors_noted([encoder]):
            return self._noted(finish(**rest), self._known.get(encoder))

    def _on_submit(self, submit: Any, queue: Any, command_buffers: Any) -> None:
        with self._errors_noted(command_buffers):
            submit(command_buffers)
        self._send(command_buffers, has_run=True)

    @contextmanager
    def _errors_noted(self, holders: Any) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._emit({"type": "error", "message": str(error), "caught": True})
            self._send(holders, has_run=False)
            raise

    def _send(self, holders: Any, has_run: bool) -> None:
        for encoder in filter(None, [self._known.pop(each, None) for each in holders]):
            if encoder.filtered:
                self._emit({"type": "filtered", "count": encoder.filtered, "next": self._encoded})
            for made in encoder.dispatches:
                if (shader := made["shader"] or {}).get("code") and "id" not in shader:
                    shader["id"] = next(self._ids)
                    self._emit({"type": "shader", **shader})
                self._emit({**made["header"], "shader": shader.get("id")})
                self._bytes -= made.get("size", 0)
                self._emit({"type": "result", "id": made["header"]["id"], **self._result(made, has_run)})

    def _result(self, made: dict[str, Any], has_run: bool) -> dict[str, Any]:
        if "left_out" in made or not has_run:
            return {"left_out": made["left_out"]} if has_run else {"invalid": True}
        counts = made["counts"] and memoryview(_read(made["counts"])).cast("I").tolist()
        return {"workgroups": counts} | {x: [y and self._store(_read(y)) for y in made[x]] for x in ("before", "after")}

    def _store(self, data: bytes) -> str:
        if (key := hashlib.sha256(data).hexdigest()) not in self._stored:
            self._stored.add(key)
            self._bytes += len(data)
            self._emit({"type": "data", "id": key}, data)
        return key


def _read(copy: Any) -> bytes:
    private.map_submitted(copy)
    data = bytes(copy.read_mapped(copy=False))
    copy.destroy()
    return data
