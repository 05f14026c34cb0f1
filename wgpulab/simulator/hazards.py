"""What can make a shader's result differ from one GPU, or one run, to the next."""

from dataclasses import asdict, dataclass
from typing import Any

RACE = "race"
SAME_VALUE = "racing writes of one value"
STRAY_READ = "read out of bounds"
STRAY_WRITE = "write out of bounds"
DIVERGENT_BARRIER = "divergent barrier"
UNWRITTEN = "read before write"
ZEROED = "relies on zeroed memory"
INACTIVE_LANE = "read of an inactive lane"
SUBGROUP_SIZE = "subgroup size"
WEAK_EXCHANGE = "compare-exchange without a retry"


@dataclass(frozen=True)
class Hazard:
    """One fault, however often it occurred. It `fails` if it can change the result on a conforming GPU.

    `lines` count from 1 in the user's files, whose names are in `files` where the shader was preprocessed.
    `source_lines` are the same lines in the source of pass `pass_index`. `count` is how many accesses had the fault.
    """

    kind: str
    message: str
    fails: bool
    lines: tuple[int, ...]
    files: tuple[str, ...]
    source_lines: tuple[int, ...]
    pass_index: int
    count: int = 1

    def to_json(self) -> dict[str, Any]:
        return {name: list(x) if isinstance(x, tuple) else x for name, x in asdict(self).items()}

    def __str__(self) -> str:
        return self.message
