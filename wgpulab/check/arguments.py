"""From a call's arguments to a Case. Only here is it asked what kind of thing was given."""

import operator
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from .. import engines
from ..core import dtypes, shapes
from ..core.errors import Error, InputError, brief
from ..numerics import patterns
from ..ops.spec import schemas
from ..ops.spec.node import check_dtype, coerce_settings
from ..ops.spec.op import Op
from ..ops.spec.sampling import Example
from ..ops.spec.variants import find_variant, variant_spec
from . import case_line
from .case import Case
from .engine_roles import EngineReference, EngineSubject
from .inputs import RECIPE, Generated, Given, Inputs
from .judging import criterion
from .library.subject import DEFAULT, Library
from .roles import CPU, Reference, Subject


def make_case(first: str | Case | Subject, inputs: Sequence[Any], keywords: Mapping[str, Any]) -> Case:
    """`first` is an op's name, a Kernel, or a case or its line, which keywords then amend."""
    given = {name: value for name, value in keywords.items() if value is not None}
    if (attrs := given.pop("attrs", None)) is not None:
        _check_attrs(attrs, given)
    if isinstance(first, Sequence) and not isinstance(first, str) and isinstance(next(iter(first), None), Subject):
        if len(first) > 1:
            raise InputError("These are several kernels. Pass one, or check a whole capture with its .check().", "op")
        (first,) = first  # A dispatch that was saved loads as a capture of one.
    name, arrays, inherited = _unpacked(first)
    if isinstance(first, Subject) and not given.keys() & {*RECIPE}:
        arrays = first.own_inputs
    attrs = {**inherited.pop("attrs", {}), **(attrs or {})}
    if given.keys() & criterion.BOUNDS:  # a new bound replaces the case's tolerances, and the reverse
        replaced = criterion.BOUNDS if "bound" in given else ("bound",)
        inherited = {name: value for name, value in inherited.items() if name not in replaced}
    own = variant.judged_by if isinstance(variant := (inherited | given).get("variant"), Subject) else {}
    if isinstance(inherited.get("accept"), str):  # A line holds only the function's name.
        inherited |= {name: own[name] for name in own.keys() & {"accept"}}
    given = own | inherited | given
    op = (variant if isinstance(variant, Subject) else DEFAULT).op_named(name)
    if "precision" in given and "precision" in op.history.select().settings:  # The op's own attribute comes first.
        attrs |= {} if isinstance(value := given.pop("precision"), criterion.Precision) else {"precision": value}
    judged_by = criterion.Criterion.parse({key: given.pop(key) for key in criterion.KEYWORDS if key in given})
    recipe = {key: given.pop(key) for key in RECIPE if key in given}
    opset = schemas.parse_opset(given.pop("opset")) if "opset" in given else None
    variant, engine = given.pop("variant", DEFAULT), given.pop("engine", None)
    subject, reference = subject_of(op, variant, engine), reference_of(given.pop("reference", None))
    if reference is CPU:
        reference = subject.own_reference
    elif not op.is_in_onnx:
        raise InputError("This Kernel has a reference of its own already.", "reference")

    def at_opset(opset: int | None) -> Case:
        if values := inputs or arrays:
            settings, source = _from_arrays(op, subject, values, given | attrs, opset, dict(recipe))
        else:
            settings, source = _from_recipe(op, subject, given | attrs, opset, recipe)
        return Case(op, settings, opset, source, subject, reference, judged_by)

    for suited in () if opset or op.domain != schemas.ONNX else (*subject.opsets, *reference.opsets):
        with suppress(Error):
            return at_opset(suited)
    return at_opset(opset)


def _check_attrs(attrs: Any, keywords: Mapping[str, Any]) -> None:
    if not isinstance(attrs, Mapping):
        raise InputError(f"attrs must be a dict of attributes, not {brief(attrs)}.", "attrs")
    if twice := sorted((keywords.keys() - case_line.RESERVED) & attrs.keys()):
        raise InputError(f"{twice[0]} is given twice: as a keyword and in attrs.", twice[0])


