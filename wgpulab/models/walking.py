"""Going through a graph with two values for each name: the reference's, and the running graph's."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..core.errors import Error
from . import control
from .graph import Graph, Step, freeing

Pair: TypeAlias = tuple[Sequence[Any], Sequence[Any]]
# From a node's inputs on both sides to its outputs on both sides.
Visit: TypeAlias = Callable[[Step, Sequence[Any], Sequence[Any]], Pair]


@dataclass(frozen=True)
class Missing:
    """This stands for a value that nothing could compute."""

    node: str


def first_missing(values: Sequence[Any]) -> Missing | None:
    return next((each for each in values if isinstance(each, Missing)), None)


@dataclass(frozen=True)
class Walk:
    """Its generators pause after each node, so that a long loop can be interrupted."""

    visit: Visit
    on_error: Callable[[Step, Error], None]  # of an If, a Loop or a Scan that cannot be steered

    def graph(self, graph: Graph, wanted: dict[str, Any], running: dict[str, Any]) -> Generator[None, None, Pair]:
        for step in freeing(graph.steps, graph.output_names, wanted, running):
            yield from self.step(graph, step, wanted, running)
        return both(graph, graph.output_names, wanted, running)

    def step(
        self, graph: Graph, step: Step, wanted: dict[str, Any], running: dict[str, Any]
    ) -> Generator[None, None, None]:
        clean, actual = both(graph, step.reads, wanted, running)
        if step.bodies and not first_missing(clean):
            want, got = yield from self._steered(step, clean, actual)
        else:
            want, got = self.visit(step, clean, actual)
        wanted.update(step.named(want))
        running.update(step.named(got))
        yield

    def _steered(self, step: Step, clean: Sequence[Any], actual: Sequence[Any]) -> Generator[None, None, Pair]:
        """The reference's values choose the course. Where the running graph's would leave it, they give way."""
        leading, following = _Course(control.iterations(step, clean)), _Course(control.iterations(step, actual))
        while leading.iteration:
            body, wanted = leading.iteration
            follows = following.iteration is not None and following.iteration[0] is body
            running = following.iteration[1] if follows and following.iteration else dict(wanted)
            want, got = yield from self.graph(body, wanted, running)
            if missing := first_missing(want):
                return ([missing] * len(step.outputs),) * 2
            leading.send(want)
            if follows:
                following.send(got)
        if leading.error:
            self.on_error(step, leading.error)
            return ([Missing(step.name)] * len(step.outputs),) * 2
        return leading.outputs, following.outputs or leading.outputs


class _Course:
    def __init__(self, iterations: control.Iterations) -> None:
        self._iterations = iterations
        self.outputs: Sequence[Any] = ()
        self.error: Error | None = None
        self.send(None)

    def send(self, results: Any) -> None:
        self.iteration: tuple[Graph, dict[str, Any]] | None = None
        try:
            self.iteration = self._iterations.send(results)
        except StopIteration as end:
            self.outputs = end.value
        except Error as error:
            self.error = error


def both(graph: Graph, names: Sequence[str], wanted: dict[str, Any], running: dict[str, Any]) -> Pair:
    clean = [graph.value(name, wanted) for name in names]
    return clean, [running.get(name, constant) for name, constant in zip(names, clean, strict=True)]
