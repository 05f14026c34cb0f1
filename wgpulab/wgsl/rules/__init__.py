"""The rules of WGSL that browsers enforce, many of which wgpu skips."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from .. import constants, syntax
from ..module import Module
from ..syntax import Function, Phase
from . import aliasing, declarations, extensions, spelling, statements, uniformity
from .violation import Violation

__all__ = ["Violation", "violations"]


@lru_cache(maxsize=128)
def violations(module: Module, entry: Function | None = None) -> Sequence[Violation]:
    """Why a browser refuses the module; with `entry`, also why it refuses that pipeline at the overrides' defaults."""
    if module.reasons:  # the other rules trust the types
        return [Violation(*each) for each in module.reasons]
    grave = {*spelling.violations(module), *declarations.violations(module), *statements.violations(module)}
    grave |= {*_of_constants(module, entry)}
    harmless = {*extensions.violations(module), *aliasing.violations(module)}
    found = [Violation(*each, is_harmless=each in harmless) for each in grave | harmless]
    return sorted([*found, *uniformity.violations(module)])


def _of_constants(module: Module, entry: Function | None) -> Iterator[tuple[int, str]]:
    reached = module.reached_from(entry) if entry else []
    compound = [each for each in module.all_statements if isinstance(each, syntax.Assignment) and each.operator]
    nodes: list[syntax.Expression | syntax.Assignment] = [*constants.evaluated(module.expressions), *compound]
    for node in nodes:
        reason = constants.bad_operand(module.source, node)
        if isinstance(node, syntax.Expression):
            reason = reason or constants.error(module.source, node)
        if reason:
            operands = (node, *node.operands) if isinstance(node, syntax.Expression) else (node.value,)
            is_overridable = any(each.phase is Phase.OVERRIDE and each.value is not None for each in operands)
            if not is_overridable or any(each.start <= node.start < each.end for each in reached):
                yield node.start, reason
