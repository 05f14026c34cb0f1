"""Finds a shader's accesses to shared memory, and puts a probe on each that knows where it lands."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from ...wgsl import syntax, types
from ...wgsl.subgroup_matrices import transfer
from ...wgsl.syntax import Declaration, Expression
from ..memory import Extent
from ..statements import Program
from .probes import Probes

SHARED = ("storage", "workgroup")
_Step: TypeAlias = syntax.Index | syntax.Member


class Touch(NamedTuple):
    """A node reads or writes `size` bytes of a variable. A lane of a vector counts as the whole vector."""

    node: syntax.Node
    variable: Declaration
    size: int
    reads: bool
    writes: bool


class Accesses:
    """`check` gives the statements for a touch that is in bounds, which see its `offset`. `outside` is for the rest.

    The shader must declare `wgpulab_lane` and `wgpulab_LANES`, which are a thread's place in its subgroup and its size.
    """

    def __init__(
        self,
        shader: Program,
        probes: Probes,
        extents: Mapping[Declaration, Extent],
        check: Callable[[Touch], str],
        outside: str,
    ) -> None:
        self._shader, self._probes, self._extents, self._check, self._outside = shader, probes, extents, check, outside
        self._kept: dict[syntax.Index, str] = {}  # A variable keeps each of these indices until the access.
        self._passed = defaultdict[Declaration, list[tuple[str, Expression]]](list)

    def add_probes(self) -> None:
        statements = [x for each in self._shader.functions for x in each.walk()]
        nodes = [x for each in statements for root in filter(None, each.expressions) for x in root.bottom_up()]
        stores = [each for each in statements if isinstance(each, syntax.Assignment)]
        calls = [each for each in nodes if isinstance(each, syntax.Call)]
        for function in self._shader.functions:
            if any(isinstance(each.type, types.Pointer) and each.type.space in SHARED for each in function.fields):
                self._tell_callers_apart(function, [each for each in calls if each.callee.declaration is function])
        # These name a place without reading it.
        unread = {each.target for each in stores} | {each.base for each in nodes if isinstance(each, _Step)}
        unread |= {each.operand for each in nodes if isinstance(each, syntax.Unary) and each.operator == "&"}
        for each in nodes:
            if each.is_reference and each not in unread and _is_shared(each):
                self._probes.on(each, self._checks(each, each, True, False))
        for store in (each for each in stores if _is_shared(each.target)):
            self._probes.on_stored(store, self._checks(store.target, store, bool(store.operator), True))
        for call in (each for each in calls if not each.callee.declaration):
            if (name := call.callee.text).startswith("atomic") or name == "workgroupUniformLoad":
                pointer, *operands = call.arguments
                checks = self._checks(pointer, call, name != "atomicStore", bool(operands))
                self._probes.on(operands[-1] if operands else call, checks)
            elif name in ("subgroupMatrixLoad", "subgroupMatrixStore"):
                parts, first = transfer(call), f"wgpulab_first{call.start}"
                self._probes.declare(f"var<private> {first}: u32;")
                self._probes.on(parts.offset, f"{first} = u32(value);")
                self._probes.on(parts.stride, self._checks(parts.pointer, call, not parts.value, bool(parts.value)))
        for each in (each for each in nodes if isinstance(each, syntax.Index) and each.index.value is None):
            if each in self._kept:
                self._probes.declare(f"var<private> {self._kept[each]}: u32;")
                self._probes.on(each.index, f"{self._kept[each]} = u32(value);")
            elif not _is_shared(each):
                self._probes.on(each.index, f"if u32(value) >= {_whole_of(each.base).count}u {{ {self._outside} }}")

    def _tell_callers_apart(self, function: syntax.Function, calls: list[syntax.Call]) -> None:
        """Each call passes its number, so that a probe in the function knows where its pointers lead."""
        name = f"wgpulab_caller{function.start}"
        self._probes.declare(f"var<private> {name}: u32;")
        self._probes.first_in(function, "wgpulab_call: u32, ", f"{name} = wgpulab_call;")
        for number, call in enumerate(calls):
            at = self._shader.module.source.text.index("(", call.callee.end) + 1
            self._probes.replace(at, at, f"{number}u, ")
            for parameter, argument in zip(function.fields, call.arguments, strict=True):
                self._passed[parameter].append((f"{name} == {number}u", argument))

    def _paths(self, place: Expression) -> Iterator[tuple[list[str], Declaration, list[_Step]]]:
        """Give each way from a variable to a place, through any pointers, with the conditions for it."""
        if not isinstance(place, syntax.Name):
            for conditions, variable, steps in self._paths(place.operands[0]):
                yield conditions, variable, [*steps, place] if isinstance(place, _Step) else steps
        elif (named := place.declaration) and named.kind == "var":
            yield [], named, []
        elif named:
            for condition, pointer in [("true", named.initializer)] if named.initializer else self._passed[named]:
                yield from (([*others, condition], root, steps) for others, root, steps in self._paths(pointer))

    def _checks(self, place: Expression, node: syntax.Node, reads: bool, writes: bool) -> str:
        found = []
        for conditions, variable, steps in self._paths(place):
            outside, terms, size = ["false"], ["0u"], variable.type.size
            for step in steps:
                whole = _whole_of(step.base)
                if isinstance(step, syntax.Index):
                    if step.index.value is None:
                        index = self._kept.setdefault(step, f"wgpulab_index{len(self._kept)}")
                    else:
                        index = f"{step.index.value[0]}u"
                    outside.append(f"{index} >= {whole.count or self._extents[variable].count}u")
                    terms += [] if isinstance(whole, types.Vector) else [f"{index} * {step.type.stride}u"]
                elif isinstance(whole, types.Struct):
                    terms.append(f"{whole.offsets[step.name]}u")
                size = size if isinstance(whole, types.Vector) else step.type.size
            touch, start = Touch(node, variable, size, reads, writes), " + ".join(terms)
            if isinstance(node, syntax.Call) and node.callee.text.startswith("subgroupMatrix"):
                inside = self._for_own_share(node, touch, start)
            else:
                inside = f"let offset = {start}; {self._check(touch)}"
            checks = f"if {' || '.join(outside)} {{ {self._outside} }} else {{ {inside} }}"
            found.append(f"if {' && '.join(conditions)} {{ {checks} }}" if conditions else checks)
        return " ".join(found)

    def _for_own_share(self, call: syntax.Call, touch: Touch, start: str) -> str:
        """Check the elements of a subgroup matrix that this thread holds in the simulator. `value` is the stride."""
        parts = transfer(call)
        matrix, array = (parts.value or call).type, _whole_of(parts.pointer)
        assert isinstance(matrix, types.SubgroupMatrix)
        major, minor = (f"at {each} {matrix.columns}u" for each in ("%/" if parts.is_column_major else "/%"))
        place = (
            f"(wgpulab_first{call.start} + {major} * u32(value)) * {array.item.stride}u + {minor} * {matrix.item.size}u"
        )
        end = (array.count or self._extents[touch.variable].count) * array.item.stride
        inside = f"let offset = {start} + place; {self._check(touch._replace(size=matrix.item.size))}"
        return (
            f"let share = {matrix.values}u / wgpulab_LANES; let first = (wgpulab_LANES - 1u - wgpulab_lane) * share; "
            f"for (var at = first; at < first + share; at++) {{ let place = {place}; "
            f"if place >= {end}u {{ {self._outside} }} else {{ {inside} }} }}"
        )


def _is_shared(place: Expression) -> bool:
    root = place.root if place.is_reference else None
    return root is not None and (root.type.space if isinstance(root.type, types.Pointer) else root.space) in SHARED


def _whole_of(base: Expression) -> Any:
    return base.type.target if isinstance(base.type, types.Pointer) else base.type
