"""A race, with controls to enter a variant at other tile and workgroup sizes."""

from typing import Any

import ipywidgets

from ...check.case import Case
from ...check.roles import Subject
from ...ops.spec.variants import variant_spec
from ...speed.race import Race, plan_race
from ..display.race_page import race_html
from .explorer import Explorer
from .overview import Overview, work_for

_OWN_SIZE = "auto"
_WRAPPED = {"flex_flow": "row wrap"}


def _dropdown(name: str, options: list[Any]) -> Any:
    return ipywidgets.Dropdown(
        description=name, options=options, layout={"width": "max-content"}, style={"description_width": "initial"}
    )


class RaceExplorer(Overview):
    """Takes the arguments of `wl.race`, or a race that has run. `race` holds the results so far."""

    _hint = "Click a time to open its case."
    _step_seconds = 1.0  # each step redraws the plots

    def __init__(self, op: str | Case | Subject | Race, /, **keywords: Any) -> None:
        self.race = work_for(op, Race, plan_race, keywords)
        variants = self.race.cases[0].declaration.kernels.variants
        self._knobs = {each.name: each.knobs for each in variants if each.knobs}
        self._variant, self._sizes = _dropdown("variant", list(self._knobs)), ipywidgets.HBox(layout=_WRAPPED)
        enter = ipywidgets.Button(description="Add to the race")
        enter.on_click(self._enter)
        self._variant.observe(self._offer_sizes, "value")
        self._offer_sizes()
        super().__init__(
            self.race,
            ([ipywidgets.HBox([self._variant, self._sizes, enter], layout=_WRAPPED)] if (self._knobs) else []),
        )

    def _offer_sizes(self, _change: Any = None) -> None:
        knobs = self._knobs.get(self._variant.value, {})
        self._sizes.children = [_dropdown(name, [_OWN_SIZE, *values]) for name, values in knobs.items()]

    def _enter(self, _button: Any) -> None:
        chosen = [(each.description, each.value) for each in self._sizes.children if each.value != _OWN_SIZE]
        self.race.enter(variant_spec(self._variant.value, chosen))
        self._publish(self._html(), "")

    def _html(self) -> str:
        return race_html(self.race, clickable=True)

    def _explorer_for(self, cell: int) -> Explorer:
        return Explorer(self.race.laps[cell].case, adapter=self.race.adapter)
