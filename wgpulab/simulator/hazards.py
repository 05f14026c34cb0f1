"""What can make a shader's result differ from one GPU, or one run, to the next."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .machine import Thread

RACE = "race"
SAME_VALUE = "racing writes of one value"
OUT_OF_BOUNDS_READ = "read out of bounds"
OUT_OF_BOUNDS_WRITE = "write out of bounds"
DIVERGENT_BARRIER = "divergent barrier"
UNWRITTEN = "read before write"
ZEROED = "relies on zeroed memory"
INACTIVE_LANE = "read of an inactive lane"
SUBGROUP_SIZE = "subgroup size"
SKIPPED_NARROWING = "narrowing that this driver skips"
WEAK_EXCHANGE = "compare-exchange without a retry"
ENDLESS_LOOP = "endless loop"
ENDLESS_WAIT = "wait with no way out"
NAN_TEST = "NaN test by comparison"
SUM_ORDER = "order of a sum"
TANH_OVERFLOW = "tanh overflow"
NEGATIVE_POW = "pow of a negative base"
BITS_IN_FLOAT = "bits carried in a float"
UNEVEN_SHUFFLE = "non-uniform shuffle"
SUBGROUP_LAYOUT = "subgroup layout"
REFUSED = "browsers refuse it"
ALIASED_BINDINGS = "aliased bindings"
# What a browser refuses cannot be waived.
WAIVABLE = (
    RACE,
    OUT_OF_BOUNDS_READ,
    OUT_OF_BOUNDS_WRITE,
    UNWRITTEN,
    INACTIVE_LANE,
    SUBGROUP_SIZE,
    SKIPPED_NARROWING,
    WEAK_EXCHANGE,
    ENDLESS_WAIT,
    SAME_VALUE,
    ZEROED,
    *(NAN_TEST, SUM_ORDER, TANH_OVERFLOW, NEGATIVE_POW, BITS_IN_FLOAT, UNEVEN_SHUFFLE, SUBGROUP_LAYOUT),
)


class HazardAccess(NamedTuple):
    """A thread touches an element in a way that takes part in a hazard."""

    thread: Thread
    source_line: int
    verb: str
    element: str


@dataclass(frozen=True)
class Hazard:
    """A fault in a shader that can make its result differ between GPUs, or between runs.

    Attributes:
        kind: What sort of fault it is, such as "race" or "read out of bounds".
        message: What happened, with the threads, the address and the lines.
        fails: Whether it can change the result on a conforming GPU. If so, the verdict is `wrong` even when every
            value is right. Otherwise it is only a warning.
        lines: The lines at fault in your files, counting from 1.
        files: The file of each line, if the shader went through the preprocessor.
        source_lines: The same lines in the shader that ran.
        pass_index: The pass that it is in, counting from 0.
        count: How many accesses had this fault.
        waived: Whether a comment or `allow=` lets it stand. Then it does not fail.

    Examples:
        >>> reverse = wl.Kernel('''@group(0) @binding(0) var<storage, read> x: array<f32>;
        ...     @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        ...     var<workgroup> tile: array<f32, 64>;
        ...     @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) t: u32) {
        ...         tile[63 - t] = x[t];
        ...         y[t] = tile[t];
        ...     }''').against(lambda x: x[::-1])
        >>> hazard = wl.check(reverse, shape=64).hazards[0]
        >>> hazard.kind, hazard.lines, hazard.fails
        ('race', (5, 6), True)
    """

    kind: str
    message: str
    fails: bool
    lines: tuple[int, ...]
    files: tuple[str, ...]
    source_lines: tuple[int, ...]
    pass_index: int
    count: int = 1
    waived: bool = False
    accesses: tuple[HazardAccess, ...] = field(default=(), repr=False)  # A debugger can go to each of these.

    def to_json(self) -> dict[str, Any]:
        return {name: list(x) if isinstance(x, tuple) else x for name, x in vars(self).items() if name != "accesses"}

    def __str__(self) -> str:
        return self.message
