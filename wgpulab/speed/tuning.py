"""Searching for a kernel's fastest setting that is right, on one adapter."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tabulate import tabulate

from ..check.arguments import make_case
from ..check.case import Case
from ..check.library.subject import Library
from ..check.results.report import JSON_VERSION
from ..check.roles import Subject
from ..check.user.kernel import Kernel
from ..core.errors import InputError
from ..core.progress import check_time_limit, run_to_end
from ..runtime import adapters
from ..runtime.executor import Adapter
from .race import Race, cases_at
from .spaces import KernelSpace, LibrarySpace, Space
from .tournament import Tournament
from .trials import Stage, Trial, is_clearly_faster

_ROWS_PRINTED = 10
_STATUS = {
    Stage.TIMED: "It was timed, but not checked.",
    Stage.VALUES_RIGHT: "Its values are right, but it was not examined for hazards.",
    Stage.PASSED: "It passed every check.",
}


class Tuning(Race):
    """The result of `wl.tune`. It is a Race of the settings that were tried, and draws time against each parameter.

    Only a setting that has passed a whole check, hazards included, has a rank. `unranked` says why each other has none.

    Examples:
        >>> tuning = wl.tune("Softmax", shape=(4, 64), seconds=0.5)
        >>> tuning.best == tuning.ranking[0]
        True
    """

    def __init__(self, cases: Sequence[Case], space: Space, adapter: Adapter, seconds: float) -> None:
        super().__init__(cases, [], adapter)
        self._space, self._tournament = space, Tournament(cases, space, adapter, seconds)
        self._trials, self._is_running = self._tournament.trials, True

    @property
    def is_running(self) -> bool:
        """Whether any work is waiting for `advance` to do it."""
        return self._is_running

    @property
    def progress(self) -> tuple[int, int]:
        return len(self._trials), len(self._space.settings)

    def cancel(self) -> None:
        self._is_running = False

    def resume(self) -> None:
        """Let `advance` go on after an interrupt. If the time had run out, it searches for as long again.

        Examples:
            >>> tuning = wl.tune("Relu", shape=64, seconds=0.1)
            >>> tuning.resume()
            >>> tuning.advance()
            >>> tuning.is_running
            False
        """
        if self._tournament.is_over:
            self._tournament.extend()
        self._is_running = True

    def advance(self, seconds: float = float("inf")) -> None:
        """Do the work that is waiting, as it is after `resume`.

        Parameters:
            seconds: About how long to work before returning. By default it finishes.

        Examples:
            >>> tuning = wl.tune("Relu", shape=64, seconds=0.1)
            >>> while tuning.is_running:
            ...     tuning.advance(seconds=1)
        """
        deadline = time.monotonic() + seconds
        try:
            while self._is_running and time.monotonic() < deadline:
                self._tournament.step()
                self._is_running = not self._tournament.is_over
                if not self._is_running and self._winner:
                    self._space.remember(self.cases[0], self.adapter, self._winner.setting)
        finally:
            self.laps = [lap for trial in self._trials for lap in trial.laps]

    @property
    def _winner(self) -> Trial | None:
        return next(iter(self._tournament.ranked()), None)

    @property
    def _portable(self) -> Trial | None:
        return next((each for each in self._tournament.ranked() if not each.limits), None)

    @property
    def best(self) -> Any:
        """The fastest setting that is right, or None if none is. After a tie, it is the starting one.

        For a Kernel it is a dict of the parameters, and for an op of the library it is the name of a variant.
        """
        return self._winner and self._space.answer(self._winner.setting)

    @property
    def best_portable(self) -> Any:
        """The fastest setting that is right and fits WebGPU's default limits, or None if none that was tried does."""
        return self._portable and self._space.answer(self._portable.setting)

    @property
    def kernel(self) -> Any:
        """Your Kernel with the best setting, or None. For an op of the library, it is what `variant=` takes."""
        return self._winner and self._tournament.subject(self._winner.position)

    @property
    def gain(self) -> float | None:
        """How many times as fast as the starting setting the best one is. It is 1 if the difference is only noise.

        It is None if the two were not timed in turn, as when the starting setting fails.
        """
        if not (winner := self._winner) or winner is (start := self._trials[0]):
            return 1.0 if winner else None
        if not (start.stage and start.rounds and winner.rounds):
            return None
        is_clear = is_clearly_faster(winner, start) or is_clearly_faster(start, winner)
        return self._tournament.ratio(start) / self._tournament.ratio(winner) if is_clear else 1.0

    @property
    def _tied(self) -> list[Trial]:
        if not (winner := self._winner) or not winner.rounds:
            return []
        others = (each for each in self._trials if each.stage and each.rounds and each is not winner)
        return [x for x in others if not is_clearly_faster(winner, x) and not is_clearly_faster(x, winner)]

    @property
    def is_tie(self) -> bool:
        """Whether the starting setting and the best of the others are as fast, within the noise of the clock."""
        return self.gain == 1 and bool(self._tied)

    @property
    def means(self) -> dict[str, float]:
        """Each ranked setting's time over the best one's, as a geometric mean of the shapes."""
        ranked, ratio = self._tournament.ranked(), self._tournament.ratio
        return {each.label: ratio(each) / ratio(ranked[0]) for each in ranked}

    @property
    def unranked(self) -> dict[str, str]:
        """Why each of the other settings that were tried has no rank."""
        return {each["label"]: each["status"] for each in self.rows() if not each["rank"]}

    def rows(self) -> Iterator[dict[str, Any]]:
        """Describe each setting that was tried: the ranked ones, the others that ran, and then those that failed."""
        ranks, ratio = {x: at for at, x in enumerate(self._tournament.ranked(), 1)}, self._tournament.ratio
        rest = sorted((x for x in self._trials if x not in ranks), key=lambda x: ratio(x) if x.stage else float("inf"))
        for trial in (order := [*ranks, *rest]):
            own = _STATUS.get(trial.stage) if self._tournament.may_win(trial) else "It is not in the space."
            yield {
                "setting": trial.setting,
                "label": trial.label,
                "rank": ranks.get(trial),
                "is_start": not trial.position,
                "relative_time": ratio(trial) / ratio(order[0]) if trial.stage else None,
                "gpu_seconds": [lap.timing and lap.timing.gpu_seconds for lap in trial.laps],
                "limits": trial.limits,
                "status": trial.failure or own,
            }

    @property
    def summary(self) -> str:
        """The outcome in a sentence."""
        is_over, winner, gain = self._tournament.is_over, self._winner, self.gain
        if not winner:
            return f"No setting has passed a whole check{'' if is_over else ' yet'}."
        if not is_over:
            return f"So far, {winner.label} is the fastest setting that has passed a whole check."
        start, won = self._trials[0], f"{winner.label} is the fastest setting that is right"
        if gain is None:
            return f"{won}." if start.stage else f"{won}. The starting one, {start.label}, fails."
        if self.is_tie:
            other = self._tied[0] if winner is start else winner
            return f"It is a tie: the starting setting, {start.label}, is as fast as {other.label}, within the noise."
        if winner is start:
            return f"Of those tried, the starting setting, {start.label}, is the fastest that is right."
        change = f"{gain:.2f} times as fast as" if gain > 1 else f"{1 / gain:.2f} times as slow as"
        return f"{won}, and {change} the starting one, {start.label}."

    @property
    def remarks(self) -> list[str]:
        """How much was tried, and what else to know about the winner, in sentences."""
        (tried, total), winner, portable = self.progress, self._winner, self._portable
        failed = sum(not each.stage for each in self._trials)
        lines = [f"Tried {tried:,} of {total:,} settings" + (f", and {failed:,} failed." if failed else ".")]
        if not self._is_running and (tried < total or not self._tournament.is_over):
            lines[0] += " To go on, call resume() and then advance()."
        if winner and winner.examined:
            lines.append(f"The winner: {winner.examined}")
        if self._tied and not self.is_tie:
            lines.append(f"Within the noise, {' and '.join(each.label for each in self._tied)} would be as fast.")
        if winner and winner.limits:
            needs = ", ".join(f"{name} {value:,}" for name, value in winner.limits.items())
            instead = portable and f"{portable.label} is the best, at {self.means[portable.label]:.2f} times the time"
            lines.append(f"The winner needs {needs}. On a default device, {instead or 'none that passed would run'}.")
        if tried > 1:
            lines.append("Each ratio comes from times that were taken side by side, and the µs from different moments.")
        if self.adapter.software:
            lines.append("This adapter runs on the CPU, so a real GPU may prefer another setting.")
        return lines

    def to_json(self) -> dict[str, Any]:
        """Give the tuning as plain data. This is what `wgpulab tune --json` prints.

        Examples:
            >>> wl.tune("Relu", shape=64, seconds=0.5).to_json()["ok"]
            True
        """
        return {
            "format_version": JSON_VERSION,
            "ok": self.best is not None,
            **{name: getattr(self, name) for name in ("best", "best_portable", "gain", "is_tie", "summary", "remarks")},
            "cases": list(map(str, self.cases)),
            "adapter": self.adapter.to_json(),
            "settings": list(self.rows()),
        }

    def __repr__(self) -> str:
        rows = list(self.rows())
        timed, failed = ([each for each in rows if (each["relative_time"] is None) == x] for x in (False, True))
        table = [["", "", *(f"µs at {lap.shape}" for lap in self.laps[: len(self.cases)]), "÷ best", ""]]
        for each in timed[:_ROWS_PRINTED]:
            times = (f"{x * 1e6:,.1f}" if x else "-" for x in each["gpu_seconds"])
            status = "" if each["rank"] else each["status"]
            table.append([str(each["rank"] or "-"), each["label"], *times, f"{each['relative_time']:.2f}", status])
        lines = [self.summary, f"{self.cases[0].op} on {self.adapter}"]
        lines += [tabulate(table, tablefmt="plain", disable_numparse=True)] if timed else []
        lines += [f"{each['label']} cannot win. {each['status'].splitlines()[0]}" for each in failed[:_ROWS_PRINTED]]
        return "\n".join([*lines, *self.remarks])


