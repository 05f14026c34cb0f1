"""Time on the host's clock."""

import statistics
import time
from collections.abc import Callable

WARM_RUNS = 30


def wall_seconds(run: Callable[[], object], runs: int = WARM_RUNS) -> float:
    """The median."""
    samples = []
    for _ in range(runs):
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)
