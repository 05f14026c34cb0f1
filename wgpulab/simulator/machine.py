"""A batch of workgroups that run in step, and the hooks through which it is watched."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from ..wgsl import syntax
from ..wgsl.source import Source
from ..wgsl.types import Scalar
from .memory import Binding
from .schedules import Scheduler
from .values import Active, Data, Lanes, Tree

Triple: TypeAlias = tuple[int, int, int]
# Python's time for one step, in units of NumPy's time for one thread's part in it.
_STEP_OVERHEAD = 2000
_WORK_BETWEEN_CHECKS = 2**22


class Spinning(Exception):
    """The innermost running loop can never end."""


class Thread(NamedTuple):
    """One thread of a dispatch.

    Attributes:
        workgroup: The (x, y, z) of its workgroup.
        local: Its `local_invocation_index` in that workgroup.

    Examples:
        >>> wl.trace(wl.check("Relu", shape=8, variant="naive")).origin(5).thread
        Thread(workgroup=(0, 0, 0), local=5)
    """

    workgroup: Triple
    local: int

    def __str__(self) -> str:
        x, y, z = self.workgroup
        return f"thread {self.local} of workgroup {(x, y, z) if z else (x, y) if y else x}"


@dataclass(frozen=True)
class Batch:
    pass_index: int
    grid: Triple
    shape: Triple  # of a workgroup
    workgroups: Data  # their flat numbers
    subgroup_size: int

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def rows(self) -> Data:
        return np.arange(len(self.workgroups) * self.size)

    @cached_property
    def group(self) -> Data:
        """Each thread's workgroup has this position in the batch."""
        return self.rows // self.size

    @cached_property
    def local(self) -> Data:
        return self.rows - self.group * self.size

    def thread(self, row: int) -> Thread:
        return self.thread_in(int(self.workgroups[row // self.size]), int(row % self.size))

    def thread_in(self, workgroup: int, local: int) -> Thread:
        x, y, z = map(int, np.unravel_index(workgroup, self.grid, order="F"))
        return Thread((x, y, z), local)

    def builtin(self, name: str) -> Lanes:
        def triples(flat: Data, sizes: Triple) -> Data:
            return np.stack(np.unravel_index(flat, sizes, order="F"), 1).astype(np.uint32)

        def workgroup_id() -> Data:
            return triples(self.workgroups, self.grid).repeat(self.size if len(self.workgroups) > 1 else 1, 0)

        def local_id() -> Data:
            return np.tile(triples(np.arange(self.size), self.shape), (len(self.workgroups), 1))

        def global_id() -> Data:
            return workgroup_id() * np.array(self.shape, np.uint32) + local_id()

        width, height, _ = np.multiply(self.grid, self.shape)
        makers: dict[str, Callable[[], Data]] = {
            "local_invocation_id": local_id,
            "local_invocation_index": lambda: self.local[:, None],
            "global_invocation_id": global_id,
            "global_invocation_index": lambda: global_id() @ np.array([[1], [width], [width * height]]),
            "workgroup_id": workgroup_id,
            "workgroup_index": lambda: self.workgroups[self.group, None],
            "num_workgroups": lambda: [self.grid],
            "subgroup_size": lambda: [[self.subgroup_size]],
            "subgroup_invocation_id": lambda: self.local[:, None] % self.subgroup_size,
            "subgroup_id": lambda: self.local[:, None] // self.subgroup_size,
            "num_subgroups": lambda: [[-(-self.size // self.subgroup_size)]],
        }
        return Lanes(np.asarray(makers[name]()).astype(np.uint32, copy=False))


class Access(NamedTuple):
    """This is a read or a write of one leaf of a value in shared memory. `addresses` are in bytes."""

    node: syntax.Node
    binding: Binding
    scalar: Scalar
    addresses: Data
    active: Active
    siblings: Data = None  # for a write to one lane of a vector, the addresses of its other lanes


class OutOfBounds(NamedTuple):
    """An index that is out of range for the threads in `mask`."""

    node: syntax.Node
    array: syntax.Expression
    index: Data
    length: int
    mask: Data


@dataclass(frozen=True)
class Operation:
    """One that computes with floats."""

    node: syntax.Node
    compute: Callable[..., Data]
    result: Scalar | None
    is_conversion: bool = False


class Watcher:
    """This one sees nothing. Where a method returns taints, they go on the value in question."""

    def join(self, a: Data, b: Data) -> Data:
        """The taint of a value that is computed from two tainted ones."""
        return np.maximum(a, b)

    def begins(self, machine: "Machine") -> None:
        """A batch is about to run."""

    def ends_pass(self, machine: "Machine", is_whole: bool) -> None:
        """Hear that a pass has ended. It is not whole if some workgroups were left out."""

    def reads(self, machine: "Machine", access: Access) -> Data:
        pass

    def writes(self, machine: "Machine", access: Access, value: Lanes) -> None:
        """Hear of a write, before the memory changes."""

    def stores(self, machine: "Machine", value: Lanes) -> Lanes:
        """What goes into shared memory, with any more taints."""
        return value

    def updates(self, machine: "Machine", access: Access, function: str, operand: Lanes | None) -> Data:
        """An atomic built-in."""

    def out_of_bounds(self, machine: "Machine", outside: OutOfBounds, is_write: bool) -> Data:
        pass

    def lacks_lane(self, machine: "Machine", node: syntax.Call, mask: Data) -> Data:
        """These threads ask for the value of a thread that is not running, or does not exist."""

    def masks(self, machine: "Machine", operation: object, result: Data, taint: Data) -> Data:
        """A mask or a shift has dropped some bits of a tainted value. Give the result's taint."""
        return taint

    def steers(self, machine: "Machine", node: syntax.Node, value: Lanes, role: str) -> None:
        """A tainted value decides "a branch" or "an address"."""

    def synchronizes(self, machine: "Machine", node: syntax.Call, spaces: Sequence[str]) -> None:
        pass

    def passes(self, machine: "Machine", node: syntax.Statement) -> None:
        """Hear of a step: after a declaration, assignment or call, and before an iteration or any other statement."""

    def enters(self, machine: "Machine", node: syntax.Call) -> None:
        """A function of the shader's is about to run. It is last in `machine.calls`, and has its parameters."""

    def evaluates(self, machine: "Machine", node: syntax.Expression, value: Tree) -> None:
        """A condition, a switch's selector or the value of a `return` is known."""


FloatUnit: TypeAlias = Callable[["Machine", Operation, Sequence[Data]], Data]


@dataclass
class Exits:
    """The threads that have left a loop, a switch or a function early."""

    node: syntax.Statement
    broken: list[Active | None]
    continued: list[Active | None]
    iterations: int = 0
    result: Tree = None
    state: Data = None  # This is what a loop looked like a few iterations ago.


class Machine:
    """`check` is called now and then, and raises to stop the run."""

    def __init__(
        self,
        batch: Batch,
        source: Source,
        watcher: Watcher,
        arithmetic: FloatUnit | None,
        failures: np.random.Generator | None,
        check: Callable[["Machine"], None],
        scheduler: Scheduler,
    ) -> None:
        self.batch, self.source, self.watcher, self.arithmetic = batch, source, watcher, arithmetic
        self.scheduler = scheduler
        self.failures = failures  # draws the spurious failures of a compare-exchange
        self.active = Active(np.ones(len(batch.rows), bool), len(batch.rows))
        self.names: dict[syntax.Declaration, Tree] = {}  # WGSL has no recursion, so a declaration has one value
        self.uniforms: dict[syntax.Node, Tree] = {}  # what each load of one has given
        self.bindings: list[Binding] = []
        self.loops: list[Exits] = []  # and switches, the innermost last
        self.calls: list[Exits] = []
        self.helper_call: syntax.Node | None = None  # the call that led into a generated helper
        self.last_atomic: Access | None = None
        self.follows_data = False  # a branch or an address has depended on the contents of a buffer
        self.junk = 0  # each byte of what an out-of-bounds read gives
        self.work = 0
        self._step_cost, self._check, self._next_check = len(batch.rows) + _STEP_OVERHEAD, check, 0

    def spend(self, steps: int) -> None:
        self.work += steps * self._step_cost
        if self.work > self._next_check:
            self._next_check = self.work + _WORK_BETWEEN_CHECKS
            self._check(self)

    def synchronize(self, node: syntax.Call, spaces: Sequence[str]) -> None:
        self.watcher.synchronizes(self, node, spaces)
        if node.callee.text != "subgroupBarrier":
            self.scheduler.at_barrier()

    def steer(self, node: syntax.Node, value: Lanes, role: str) -> Data:
        """The scalar that decides a branch or an address, for each thread."""
        if value.from_data:
            self.follows_data = True
        if value.taint is not None:
            self.watcher.steers(self, node, value, role)
        return value.data[:, 0]

    def line(self, node: syntax.Node) -> int:
        """What happens inside a generated helper is put down to its call."""
        return self.source.position((self.helper_call or node).start)[0]

    def text(self, node: syntax.Node) -> str:
        return self.source.excerpt(node.start, node.end)

    def longest_loop(self) -> tuple[int, int] | None:
        """Give the line of the running loop that has had the most iterations, and their number."""
        longest = max(self.loops, key=lambda each: each.iterations, default=None)
        return (self.source.position(longest.node.start)[0], longest.iterations) if longest else None
