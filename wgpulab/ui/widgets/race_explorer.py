"""A race, with controls to enter a variant at other tile and workgroup sizes."""

from collections.abc import Mapping
from typing import Any

from ...check.case import Case
from ...check.roles import Subject
from ...ops.spec.variants import variant_spec
from ...speed.race import Race, plan_race
from ...speed.tuning import Tuning, plan_tuning
from ..display.race_page import race_html
from ..display.tuning_page import tuning_html
from .controls import Control, Option
from .explorer import Explorer
from .overview import Overview, work_for

_OWN_SIZE = "auto"


class RaceExplorer(Overview):
    """A widget that runs a race, with controls to enter a variant at other tile and workgroup sizes.

    It fills in as it runs, and can be cancelled and resumed. A click on a time opens its case in an Explorer.
    Given `space`, it runs a tuning in the same way.

    Parameters:
        op: An op as in `wl.race`, or a race or a tuning that has run.
        **keywords: The other arguments of `wl.race`; or with `space`, of `wl.tune`.

    Examples:
        >>> wl.RaceExplorer("Relu", variants=["default"], shapes=[64]).race.best
        'default'
    """

    _hint = "Click a link to open its case."
    _step_seconds = 1.0  # each step redraws the plots

    def __init__(self, op: str | Case | Subject | Race, /, **keywords: Any) -> None:
        self._race = work_for(op, Race, plan_tuning if "space" in keywords else plan_race, keywords)
        variants = [] if isinstance(self._race, Tuning) else self._race.cases[0].declaration.variants
        self._knobs = {each.name: each.knobs for each in variants if each.knobs}
        self._variant = next(iter(self._knobs), "")
        self._sizes: Mapping[str, str] = {}
        self._commands = {"enter": "Add to the race"} if self._knobs else {}
        super().__init__(self._race)

    @property
    def race(self) -> Race:
        """The race. Reading it waits for the runs that are left, unless you cancelled them."""
        self._finish()
        return self._race

    def _controls(self) -> list[Control]:
        if not self._knobs:
            return []
        sizes = [
            Control(name, self._sizes.get(name, _OWN_SIZE), options=[Option(str(x)) for x in (_OWN_SIZE, *values)])
            for name, values in self._knobs[self._variant].items()
        ]
        return [Control("variant", self._variant, options=[Option(name) for name in self._knobs]), *sizes]

    def _change(self, name: str, value: str) -> None:
        if name == "enter":
            self._race.enter(
                variant_spec(self._variant, [each for each in self._sizes.items() if each[1] != _OWN_SIZE])
            )
        elif name == "variant":
            self._variant, self._sizes = value, {}
        else:
            self._sizes = {**self._sizes, name: value}

    def _html(self) -> str:
        race = self._race
        return tuning_html(race, clickable=True) if isinstance(race, Tuning) else race_html(race, clickable=True)

    def _explorer_for(self, cell: int) -> tuple[Explorer, str]:
        lap = self._race.laps[cell]
        return Explorer(lap.case, adapter=self._race.adapter), f"{lap.kernel} at {lap.shape}"
