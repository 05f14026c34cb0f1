"""GPU time, from timestamp queries. A host clock would mostly measure Python."""

from collections.abc import Sequence

import numpy as np

from ...core.errors import UnsupportedError
from ...program.job import Job
from . import pacing, private
from .device import Device
from .execution import Command, Execution, loaded
from .memory import QUERIES
from .transfers import submit_and_read

_SAMPLE_SECONDS = 0.01
_MOST_RUNS_PER_SAMPLE = 32


def time_job(device: Device, job: Job, samples: int) -> list[float]:
    """The seconds that one run of the job takes, `samples` times over."""
    if "timestamp-query" not in device.adapter.features:
        raise UnsupportedError(f"{device.adapter} has no timestamp queries, so it cannot be timed.", "adapter")
    with loaded(device, job, pacing.execution_for) as execution:
        _time_runs(execution, 1)  # some drivers compile at the first dispatch
        runs = int(np.clip(_SAMPLE_SECONDS / max(first := _time_runs(execution, 1), 1e-9), 1, _MOST_RUNS_PER_SAMPLE))
        kept = [first] if runs == 1 else []
        return kept + [_time_runs(execution, runs) / runs for _ in range(samples - len(kept))]


def _time_runs(execution: Execution, runs: int) -> float:
    return sum(_time_batch(execution, batch) for batch in execution.batches(runs))


def _time_batch(execution: Execution, batch: Sequence[Command]) -> float:
    device = execution.device.native
    queries = device.create_query_set(type="timestamp", count=2)
    stamps = {"query_set": queries, "beginning_of_pass_write_index": 0, "end_of_pass_write_index": 1}
    execution.device.submit(execution.encode(batch, stamps))

    resolved = execution.take(16, QUERIES)
    encoder = device.create_command_encoder()
    encoder.resolve_query_set(queries, 0, 2, resolved.native, 0)
    start, end = map(int, submit_and_read(execution.device, encoder, [(resolved, 16)])[0].view(np.uint64))
    if not end or end < start:
        raise UnsupportedError(
            f"The timestamps of {execution.device.adapter} are not usable ({start}, then {end}), so it cannot be "
            "timed. Checks do not need them.",
            "adapter",
        )
    return (end - start) * private.seconds_per_tick(device.queue)
