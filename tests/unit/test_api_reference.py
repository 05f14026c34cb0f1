"""Every public name is in the API reference, with its parameters and an example that runs."""

import dataclasses
import doctest
import importlib
import inspect
import re
from functools import cached_property
from pathlib import Path

import griffe
import numpy as np
import onnx.parser
import pytest

import wgpulab as wl
from wgpulab import tutorial

PAGE = (Path(__file__).parents[2] / "docs/reference/api.md").read_text(encoding="utf-8")
# The members that only wgpulab itself uses. Any other must be on the page.
INTERNAL = {
    "Access": "is_slow writes",
    "Adapter": "capabilities check_binds check_enables check_limits executor sandbox to_json",
    "Allowance": "expected",
    "BoundBuffer": "overlaps",
    "CaptureReport": "advance cancel findings progress resume",
    "CapturedDispatch": "adapter_for as_python launch of op used",
    "Case": "cpu_answer criterion declaration detached expected keywords launch node on reference source subject "
    "unshared without_users_code",
    "Cause": "of",
    "Cell": "is_empty",
    "Dispatch": "as_pass grid packed_uniforms",
    "Explorer": "has_edits open_below static_html",
    "Findings": "rows sections",
    "Hazard": "accesses to_json",
    "Inspection": "index_of is_traceable offset_of trace",
    "Kernel": "as_python with_source",
    "ModelReport": "can_resume cancel findings progress",
    "ProfileChange": "rows",
    "Race": "cancel enter progress ranked_shapes table",
    "Report": "compared_with comparisons diagnosis examination failure has_right_values is_wholly_examined launch "
    "remarks standard summary_of_values unjudged variant",
    "Resident": "read",
    "Sweep": "cancel case_of progress",
    "Tensor": "flag read reshaped storage",
    "Timing": "of of_samples",
    "Tuning": "cancel progress rows",
    "Trace": "is_small",
}
# Results that users only show or pass on, or that their function describes.
OPAQUE = {"Binding", "BitRows", "Contents", "Grade", "Shader"}


def listed():
    """Each function, class and member on the page, by its name there."""
    for module, name, members in re.findall(r"(?m)^::: (\S+)\.(\w+)\n(?:.*options:\n.*members: \[(.*)\])?", PAGE):
        yield name, (found := getattr(importlib.import_module(module), name))
        yield from ((f"{name}.{member}", vars(found)[member]) for member in re.findall(r"\w+", members))


LISTED = {name: getattr(each, "__func__", each) for name, each in listed()}
CLASSES = {name: each for name, each in LISTED.items() if inspect.isclass(each)}
CALLABLES = {name: each for name, each in LISTED.items() if callable(each)}


def described(thing, kind):
    """The names in a docstring's section."""
    sections = griffe.Docstring(inspect.cleandoc(thing.__doc__)).parse("google", warnings=False)
    return {each.name.lstrip("*") for x in sections if x.kind.value == kind for each in x.value if each.description}


@pytest.mark.parametrize("module", [wl, wl.backend, tutorial], ids=lambda module: module.__name__)
def test_every_public_name_is_on_the_page(module):
    public = {name: getattr(module, name) for name in module.__all__}
    assert not [name for name, each in public.items() if not inspect.ismodule(each) and LISTED.get(name) is not each]


def test_every_type_that_a_public_name_gives_back_is_on_the_page():
    hints = [getattr(each, "fget", None) or getattr(each, "func", each) for each in LISTED.values()]
    returned = " ".join(repr(inspect.get_annotations(each).get("return")) for each in hints if inspect.isfunction(each))
    assert set(re.findall(r"wgpulab[\w.]*\.(\w+)", returned)) - CLASSES.keys() == OPAQUE


@pytest.mark.parametrize("name", CLASSES)
def test_every_member_is_described(name):
    kind = CLASSES[name]
    members = {x for x, each in vars(kind).items() if isinstance(each, property | cached_property | classmethod)}
    members |= {x for x, each in vars(kind).items() if inspect.isfunction(each)} | inspect.get_annotations(kind).keys()
    documented = {x for x in members if getattr(LISTED.get(f"{name}.{x}"), "__doc__", "")}
    undescribed = members - documented - described(kind, "attributes")
    assert {x for x in undescribed if not x.startswith("_")} == set(INTERNAL.get(name, "").split())


@pytest.mark.parametrize("name", CALLABLES)
def test_every_parameter_is_described(name):
    thing = CALLABLES[name]
    if name in CLASSES and (name not in wl.__all__ or thing is wl.Report or dataclasses.is_dataclass(thing)):
        assert not described(thing, "parameters")  # users get these back, and never make one
        return
    parameters = inspect.signature(thing.__init__ if name in CLASSES else thing).parameters
    expected, found = parameters.keys() - {"self", "cls"}, described(thing, "parameters")
    takes_more = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
    assert found >= expected if takes_more else found == expected


@pytest.mark.parametrize("name", CALLABLES)
def test_the_example_runs(name, adapter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WGPULAB_ADAPTER", adapter.name)
    monkeypatch.setenv("WGPULAB_TUNING", str(tmp_path / "tuning.json"))
    names = {"np": np, "onnx": onnx, "wl": wl} | {each: getattr(tutorial, each) for each in tutorial.__all__}
    test = doctest.DocTestParser().get_doctest(CALLABLES[name].__doc__, names, name, None, 0)
    assert test.examples and not any(each.options.get(doctest.SKIP) for each in test.examples)
    printed = []
    assert not doctest.DocTestRunner(verbose=False).run(test, out=printed.append).failed, "".join(printed)
