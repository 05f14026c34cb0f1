"""Teams of neighbouring threads that share a row, and combine what they find through shaders/common/teams.wgsl."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from ...core.shapes import ceil_div, power_of_two_above
from ...program import Capabilities
from ..spec.variants import WORKGROUP

_SMALLEST_WORKGROUP = 64
_USUAL_VEC4S = 4
_SOFTWARE_VEC4S = 2  # unrolling further only adds to a software driver's time to compile
# For teams that hold rows in registers: the fours of elements that a thread aims to hold, and the most lanes.
VEC4_KNOBS = {"quads": (1, 2, 4, 8), "lanes": (128, 256, 512, 1024), "shuffles": (0, 1)}


@dataclass(frozen=True)
class Teams:
    rows: int
    lanes: int  # threads in one team: a power of two
    shuffles: bool = False  # they combine through subgroup shuffles

    @classmethod
    def sharing(cls, rows: int, length: int, share: int, most: int = WORKGROUP) -> "Teams":
        """Teams in which a thread gets up to `share` of a row's items, or more once there are `most` lanes."""
        return cls(rows, min(power_of_two_above(ceil_div(length, share)), most))

    @classmethod
    def holding(
        cls, rows: int, length: int, capabilities: Capabilities, bits: int = 32, most: int = WORKGROUP
    ) -> "tuple[Teams, int]":
        """Teams for shaders/common/registers.wgsl, and the fours of elements that each thread then holds."""
        most = min(capabilities.knob("lanes", most), capabilities.invocations)
        teams = cls.sharing(rows, length, 4 * cls.usual_vec4s(capabilities, bits), most)
        if length % 4 and not capabilities.software:  # a lone thread would write its row a word at a time
            teams = replace(teams, lanes=max(teams.lanes, cls.sharing(rows, length, 4, 4).lanes))
        return replace(teams, shuffles=capabilities.shuffles), ceil_div(length, 4 * teams.lanes)

    @staticmethod
    def usual_vec4s(capabilities: Capabilities, bits: int = 32) -> int:
        """Narrow elements take more, to keep as many bytes in flight."""
        on_a_gpu = _USUAL_VEC4S * max(32 // bits, 1)
        return capabilities.knob("quads", _SOFTWARE_VEC4S if capabilities.software else on_a_gpu)

    def lengths(self, shortest: int, longest: int, aligned: bool) -> tuple[int, int]:
        """Round the runs' lengths outwards to whole accesses, so that many lengths share a shader."""
        spread = self.lanes * (4 if aligned else 1)
        return shortest // spread * spread, ceil_div(longest, spread) * spread

    @property
    def workgroup(self) -> int:
        return max(self.lanes, _SMALLEST_WORKGROUP)

    @property
    def workgroups(self) -> int:
        return ceil_div(self.rows, self.workgroup // self.lanes)

    @property
    def options(self) -> dict[str, Hashable]:
        return {"workgroup": self.workgroup, "lanes": self.lanes, "shuffles": self.shuffles}
