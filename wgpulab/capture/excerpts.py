"""One dispatch as a capture of its own, so that it can be saved whole."""

import hashlib
from collections.abc import Iterator
from typing import Any

from ..check.arguments import make_case
from ..check.checking import judged
from ..check.dispatch.reference import SIMULATOR
from ..check.results.report import Report
from ..check.user.kernel import Kernel
from ..core.errors import UnsupportedError
from ..core.shapes import round_up
from ..program import Tensor
from . import file_format
from .file_format import framed
from .recorded import RECORDED_ON


def of_dispatch(dispatch: Kernel) -> bytes:
    """Give the file with its recorded result. One that was not recorded is run now."""
    return of_report(judged(make_case(dispatch, [], {}), None))


def of_report(report: Report) -> bytes:
    if not (report.case and report.case.reference is SIMULATOR and report.launch):
        raise UnsupportedError(f"Only a dispatch saves as {file_format.SUFFIX}. Make one with kernel.dispatch(...).")
    if len(report.launch.passes) > 1:
        raise UnsupportedError("This dispatch has several passes. Save it as .py, .md or .html.")
    return b"".join([file_format.START, *_records(report), file_format.END])


def _records(report: Report) -> Iterator[bytes]:
    assert report.launch and report.adapter
    job, adapter = report.launch.of_job().job, report.adapter
    (one_pass,), stored = job.passes, dict[str, bytes]()

    def store(data: bytes) -> str:
        whole_words = data.ljust(round_up(len(data), 4), b"\0")
        stored[key := hashlib.sha256(whole_words).hexdigest()] = whole_words
        return key

    results = {tensor: each.got for tensor, each in zip(job.outputs, report.comparisons, strict=True)}
    bindings, before, after = list[dict[str, Any]](), [], []
    for slot in (each for each in one_pass.slots if each.kind != "immediate"):
        held = slot.resource
        assert isinstance(held, bytes | Tensor)
        before.append(store(held if isinstance(held, bytes) else held.read().tobytes()))
        after.append(store(results[held].tobytes()) if isinstance(held, Tensor) and held in results else None)
        buffer = str(next(at for at, each in enumerate(one_pass.slots) if each.resource is held))
        size = len(stored[before[-1]])
        bindings.append({"group": slot.group, "binding": slot.binding, "buffer": buffer, "offset": 0, "size": size})
    device = {"name": adapter.device, "host": adapter.driver.removeprefix(RECORDED_ON)}
    yield framed({"type": "device", "id": "0", "api": one_pass.target, "software": adapter.software, **device})
    yield framed({"type": "shader", "id": "0", "code": one_pass.source})
    launch = {"entry_point": one_pass.entry_point, "workgroups": one_pass.grid, "immediates": [*one_pass.immediates]}
    names = {"id": "0", "device": "0", "shader": "0", "number": 0, "label": one_pass.name}
    yield framed({"type": "dispatch", **names, **launch, "constants": {}, "bindings": bindings})
    yield from (framed({"type": "data", "id": key}, data) for key, data in stored.items())
    yield framed({"type": "result", "id": "0", "before": before, "after": after})
