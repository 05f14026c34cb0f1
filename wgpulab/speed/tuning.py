"""Searching an op's variants, and their tile and workgroup sizes, for the fastest on one adapter."""

import itertools
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..check.arguments import make_case
from ..check.case import Case
from ..check.library import tuning_file
from ..check.library.subject import Library
from ..core.errors import Error, InputError
from ..core.progress import check_time_limit, run_to_end
from ..debug.sweep_results import PENDING
from ..ops.spec.variants import TEXTBOOK, variant_spec
from ..runtime import adapters
from ..runtime.executor import Adapter
from .race import Measurement, Race


def candidates(case: Case, adapter: Adapter) -> Iterator[str]:
    """Each different plan that can run the case. Those nearest to a variant's own sizes come first."""
    only = case.subject.text and case.subject.text.partition(":")[0]
    tunable = [each for each in case.declaration.kernels.variants if each.name not in TEXTBOOK]
    variants = [each for each in tunable if only in (None, each.name)]
    seen = set()
    for count in range(max((len(each.knobs) for each in variants), default=0) + 1):
        for variant in variants:
            for names in itertools.combinations(variant.knobs, count):
                for values in itertools.product(*(variant.knobs[name] for name in names)):
                    spec = variant_spec(variant.name, zip(names, values, strict=True))
                    try:
                        passes = replace(case, subject=Library(spec)).launch(adapter).passes
                    except Error:
                        continue
                    plan = tuple(
                        (each.source, each.grid, *(s.resource for s in each.slots if isinstance(s.resource, bytes)))
                        for each in passes
                    )
                    if plan not in seen:
                        seen.add(plan)
                        yield spec


class Tuning(Race):
    """A race of one case's plans, which remembers its winner when it ends."""

    def __init__(self, case: Case, adapter: Adapter, seconds: float) -> None:
        super().__init__([case], candidates(case, adapter), adapter)
        if not self.laps:
            case.launch(adapter)  # says why
            raise InputError(f"The {case.subject.name} variant is never tuned, since it is never chosen.", "variant")
        self._seconds = self._seconds_left = seconds

    def resume(self) -> None:
        super().resume()
        self._seconds_left = self._seconds

    def _contending(self) -> list[Measurement]:
        """It need not try every plan: the best of those that it had time for wins."""
        return [each for each in super()._contending() if each.verdict != PENDING]

    def advance(self, seconds: float) -> None:
        start = time.monotonic()
        super().advance(seconds)
        self._seconds_left -= time.monotonic() - start
        if self._seconds_left <= 0:
            self.cancel()
        if not self.is_running and self.best:
            tuning_file.remember(self.cases[0].node, self.adapter, self.best)


def tune(
    op: str | Case, /, *inputs: Any, adapter: Any = None, seconds: float = 60, progress: bool = True, **keywords: Any
) -> Race:
    """Find the fastest variant of an op for one case, with its tile and workgroup sizes, and remember it.

    Each setting is checked and timed, and those nearest to the defaults go first. The best becomes the default for
    these shapes, dtypes and attributes, on this adapter and driver. It is kept in `tuning.json` in the user's cache
    folder, or in the file that the environment variable `WGPULAB_TUNING` names. Delete that file to forget it.

    Parameters:
        op: An op's name, or a case.
        *inputs: Your own inputs, as in `wl.check`.
        adapter: The adapter to tune for, as in `wl.check`.
        seconds: How long to search. The best setting that was tried by then wins.
        progress: Whether to show a progress bar.
        **keywords: The other arguments of `wl.check`. A `variant` keeps the search to that variant. `naive` and
            `plain` are never tuned.

    Returns:
        The Race of the settings. Its `best` is the one that is remembered.

    Examples:
        >>> best = wl.tune("Softmax", shape=(4, 64), seconds=0.5).best
        >>> wl.check("Softmax", shape=(4, 64)).variant == best
        True
    """
    case = make_case(op, inputs, keywords)
    if not isinstance(case.subject, Library):
        raise InputError("wl.tune searches the library's own variants. wl.race times any others.", "variant")
    check_time_limit(seconds)
    result = Tuning(case, adapters.choose(adapter), seconds)
    run_to_end(result, "run", progress)
    return result
