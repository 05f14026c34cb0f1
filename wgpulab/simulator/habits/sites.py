"""The places in a shader on which a habit of a built-in acts, and the rewrites that imitate it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ...wgsl import Module, syntax, types
from ...wgsl.rules.spelling import diagnostic_filters
from ...wgsl.source import Edit
from ...wgsl.syntax import Call, Expression, Function, Phase
from ...wgsl.types import F16, F32, U32, Type


class Change(NamedTuple):
    edits: Sequence[Edit] = ()
    helpers: Sequence[str] = ()  # the functions that the edits call


@dataclass(frozen=True, eq=False)
class Site:
    nodes: Sequence[syntax.Node]  # to be blamed
    habit: Change
    meant: Change = Change()  # noqa: RUF009 (it is frozen)


@dataclass(frozen=True)
class Shader:
    module: Module
    entry: Function
    target: str

    @cached_property
    def functions(self) -> list[Function]:
        return [each for each in self.module.reached_from(self.entry) if isinstance(each, Function)]

    @cached_property
    def expressions(self) -> list[Expression]:
        """Those that are worked out as it runs, each after its operands."""
        roots = (x for function in self.functions for each in function.walk() for x in each.expressions if x)
        return [each for root in roots for each in root.bottom_up() if each.phase is Phase.RUNTIME]

    def calls(self, names: str) -> Iterator[Call]:
        calls = (each for each in self.expressions if isinstance(each, Call) and not each.callee.declaration)
        return (each for each in calls if re.fullmatch(names, each.callee.text))


def _replaced(call: Call, purpose: str, body: str) -> Change:
    """Call a function with this body in the built-in's place. Its parameters are `a` and `b`."""
    given = [each.type for each in call.arguments]
    name = re.sub(r"\W", "", f"wgpulab_{purpose}_{given[0]}_{call.type}")
    parameters = ", ".join(f"{letter}: {each}" for letter, each in zip("ab", given, strict=False))
    return Change(
        [Edit(call.callee.start, call.callee.end, name)], [f"fn {name}({parameters}) -> {call.type} {{ {body} }}"]
    )


def _nan_like(held: Type) -> str:
    """A NaN that is made from `a`, so that no compiler can see it coming."""
    wide, words = held.with_scalar(F32), held.with_scalar(U32)
    return f"{held}(bitcast<{wide}>(bitcast<{words}>({wide}(a)) | {words}(0x7fc00000u)))"


def is_float(node: Expression) -> bool:
    return isinstance(node.type, types.Scalar | types.Vector) and bool(node.type.scalar and node.type.scalar.is_float)


def has_effects(node: Expression) -> bool:
    calls = (each.callee for each in node.bottom_up() if isinstance(each, Call))
    return any(isinstance(each.declaration, Function) or each.text.startswith("atomic") for each in calls)


def is_call(node: Expression, *names: str) -> bool:
    return isinstance(node, Call) and not node.callee.declaration and node.callee.text in names


def tanh_calls(shader: Shader) -> Iterator[Site]:
    for call in shader.calls("tanh"):
        bounds = [x.value for x in call.arguments[0].operands[1:]] if is_call(call.arguments[0], "clamp") else [None]
        if any(each is None or abs(each).max() > 44 for each in bounds):
            overflows = f"(a > {call.type}(44)) | (a < {call.type}(-89))"
            yield Site([call], _replaced(call, "tanh", f"return select(tanh(a), {_nan_like(call.type)}, {overflows});"))


def pow_calls(shader: Shader) -> Iterator[Site]:
    for call in shader.calls("pow"):
        base, is_negative = call.arguments[0], f"(a < {call.type}())"
        if not (is_call(base, "abs") or (base.value is not None and base.value.min() >= 0)):
            habit = f"return select(pow(a, b), {_nan_like(call.type)}, {is_negative});"
            meant = f"return select(pow(a, b), pow(-a, b) * (1 - 2 * abs(b % 2)), {is_negative} & (b == trunc(b)));"
            yield Site([call], _replaced(call, "pow", habit), _replaced(call, "signed_pow", meant))