def _unpacked(first: Any) -> tuple[str, Sequence[Any], dict[str, Any]]:
    if isinstance(first, str):
        return case_line.from_line(first)
    if isinstance(first, Case):
        return first.op, first.source.arrays, first.keywords()
    if isinstance(first, Subject):
        if first.op is None:
            raise InputError(
                "Say what the Kernel computes first, with .as_op(...) or .against(...). "
                "Or check one run of it, with .dispatch(...).",
                "op",
            )
        return first.op.key, [], {"variant": first}
    hint = " Pass the Report's .case." if isinstance(getattr(first, "case", None), Case) else ""
    raise InputError(f"The first argument must be an op's name, such as 'Hardmax', not {brief(first)}.{hint}", "op")


def subject_of(op: Op, variant: Any, engine: Any = None) -> Subject:
    subject = DEFAULT if variant is None else variant if isinstance(variant, Subject) else _library(op, variant)
    if (other := engine_subject(engine)) and subject.text:
        raise InputError(f"{other.name} runs in the place of our kernels, so it cannot go with a variant.", "variant")
    return other or subject


def engine_subject(spec: Any) -> EngineSubject | None:
    engine = spec.engine if isinstance(spec, EngineSubject) else engines.find(spec, "engine")
    return EngineSubject(engine) if engine else None


def reference_of(spec: Any) -> Reference:
    if isinstance(spec, Reference):
        return spec
    return EngineReference(engine) if (engine := engines.find(spec, "reference")) else CPU


def _library(op: Op, variant: Any) -> Subject:
    name = str(variant).strip().lower()
    if name.startswith(case_line.USERS_WGSL):
        raise InputError(
            f"This case ran a user's own WGSL ({name}), which a line does not hold. Pass the Kernel as variant=, "
            "or variant='default' for the library's.",
            "variant",
        )
    if name in ("default", "auto"):
        return DEFAULT
    found, knobs = find_variant(op.variants, name)
    return Library(variant_spec(found.name, knobs))


def _from_arrays(
    op: Op, subject: Subject, values: Sequence[Any], attrs: dict[str, Any], opset: int | None, recipe: dict[str, Any]
) -> tuple[dict[str, Any], Inputs]:
    # Beside arrays, shape= and dtype= can only mean the op's own settings, as Reshape's and EyeLike's.
    attrs = {name: recipe.pop(name) for name in list(recipe) if name in op.history.select(opset).settings} | attrs
    asked = dtypes.parse(recipe.pop("dtype")) if "dtype" in recipe else None
    held = subject.in_one_precision(op, values)
    node = op.bind(held, attrs, opset, asked or subject.declared_dtype(op))
    if asked not in (None, node.dtype) and held is values:
        raise InputError(f"dtype={asked} cannot go with your own arrays, which are {node.dtype}.", "dtype")
    for name in recipe:
        raise InputError(f"{name}= describes generated inputs, so it cannot go with your own arrays.", name)
    named, defaults = {*attrs, *(str(name).lower() for name in attrs)}, node.schema.defaults
    kept = {name: x for name, x in node.attrs.items() if x is not None and (name in named or x != defaults[name])}
    return kept, Given(node)


def _from_recipe(
    op: Op, subject: Subject, attrs: dict[str, Any], opset: int | None, recipe: dict[str, Any]
) -> tuple[dict[str, Any], Inputs]:
    dtype = dtypes.parse(recipe.get("dtype", subject.declared_dtype(op) or op.usual_dtype(opset)))
    sizes = shapes.parse_several(recipe.get("shape", op.example_shape))
    schema = op.history.select(opset, dtype)
    check_dtype(schema, schema.principal, dtype)
    attrs = coerce_settings(op.history, schema, attrs)
    attrs = op.suggested_settings(schema, Example(sizes, dtype, schema.version, attrs)) | attrs
    pattern = patterns.find(recipe.get("pattern", "random"))
    if pattern.needs_indices and not op.kernels.takes_indices:
        raise InputError(f"Pattern {pattern.name!r} is for ops that take indices, and {op.key} takes none.", "pattern")
    return attrs, Generated(op, schema, attrs, dtype, sizes, pattern.name, parse_seed(recipe.get("seed", 0)))


def parse_seed(seed: Any) -> int:
    try:
        number = int(seed) if isinstance(seed, str) else operator.index(seed)
    except (TypeError, ValueError):
        number = -1
    if number < 0:
        raise InputError(f"The seed must be a whole number, 0 or more, not {brief(seed)}.", "seed")
    return number
