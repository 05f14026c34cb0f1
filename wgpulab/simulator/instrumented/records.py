"""Records the values that one workgroup computes, on whatever runs it, and finds where two such records part."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...core.dtypes import Array
from ...program.job import Job, Slot
from ...program.tensor import Tensor
from ...wgsl import syntax, types
from ...wgsl.source import Source
from ..simulation import programs_of
from ..stages import Run
from .probes import BEGIN, Probes, free_bindings

MOST_RECORDS = 2**18
_WORDS = 5  # A record has its thread and its statement in one word, and then up to four lanes.
_LOCAL_BITS = 10
_GAPS = (2.0**-4, 2.0**-10, 2.0**-16, 0.0)  # A large departure is looked for first, since rounding makes small ones.
_LOG = """
@group(0) @binding({binding}) var<storage, read_write> wgpulab_log: array<atomic<u32>>;
var<private> wgpulab_recorder: u32;  // This is one more than the thread's number, if it records.
fn wgpulab_begin(workgroup: u32, thread: u32) {{
    wgpulab_recorder = select(0u, thread + 1u, workgroup == {workgroup}u && ({is_chosen}));
}}
fn wgpulab_record(statement: u32, lanes: vec4<u32>) {{
    if wgpulab_recorder == 0u {{ return; }}
    let at = 1u + {words}u * atomicAdd(&wgpulab_log[0], 1u);
    if at > {words}u * {most}u {{ wgpulab_recorder = 0u; return; }}
    atomicStore(&wgpulab_log[at], (statement << {bits}u) | (wgpulab_recorder - 1u));
    {stores}
}}"""


class Record(NamedTuple):
    """A thread gave a variable or an element this value. `start` is the statement's offset in the pass's source."""

    local: int
    start: int
    line: int
    name: str
    value: Array


def recorded(job: Job, run: Run, pass_index: int, workgroup: int, threads: Sequence[int] = ()) -> list[Record]:
    """Give the first MOST_RECORDS scalars and vectors that these threads, or all, declare or assign, in their order.

    Recording keeps a driver from fusing some steps, so a last digit may differ from that of a plain run.
    """
    one_pass, shader = job.passes[pass_index], programs_of(job)[pass_index]
    probes, source = Probes(shader.module), shader.module.source
    sites = [site for function in shader.functions for each in function.walk() for site in _site(source, each)]
    for number, (statement, _, of) in enumerate(sites):
        _record(probes, source.text, statement, of, f"wgpulab_record({number}u, {_as_words(of)});")
    probes.on_entry(shader.entry, one_pass.grid, BEGIN)
    binding = next(free_bindings(one_pass))
    probes.declare(
        _LOG.format(
            binding=binding,
            workgroup=workgroup,
            is_chosen=" || ".join(f"thread == {each}u" for each in threads) or "true",
            words=_WORDS,
            most=MOST_RECORDS,
            bits=_LOCAL_BITS,
            stores=" ".join(f"atomicStore(&wgpulab_log[at + {lane + 1}u], lanes[{lane}]);" for lane in range(4)),
        )
    )
    log = Tensor.holding(np.zeros(1 + _WORDS * MOST_RECORDS, np.uint32))
    recording = replace(one_pass, source=probes.text(), slots=(*one_pass.slots, Slot(0, binding, "storage", log)))
    order = list(job.order())
    before = [job.passes[at] for at in order[: len(order) - 1 - order[::-1].index(pass_index)]]
    passes = [replace(each, repeat=None) for each in (*before, recording)]
    words = run(replace(job, passes=passes, outputs=[log], trusted=False))[0].array
    described = [(x.start, source.position(x.start)[0], name, of) for x, name, of in sites]
    found = []
    for row in words[1:].reshape(-1, _WORDS)[: words[0]]:
        start, line, name, of = described[row[0] >> _LOCAL_BITS]
        found.append(Record(int(row[0]) % 2**_LOCAL_BITS, start, line, name, _from_words(of, row[1 : 1 + of.values])))
    return found


def _site(source: Source, statement: syntax.Statement) -> Iterator[tuple[syntax.Statement, str, types.Type]]:
    """Give a statement with the name of what it sets and that one's type, if its value can be recorded."""
    if isinstance(statement, syntax.Assignment):
        target = statement.target
        calls = (each.callee for each in target.bottom_up() if isinstance(each, syntax.Call))
        # The target of `+=` is evaluated once more, which must have no effect.
        if statement.operator and any(each.declaration or each.text.startswith("atomic") for each in calls):
            return
        name, of = source.excerpt(target.start, target.end), target.type
    elif isinstance(statement, syntax.Declaration) and statement.kind in ("let", "var") and statement.initializer:
        name, of = statement.name, statement.type
    else:
        return
    if isinstance(of, types.Scalar | types.Vector) and of.scalar and of.scalar.size <= 4:
        yield statement, name, of


def _record(probes: Probes, text: str, statement: syntax.Statement, of: types.Type, body: str) -> None:
    name = probes.function(of, body)
    if isinstance(statement, syntax.Declaration):
        assert statement.initializer
        return probes.around(statement.initializer.start, statement.initializer.end, f"{name}(", ")")
    assert isinstance(statement, syntax.Assignment)
    target, value = statement.target, statement.value
    old = f"{' '.join(re.sub('//.*', '', text[target.start : target.end]).split())} {statement.operator} "
    if probes.is_increment(statement):
        return probes.replace(target.end, statement.end, f" = {name}({old}1)")
    probes.replace(target.end, value.start, " = ")
    probes.around(value.start, value.end, f"{name}({old * bool(statement.operator)}(", "))")


def _as_words(of: types.Type) -> str:
    words = of.with_scalar(types.U32)
    converted = {types.BOOL: f"{words}(value)", types.F16: f"bitcast<{words}>({of.with_scalar(types.F32)}(value))"}
    assert of.scalar
    return f"vec4<u32>({converted.get(of.scalar, f'bitcast<{words}>(value)')}{', 0u' * (4 - of.values)})"


def _from_words(of: types.Type, words: Array) -> Array:
    assert of.scalar
    return words.view(np.float32 if of.scalar.is_float else np.int32).astype(of.scalar.numpy)


def first_departure(simulated: Sequence[Record], on_gpu: Sequence[Record]) -> tuple[Record, Record] | None:
    """Give the first of the simulator's records from which the same thread's record on the GPU departs, and that."""
    by_thread = defaultdict[int, list[Record]](list)
    for each in on_gpu:
        by_thread[each.local].append(each)
    following = {local: iter(own) for local, own in by_thread.items()}
    pairs = ((each, next(following.get(each.local, iter(())), None)) for each in simulated)
    unequal = [(a, b) for a, b in pairs if b and (a.start != b.start or a.value.tobytes() != b.value.tobytes())]
    return next((each for gap in _GAPS for each in unequal if _departs(*each, gap)), None)


@np.errstate(all="ignore")
def _departs(a: Record, b: Record, gap: float) -> bool:
    is_exact = a.start != b.start or a.value.dtype.kind != "f"
    return is_exact or not np.allclose(b.value, a.value, gap, 0, equal_nan=True)
