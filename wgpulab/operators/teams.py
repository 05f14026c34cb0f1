"""Teams of neighbouring threads that share a row, and combine what they find through shaders/teams.wgsl."""

from collections.abc import Hashable
from dataclasses import dataclass

from ..shapes import ceil_div, power_of_two_above
from .declarations import WORKGROUP

_SMALLEST_WORKGROUP = 64


@dataclass(frozen=True)
class Teams:
    rows: int
    lanes: int  # threads in one team: a power of two

    @classmethod
    def sharing(cls, rows: int, length: int, share: int, most: int = WORKGROUP) -> "Teams":
        """Teams in which a thread gets up to `share` of a row's items, or more once there are `most` lanes."""
        return cls(rows, min(power_of_two_above(ceil_div(length, share)), most))

    @property
    def workgroup(self) -> int:
        return max(self.lanes, _SMALLEST_WORKGROUP)

    @property
    def workgroups(self) -> int:
        return ceil_div(self.rows, self.workgroup // self.lanes)

    @property
    def options(self) -> dict[str, Hashable]:
        return {"workgroup": self.workgroup, "lanes": self.lanes}