def plan_tuning(
    op: str | Case | Subject,
    /,
    *inputs: Any,
    space: Any = None,
    where: Callable[..., Any] | None = None,
    shapes: Any = None,
    adapter: Any = None,
    seconds: float = 60,
    **keywords: Any,
) -> Tuning:
    check_time_limit(seconds)
    subject = op if isinstance(op, Kernel) else make_case(op, inputs, keywords).subject
    if isinstance(subject, Kernel):
        settings: Space = KernelSpace(subject, space, where)
        keywords["variant"] = settings.subject(settings.settings[0])
    elif not isinstance(subject, Library):
        raise InputError("wl.tune searches a Kernel or the library's own variants. wl.race times others.", "variant")
    elif space is not None or where is not None or shapes is not None:
        raise InputError("space, where and shapes go with a Kernel. The library tunes its own knobs for one case.")
    cases = [make_case(op, inputs, keywords)] if shapes is None else cases_at(op, shapes, keywords, inputs)
    if not cases or any(0 in each.shape for each in cases):
        raise InputError("A tuning needs a shape with some elements.", "shape")
    chosen = adapters.choose(adapter)
    return Tuning(cases, settings if isinstance(subject, Kernel) else LibrarySpace(cases[0], chosen), chosen, seconds)


def tune(op: str | Case | Subject, /, *inputs: Any, progress: bool = True, **keywords: Any) -> Tuning:
    """Find the fastest setting that is right: of your Kernel's parameters, or of a library op's variants and knobs.

    A setting cannot win if it does not compile, exceeds a limit of the adapter, gives wrong values, has a failing
    hazard, or could not be wholly examined. The finalists are timed in turn against the starting setting, and a gain
    inside the noise is a tie. An interrupt keeps what has run.

    For a library op, the best becomes the default for these shapes, dtypes and attributes, on this adapter and driver.
    It is kept in `tuning.json` in the user's cache folder, or in the file that the environment variable
    `WGPULAB_TUNING` names. Delete that file to forget it.

    Parameters:
        op: A Kernel from `as_op`, `against` or `dispatch`; or an op's name, or a case.
        *inputs: Your own inputs, as in `wl.check`.
        space: For a Kernel, the values to try for each define, `override` or module-scope `const`, by its name.
            `launch` gets those that it names. The search starts from the Kernel's own values.
        where: A function that says whether a setting is allowed. It gets the parameters that it names.
        shapes: Several shapes, in the place of `shape`. The winner is right at all of them, and has the least
            geometric mean of their times. Put the cheapest first, since a setting that is slow there is dropped.
        seconds: How long to take. The default is 60. The winner is always checked whole, which may take longer.
        progress: Whether to show a progress bar.
        **keywords: The other arguments of `wl.check`, such as `shape` and `adapter`. For a library op, `variant` keeps
            the search to that variant. `naive` and `plain` are never tuned.

    Returns:
        A Tuning. Its `best` is the setting that won.

    Examples:
        >>> kernel = wl.Kernel('''override SIZE = 1u;
        ...     @group(0) @binding(0) var<storage, read> x: array<f32>;
        ...     @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        ...     @compute @workgroup_size(SIZE)
        ...     fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] = -x[id.x]; }''')
        >>> negate = kernel.as_op("Neg", lambda x, SIZE: {"workgroups": x.size // SIZE})
        >>> tuning = wl.tune(negate, shape=256, space={"SIZE": [64, 100]})
        >>> tuning.best, tuning.unranked["SIZE=100"][:5]
        ({'SIZE': 64}, 'wrong')

        The library remembers its own winners:

        >>> best = wl.tune("Softmax", shape=(4, 64), seconds=0.5).best
        >>> wl.check("Softmax", shape=(4, 64)).variant == best
        True
    """
    result = plan_tuning(op, *inputs, **keywords)
    run_to_end(result, "setting", progress)
    return result