def bitcasts_of_floats(shader: Shader) -> Iterator[Site]:
    # A compare-exchange may retry for ever on bits that have changed, and that must not reach a GPU.
    retrying = [x for x in shader.functions if any(is_call(each, "atomicCompareExchangeWeak") for each in x.calls)]
    # A test for NaN or infinity takes nothing from a NaN's other bits.
    tests = [x for x in shader.expressions if isinstance(x, syntax.Binary) and x.operator in ("<", ">", "<=", ">=")]
    tested = {x for each in tests if _is_infinity(each.right) for x in each.left.operands}
    for call in shader.calls("bitcast"):
        given = call.arguments[0].type
        if given.scalar not in (F32, F16) or given.scalar is call.type.scalar or call in tested:
            continue
        if not any(each.start <= call.start < each.end for each in retrying):
            words = types.Vector(U32, given.size // 4) if given.size > 4 else U32
            body = f"var w = bitcast<{words}>(a);"
            fields = [(0x7FFFFFFF, 0x7F800000, 0x7FC00000)]  # all but the sign; infinity; the usual NaN
            if given.scalar is F16:
                fields = [(0x7FFF << shift, 0x7C00 << shift, 0x7E00 << shift) for shift in (0, 16)]
            for mask, infinity, nan in ([f"{words}({x}u)" for x in each] for each in fields):
                body += f" w = select(w, (w & ~{mask}) | {nan}, (w & {mask}) > {infinity});"
            yield Site([call], _replaced(call, "bitcast", f"{body} return bitcast<{call.type}>(w);"))


def _is_infinity(node: Expression) -> bool:
    return node.type.scalar is U32 and node.value is not None and bool((node.value == 0x7F800000).all())


def _wrapped(node: Expression, function: str) -> list[Edit]:
    return [Edit(node.start, node.start, f"{function}("), Edit(node.end, node.end, ")")]


def shuffles(shader: Shader) -> Iterator[Site]:
    """The uniformity analysis finds these first, unless it is turned off."""
    is_filtered = any("subgroup_uniformity" in words for *_, words in diagnostic_filters(shader.module))
    for call in shader.calls("subgroupShuffle(Xor|Up|Down)") if is_filtered or shader.target == "wgpu" else ():
        if call.arguments[1].phase is Phase.RUNTIME:
            yield Site([call], Change(_wrapped(call.arguments[1], "subgroupBroadcastFirst")))


def layouts(shader: Shader) -> Iterator[Site]:
    """Each thread takes the part of the one that has its place when the workgroup is counted by column."""
    x, y, z = shape = shader.module.workgroup_size(shader.entry)
    calls, inputs = list(shader.calls("(subgroup|quad).*")), shader.module.builtin_inputs(shader.entry)
    blamed: Sequence[syntax.Node] = calls or [
        member or each for name, (each, member) in inputs.items() if "subgroup_i" in name
    ]
    if shape.count(1) > 1 or not blamed:
        return
    size, flat, of_local = f"vec3u{shape}", f"vec3u(1, {x}, {x * y})", "wgpulab_local_invocation_id"
    helpers = {
        "local_invocation_index": f"(a: u32) -> u32 {{ return dot(wgpulab_by_column(a), {flat}); }}",
        "local_invocation_id": f"(a: vec3u) -> vec3u {{ return wgpulab_by_column(dot(a, {flat})); }}",
        "global_invocation_id": f"(a: vec3u) -> vec3u {{ let b = a % {size}; return a - b + {of_local}(b); }}",
        "by_column": f"(a: u32) -> vec3u {{ return vec3(a / {y * z}u, a / {z}u % {y}u, a % {z}u); }}",
    }
    edits = []
    for name in helpers.keys() & inputs.keys():
        parameter, member = inputs[name]
        for node in shader.expressions:
            is_member = (
                member
                and isinstance(node, syntax.Member)
                and (node.base.type, node.name) == (parameter.type, member.name)
            )
            if is_member or (not member and isinstance(node, syntax.Name) and node.declaration is parameter):
                edits += _wrapped(node, f"wgpulab_{name}")
    yield Site(blamed, Change(edits, [f"fn wgpulab_{name}{rest}" for name, rest in helpers.items()]))
