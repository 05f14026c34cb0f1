"""Many checks of one op: patterns x shapes x dtypes x variants x adapters."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

from ..check import case_line
from ..check.arguments import make_case
from ..check.case import Case
from ..check.roles import Subject
from ..check.user.wgsl_subject import UsersWgsl
from ..core import dtypes as all_dtypes
from ..core.errors import InputError, UnsupportedError, brief
from ..core.progress import run_to_end
from ..numerics import patterns as all_patterns
from ..runtime import adapters as all_adapters
from .cliffs import cliffs_of
from .sweep_results import SKIPPED, Cell, Sweep

_AXES = ("adapters", "variants", "dtypes", "shapes", "patterns")


def _listed(asked: Mapping[str, Any], name: str, default: Sequence[Any], every: Sequence[Any]) -> list[Any]:
    given = asked[name]
    if given is None or (isinstance(given, str) and given == "all"):
        return list(default if given is None else every)
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise InputError(f"{name} is empty, so there is nothing to sweep.", name)
    return values


def _axes(first: Case, asked: Mapping[str, Any], is_remote: bool) -> list[list[Any]]:
    """The values along each of _AXES: those asked for, or else the defaults for this op."""
    declared, subject = first.declaration, first.subject
    dtypes, shapes = declared.principal_dtypes, [first.shapes, *cliffs_of(declared).values()]
    is_users_wgsl = isinstance(subject, UsersWgsl)
    own = [subject if subject.keyword == "variant" else "default"]
    variants = [*(own if is_users_wgsl else []), *subject.peers(declared)] or own
    adapters = _listed(asked, "adapters", [None], all_adapters.adapters() if asked["adapters"] == "all" else [])
    return [
        # An executor's workers may be other machines, so they resolve the name themselves.
        [_as_asked(each) if is_remote else subject.adapter_for(each).name for each in adapters],
        _listed(asked, "variants", own, variants),
        [
            all_dtypes.parse(each)
            for each in _listed(asked, "dtypes", [first.dtype] if is_users_wgsl else dtypes, dtypes)
        ],
        _listed(asked, "shapes", shapes, shapes),
        [all_patterns.find(each) for each in _listed(asked, "patterns", declared.patterns, declared.patterns)],
    ]


def _as_asked(adapter: Any) -> str:
    return "" if adapter is None else str(getattr(adapter, "name", adapter))


def plan_sweep(op: str | Subject, /, executor: Any = None, **keywords: Any) -> Sweep:
    given = {name: value for name, value in keywords.items() if value is not None}
    # `shape=` and the like, as wl.check has them, mean an axis of one.
    asked = {name: given.pop(name, [given.pop(name[:-1])] if name[:-1] in given else None) for name in _AXES}
    if hasattr(executor, "get_executor"):
        executor = executor.get_executor()
    if executor is not None and not isinstance(executor, Executor):
        raise InputError(f"executor must be a concurrent.futures.Executor, not {brief(executor)}.", "executor")

    cases: dict[Cell, Case] = {}
    axes = _axes(make_case(op, [], given), asked, is_remote=executor is not None)
    for adapter, variant, dtype, shape, pattern in itertools.product(*axes):
        if not pattern.fits(dtype):
            continue
        recipe = {"variant": variant, "dtype": dtype, "shape": shape, "pattern": pattern.name}
        try:
            case = make_case(op, [], given | recipe)
        except UnsupportedError:
            if asked["dtypes"] in (None, "all"):
                continue  # a dtype of another opset
            raise
        sizes = case_line.shapes_to_text(list(case.shapes))
        cases[Cell(sizes, dtype.name, pattern.name, case.subject.name, adapter, str(case))] = case
    if not cases:
        raise InputError("None of these patterns fits any of these dtypes.", "patterns")
    return Sweep(cases, list(cases.values()), executor)


def sweep(op: str | Subject, /, *inputs: Any, executor: Any = None, progress: bool = True, **keywords: Any) -> Sweep:
    """Check an op or a Kernel on every combination of patterns, shapes, dtypes, variants and adapters.

    Each of those five takes a list, or "all". An interrupt cancels the rest, and keeps what has run.

    Parameters:
        op: An op's name, or a Kernel from `as_op` or `against`.
        *inputs: Must be empty, since a sweep generates its inputs.
        patterns: The input patterns. By default they are all that fit the op.
        shapes: The shapes. By default they are the op's example and those at which kernels tend to break: a scalar,
            an empty tensor, rows of 1023 and 1025, and ranks 5 and 8, as far as the op takes them.
        dtypes: The dtypes. By default they are all that the op takes, or the one that a Kernel declares.
        variants: The kernels, by name or as Kernels. By default there is one: your Kernel, or the library's default.
        adapters: The adapters. By default there is only the default one.
        executor: A `concurrent.futures.Executor` or a Dask client to run the cases on. Its workers look up the
            adapters' names for themselves.
        progress: Whether to show a progress bar.
        **keywords: The other arguments of `wl.check`, such as the op's attributes, `engine` or `atol`.

    Returns:
        A Sweep, with a cell for each combination.

    Examples:
        >>> found = wl.sweep(
        ...     "Softmax", variants=["default", "naive"], patterns=["random", "large"], shapes=[8], dtypes=["float32"]
        ... )
        >>> len(found.cells), [(cell.variant, cell.pattern) for cell in found.failures]
        (4, [('naive', 'large')])
    """
    if inputs:
        raise InputError("A sweep generates its inputs from shapes= and patterns=. wl.check takes arrays.", "inputs")
    result = plan_sweep(op, executor, **keywords)
    run_to_end(result, "case", progress)
    if set(result.counts) == {SKIPPED}:
        raise InputError(f"No case of this sweep can run. The first: {result.cells[0].summary}")
    return result
