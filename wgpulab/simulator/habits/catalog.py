"""Each habit: what it acts on, where it is known to happen, and the mend."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ... import wgsl
from ...program.job import Pass
from .. import hazards
from . import sites
from .nan_tests import nan_tests
from .sites import Shader, Site
from .sums import cancelling_sums


class Habit(NamedTuple):
    kind: str
    find: Callable[[Shader], Iterable[Site]]
    message: str  # {} stands for the expression and its line


HABITS = (
    Habit(
        hazards.NAN_TEST,
        nan_tests,
        "{}, tests for NaN by comparing floats. Metal's fast math folds such a test away, as Mesa and NVIDIA do "
        "`v != v`, and the result is then wrong. Test the bits: `(bitcast<u32>(v) & 0x7fffffffu) > 0x7f800000u`.",
    ),
    Habit(
        hazards.SUM_ORDER,
        cancelling_sums,
        "{}, only works if its sums are rounded in the order written. WGSL lets a compiler regroup them, as Metal, "
        "Mesa and NVIDIA do. Its terms then cancel, and the result is wrong. Add in a tree, or hide the rounded sum "
        "from the compiler by an XOR of its bits with a uniform that is zero.",
    ),
    Habit(
        hazards.TANH_OVERFLOW,
        sites.tanh_calls,
        "{}, gets a large argument. Metal's `tanh` overflows to NaN from about 44, and SwiftShader's from about 89, "
        "and the result is then wrong. Clamp the argument to -15 and 15. That may drop a NaN, which "
        "`select(tanh(v), sign(v), abs(v) > 10)` keeps.",
    ),
    Habit(
        hazards.NEGATIVE_POW,
        sites.pow_calls,
        "{}, gets a negative base, for which WGSL defines no result. Mesa and NVIDIA give NaN, and SwiftShader drops "
        "the sign, and the result is then wrong. Multiply, or take the power of `abs` and put the sign back.",
    ),
    Habit(
        hazards.BITS_IN_FLOAT,
        sites.bitcasts_of_floats,
        "{}, takes bits out of a float that is a NaN. Some GPUs rewrite a NaN's bits whenever it is loaded or copied, "
        "which has spoilt llama.cpp's quantized weights, and the result is then wrong. Keep packed bits in a u32.",
    ),
    Habit(
        hazards.UNEVEN_SHUFFLE,
        sites.shuffles,
        "{}, gets a mask or a delta that differs between lanes, for which WGSL defines no result. A GPU may take "
        "one lane's for all, and the result is then wrong. `subgroupShuffle` takes a lane for each.",
    ),
    Habit(
        hazards.SUBGROUP_LAYOUT,
        sites.layouts,
        "{}, relies on which threads share a subgroup. In a workgroup of several dimensions, some Intel GPUs number "
        "the lanes by column and not by `local_invocation_index`, and with that layout the result is wrong. Give the "
        "workgroup one dimension, or index by `subgroup_id` and `subgroup_invocation_id`.",
    ),
)


def sites_of(habit: Habit, one_pass: Pass) -> Sequence[Site]:
    return _sites(habit, one_pass.source, one_pass.entry_point, one_pass.target)


@lru_cache(maxsize=1024)
def _sites(habit: Habit, source: str, entry_point: str, target: str) -> Sequence[Site]:
    module = wgsl.read(source)
    entry = module.entry_point(entry_point)
    return [] if next(module.problems(entry), None) else list(habit.find(Shader(module, entry, target)))
