"""Another runtime as the subject of a check, or as its reference."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ..core.dtypes import Array
from ..core.errors import InputError, RunFailedError, SubjectFailedError, UnsupportedError
from ..engines import Engine
from ..numerics import bounds
from ..numerics.bounds import Expected
from ..numerics.conversion import in_one_dtype
from ..ops.spec.node import Node
from ..ops.spec.op import Op
from ..program.job import Output, Pass
from ..runtime.executor import Adapter
from .launch import JobLaunch, Launch
from .roles import AdapterChoice, Reference, Role, Subject


class _OfEngine(Role):
    def __init__(self, engine: Engine) -> None:
        self.engine, self.opsets, self.is_users_code = engine, engine.opsets, engine.users_name is not None

    @property
    def text(self) -> str:
        return self.engine.name

    def as_python(self) -> str:
        return self.engine.users_name or super().as_python()

    def adapter_for(self, asked: AdapterChoice) -> Adapter:
        return self.engine.adapter_for(asked)


class EngineSubject(_OfEngine, Subject):
    keyword = "engine"
    is_hardened = False

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.name = self.title = engine.name

    def peers(self, op: Op) -> list[str]:
        return []

    def check_size(self, nbytes: int, adapter: Adapter) -> None:
        """Its limits are its own."""

    def ran_on(self, adapter: Adapter | None) -> str:
        return f"{self.name} on {adapter}" if self.engine.uses_gpu else self.name

    def how_it_ran(self, variant: str | None, adapter: Adapter | None) -> str:
        return f"by {self.ran_on(adapter)}"

    def launch(self, op: Op, node: Node, adapter: Adapter, expected: Callable[[], Sequence[Expected]]) -> Launch:
        op.validate(node)
        return _EngineLaunch(adapter, self.name, self.engine, node)


@dataclass(frozen=True)
class _EngineLaunch(Launch):
    engine: Engine
    node: Node
    ran: list[Pass] = field(default_factory=list)  # the shaders of its latest run, if the engine shows them

    @property
    def passes(self) -> Sequence[Pass]:
        return self.ran

    @property
    def notes(self) -> Sequence[str]:
        names = ", ".join(each.name for each in self.ran)
        return (
            [f"{self.engine} ran this one {self.node.op} as {len(self.ran)} shaders: {names}."] if self.ran[1:] else []
        )

    @property
    def runs_on(self) -> Adapter | None:
        return self.adapter if self.engine.uses_gpu else None

    def run(self) -> list[Output]:
        try:
            answer = self.engine.answer(self.node, self.adapter)
        except RunFailedError as error:
            raise SubjectFailedError(str(error), error.field) from None
        self.ran[:] = answer.passes
        return [Output(array, 0) for array in answer.outputs]

    def run_against(self, wanted: Sequence[Array], from_zeros: bool = False) -> list[tuple[Output, Array | None]]:
        outputs = self.run()
        got, want = ([x.dtype.name for x in side] for side in ([each.array for each in outputs], wanted))
        if got != want:
            raise SubjectFailedError(f"{self.engine} gave outputs of dtypes {got}, where the op has {want}.", "engine")
        return [(output, None) for output in outputs]  # its memory is its own, so nothing can be poisoned

    def of_job(self) -> JobLaunch:
        raise UnsupportedError(
            f"{self.engine} does not show its buffers, so no page can rerun them, and it has no timestamps to time "
            "it by. Save it as .md, or see wgpulab bench --peers.",
            "engine",
        )


class EngineReference(_OfEngine, Reference):
    def expected(self, ours: Sequence[Expected], node: Node, adapter: AdapterChoice) -> Sequence[Expected]:
        """Its answer, with our bound."""
        theirs = self.engine.outputs(node, self.adapter_for(adapter))
        if len(theirs) != len(ours):
            raise InputError(f"{self.name} gave {len(theirs)} outputs, and this node has {len(ours)}.", "reference")
        return list(map(_rebased, ours, theirs))


def _rebased(ours: Expected, value: Array) -> Expected:
    if (value := in_one_dtype(ours.value, value)[1]).dtype != ours.value.dtype:
        raise InputError(f"The reference's values do not fit {ours.value.dtype.name}.", "reference")
    return replace(bounds.rebased(ours, value), has_freedoms=False)
