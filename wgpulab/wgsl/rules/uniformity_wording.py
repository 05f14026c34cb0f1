"""The words for each link between a value that differs by thread and a call that needs uniformity."""

from ..syntax import Declaration
from .violation import Step, Violation

_MOST_STEPS = 8
_SHARE = "have one thread copy it to a workgroup variable, and read that with `workgroupUniformLoad`."
_OF_SPACES = {
    "workgroup": "If it is the same for all, read it with `workgroupUniformLoad`.",
    "storage": f"If the shader never writes it, declare it var<storage, read>. If it is the same for all, {_SHARE}",
    "private": "If it is the same for all, keep it in a `let` or pass it as a parameter.",
}
_OF_LOOPS = "Give every thread the same number of iterations, and guard the loop's loads and stores with an `if`."
_OF_RETURNS = "Let the spare threads run on, and guard their loads and stores with an `if` in place of the `return`."
_OF_BRANCHES = "Move the call out of the branch, and guard only the loads and stores."


def of_input(parameter: Declaration, differing: Declaration, has_uniform_members: bool) -> Step:
    if has_uniform_members:
        mend = "If the member that you use is the same for all, take it as a parameter of its own."
        return Step(
            parameter.start, f"all of `{parameter.name}` counts as differing, since its `{differing.name}` does", mend
        )
    is_global = differing.builtin == "global_invocation_id"
    mend = "A test that is the same for a whole workgroup must use `workgroup_id`." if is_global else ""
    return Step(parameter.start, f"`{parameter.name}` differs between threads", mend)


def of_load(offset: int, name: str, space: str) -> Step:
    return Step(
        offset, f"`{name}` is writable {space} memory, so what is read from it may differ", _OF_SPACES.get(space, "")
    )


def of_result(offset: int, name: str) -> Step:
    return Step(offset, f"the result of `{name}` may differ between threads", f"If it is the same for all, {_SHARE}")


def of_assignment(offset: int, name: str) -> Step:
    return Step(offset, f"`{name}` depends on that")


def of_argument(offset: int, function: str, parameter: str) -> Step:
    return Step(offset, f"`{function}` gets it as `{parameter}`")


def of_call(offset: int, name: str) -> Step:
    return Step(offset, f"only some threads call `{name}`")


def of_branch(offset: int, keyword: str) -> Step:
    return Step(
        offset, f"it decides the `{keyword}`", _OF_LOOPS if keyword in ("for", "while", "break if") else _OF_BRANCHES
    )


def of_jump(offset: int, keyword: str) -> Step:
    return Step(offset, f"only some threads `{keyword}`", _OF_RETURNS if keyword == "return" else _OF_LOOPS)


def of_demand(rule: str, what: str, argument: str) -> tuple[str, str]:
    """The reason, and the way out that this rule alone has."""
    group = "subgroup" if rule.startswith("subgroup") else "quad" if rule else "workgroup"
    reason = f"needs {argument} to be the same in" if argument else "must be reached together by"
    name = f"chromium.{rule}" if "matrix" in rule else rule
    mend = f"If each {group} does agree, put `diagnostic(off, {name});` at the top." if rule else ""
    return f"{what} {reason} every thread of a {group}", mend


def shortened(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    return steps if len(steps) <= _MOST_STEPS else (*steps[: _MOST_STEPS // 2], *steps[-_MOST_STEPS // 2 :])


def turning_point(steps: tuple[Step, ...]) -> Step:
    """The last branch on the way, or else the source."""
    return next((each for each in reversed(steps) if each.text.startswith("it decides")), steps[0])


def violation(offset: int, reason: str, way_out: str, steps: tuple[Step, ...]) -> Violation:
    of_flow = next((each.mend for each in reversed(steps[1:]) if each.mend), "")
    return Violation(offset, reason, steps, " ".join(filter(None, (of_flow, steps[0].mend, way_out))), is_harmless=True)
