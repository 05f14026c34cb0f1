"""The settings that a tuning chooses among: a Kernel's parameters, or the library's variants and their knobs."""

import abc
import inspect
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from ..check.case import Case
from ..check.launch import Launch
from ..check.library import tuning_file
from ..check.library.subject import Library
from ..check.roles import Subject
from ..check.user.kernel import Kernel
from ..check.user.kernel_arguments import checked_setting
from ..core.errors import Error, InputError, brief, unknown
from ..ops.spec.variants import TEXTBOOK, variant_spec
from ..runtime.executor import Adapter

Setting: TypeAlias = dict[str, Any]
_MOST_SETTINGS = 100_000


class Space(abc.ABC):
    settings: list[Setting]  # The first is the starting one.
    holds_start = True  # If it does not, the starting setting is only there to compare with.

    @abc.abstractmethod
    def subject(self, setting: Setting) -> Subject: ...

    @abc.abstractmethod
    def label(self, setting: Setting) -> str: ...

    @abc.abstractmethod
    def answer(self, setting: Setting) -> Any:
        """Give the setting as the user would pass it on."""

    def remember(self, case: Case, adapter: Adapter, setting: Setting) -> None:  # noqa: B027 (Most keep nothing.)
        """Keep the winner for later runs."""


class KernelSpace(Space):
    def __init__(self, kernel: Kernel, space: Any, where: Callable[..., Any] | None) -> None:
        choices = _checked(space)
        every = (dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values()))
        allowed = list(filter(_constraint(where, choices), every))
        if not allowed:
            raise InputError("where= allows none of the settings in the space.", "where")
        start = {}
        for name, values in choices.items():
            own = kernel.value_of(name)
            if all(isinstance(each, bool) for each in values):
                own = own is not None and own != 0
            start[name] = allowed[0][name] if own is None else own
        if all(kernel.value_of(name) is None for name in choices) and start not in allowed:
            start = allowed[0]
        self._kernel, self.holds_start = kernel, start in allowed
        self.settings = sorted(allowed, key=start.__ne__) if self.holds_start else [start, *allowed]
        self.subject(start)  # This refuses a name that the kernel lacks.

    def subject(self, setting: Setting) -> Kernel:
        return self._kernel.with_setting(**setting)

    def label(self, setting: Setting) -> str:
        return " ".join(f"{name}={value}" for name, value in setting.items())

    def answer(self, setting: Setting) -> Setting:
        return dict(setting)


def _checked(space: Any) -> dict[str, list[Any]]:
    if not (isinstance(space, Mapping) and space):
        example = '{"TILE": [8, 16, 32]}'
        raise InputError(f"space gives the values of each parameter, as in {example}; got {brief(space)}.", "space")
    choices = {}
    for name, values in space.items():
        listed = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
        checked = (checked_setting({name: x})[name] for x in itertools.islice(listed, _MOST_SETTINGS + 1))
        choices[name] = list(dict.fromkeys(checked))
        if not choices[name]:
            raise InputError(f"The space has no values for {name}.", "space")
    if math.prod(map(len, choices.values())) > _MOST_SETTINGS:
        raise InputError(f"The space has over {_MOST_SETTINGS:,} settings. Give fewer values.", "space")
    return choices


def _constraint(where: Any, names: Mapping[str, Any]) -> Callable[[Setting], bool]:
    if where is None:
        return lambda setting: True
    if not callable(where):
        raise InputError(f"where must be a function of the parameters, not {brief(where)}.", "where")
    parameters = inspect.signature(where).parameters
    takes_all = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    for name, each in parameters.items():
        if name not in names and each.default is each.empty and each.kind != each.VAR_KEYWORD:
            raise unknown("parameter", name, names, "where")

    def allows(setting: Setting) -> bool:
        try:
            return bool(where(**{name: x for name, x in setting.items() if takes_all or name in parameters}))
        except Exception as error:
            raise InputError(f"where failed on {setting}: {type(error).__name__}: {error}", "where") from error

    return allows


class LibrarySpace(Space):
    """It has each different plan that can run the case, and starts from the one that runs now."""

    def __init__(self, case: Case, adapter: Adapter) -> None:
        only = case.subject.text and case.subject.text.partition(":")[0]
        if only in TEXTBOOK:
            raise InputError(f"The {only} variant is never tuned, since it is never chosen.", "variant")
        launch = case.launch(adapter)
        name, _, knobs = launch.variant.partition(":")
        pairs = (each.partition("=") for each in knobs.split(",") if each)
        plans = {_plan(launch): {"variant": name, **{knob: int(value) for knob, _, value in pairs}}}
        for setting in _knob_settings(case, only):
            try:
                plans.setdefault(_plan(replace(case, subject=self.subject(setting)).launch(adapter)), setting)
            except Error:
                continue
        self.settings = list(plans.values())

    def subject(self, setting: Setting) -> Library:
        return Library(self.label(setting))

    def label(self, setting: Setting) -> str:
        return variant_spec(setting["variant"], (each for each in setting.items() if each[0] != "variant"))

    def answer(self, setting: Setting) -> str:
        return self.label(setting)

    def remember(self, case: Case, adapter: Adapter, setting: Setting) -> None:
        tuning_file.remember(case.node, adapter, self.label(setting))


def _knob_settings(case: Case, only: str | None) -> Iterator[Setting]:
    """Those that leave the most knobs to the variant come first."""
    variants = [x for x in case.declaration.kernels.variants if x.name not in TEXTBOOK and only in (None, x.name)]
    for count in range(max((len(each.knobs) for each in variants), default=0) + 1):
        for variant in variants:
            for names in itertools.combinations(variant.knobs, count):
                for values in itertools.product(*(variant.knobs[name] for name in names)):
                    yield {"variant": variant.name, **dict(zip(names, values, strict=True))}


def _plan(launch: Launch) -> Hashable:
    return tuple(
        (each.source, each.grid, *(slot.resource for slot in each.slots if isinstance(slot.resource, bytes)))
        for each in launch.passes
    )
