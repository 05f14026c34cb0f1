"""Puts calls into a shader. A call goes around an expression and gives its value back, so nothing else changes."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ... import wgsl
from ...program.job import Pass
from ...wgsl import syntax
from ...wgsl.source import Edit

BEGIN = "wgpulab_begin(wgpulab_group, wgpulab_local);"


class Probes:
    def __init__(self, module: wgsl.Module) -> None:
        self._module = module
        self._wraps: list[tuple[int, int, str, str]] = []
        self._edits: list[Edit] = []
        self._declarations: list[str] = []

    def around(self, start: int, end: int, before: str, after: str) -> None:
        """Of two that go around the same text, the later is the outer."""
        self._wraps.append((start, end, before, after))

    def replace(self, start: int, end: int, text: str) -> None:
        self._edits.append(Edit(start, end, text))

    def declare(self, text: str) -> None:
        self._declarations.append(text)

    def function(self, of: object, body: str) -> str:
        """Declare a function that runs the body with a `value` of this type and gives that back. Give its name."""
        name = f"wgpulab_probe{len(self._declarations)}"
        self.declare(f"fn {name}(value: {of}) -> {of} {{ {body} return value; }}")
        return name

    def on(self, node: syntax.Expression, body: str) -> None:
        self.around(node.start, node.end, f"{self.function(node.type.concrete(), body)}(", ")")

    def on_stored(self, node: syntax.Assignment, body: str) -> None:
        """Run the body once both sides are known."""
        if self.is_increment(node):
            self.replace(node.target.end, node.end, f" {node.operator}= {self.function(node.target.type, body)}(1)")
        else:
            self.on(node.value, body)

    def is_increment(self, node: syntax.Assignment) -> bool:
        return self._module.source.text[node.value.start : node.value.end] in ("++", "--")

    def first_in(self, function: syntax.Function, parameters: str, statement: str) -> None:
        first = function.fields and min(each.start for each in (function.fields[0], *function.fields[0].attributes))
        at = first or self._module.source.text.rindex(")", function.start, function.body.start)
        self.replace(at, at, parameters)
        self.replace(function.body.start + 1, function.body.start + 1, f" {statement}")

    def on_entry(self, entry: syntax.Function, grid: tuple[int, int, int], first: str, last: str = "") -> None:
        """Run `first` with the flat numbers `wgpulab_group` and `wgpulab_local`, and `last` at every way out."""
        taken, names, added = self._module.builtin_inputs(entry), [], ""
        for builtin, of in (("workgroup_id", "vec3<u32>"), ("local_invocation_index", "u32")):
            if builtin in taken:
                names.append(".".join(each.name for each in taken[builtin] if each))
            else:
                names.append(f"wgpulab_{builtin}")
                added += f"@builtin({builtin}) {names[-1]}: {of}, "
        flat = " + ".join(f"{names[0]}.{axis} * {math.prod(grid[:at])}u" for at, axis in enumerate("xyz"))
        self.first_in(entry, added, f"let wgpulab_group = {flat}; let wgpulab_local = {names[1]}; {first}")
        for end in (*(x.start for x in entry.walk() if isinstance(x, syntax.Return)), entry.body.end - 1):
            self.replace(end, end, f" {last} ")

    def text(self) -> str:
        wraps = sorted(self._wraps, key=lambda each: each[1] - each[0])
        closing = [Edit(end, end, after) for _, end, _, after in wraps]
        opening = [Edit(start, start, before) for start, _, before, _ in reversed(wraps)]
        return "\n".join([self._module.source.edited([*closing, *self._edits, *opening]), *self._declarations])


def free_bindings(one_pass: Pass) -> Iterator[int]:
    """Give the numbers in group 0 that a pass does not bind."""
    taken = {slot.binding for slot in one_pass.slots if slot.group == 0}
    return (number for number in itertools.count() if number not in taken)


def without_workgroups(one_pass: Pass, numbers: Sequence[int]) -> Pass:
    """Make these workgroups, in rising order, return at once."""
    module = wgsl.read(one_pass.source)
    rows = [list(row) for _, row in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    is_left_out = " || ".join(f"wgpulab_group - {row[0][1]}u < {len(row)}u" for row in rows) or "false"
    probes = Probes(module)
    probes.on_entry(module.entry_point(one_pass.entry_point), one_pass.grid, f"if {is_left_out} {{ return; }}")
    return replace(one_pass, source=probes.text())
