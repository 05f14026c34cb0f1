"""A case: an op and its inputs, given outright or as a recipe."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import dtypes, operators, shapes
from ..dtypes import Array
from ..errors import InputError, brief
from ..numerics import patterns
from ..operators import schemas
from ..operators.declarations import Sampling
from ..operators.node import Node, bind, check_dtype, coerce_settings
from ..shapes import Shape
from . import case_text

_RECIPE = ("shape", "dtype", "pattern", "seed")


@dataclass(frozen=True, eq=False)
class Case:
    """`str(case)` is one line that `wl.check` and `wgpulab check` take back."""

    op: str
    attrs: Mapping[str, Any]
    opset: int | None
    variant: str | None
    dtype: str
    shapes: tuple[Shape, ...]
    pattern: str | None = None  # None for the user's own arrays
    seed: int = 0
    arrays: tuple[Array, ...] = field(default=(), repr=False)

    @property
    def shape(self) -> Shape:
        return self.shapes[0]

    @property
    def inputs(self) -> tuple[Array, ...]:
        return self.node.inputs

    @cached_property
    def node(self) -> Node:
        return bind(self.op, self.arrays or self._generate(), self.attrs, self.opset)

    def _generate(self) -> Sequence[Array]:
        dtype = dtypes.parse(self.dtype)
        schema = schemas.select(self.op, self.opset, dtype)
        attrs = {name: attribute.default for name, attribute in schema.attributes.items()} | dict(self.attrs)
        rng, pattern = np.random.default_rng(self.seed), patterns.find(self.pattern)
        return operators.OPS[self.op].sample(Sampling(rng, pattern, dtype, self.shapes, schema.version, attrs))

    def keywords(self) -> dict[str, Any]:
        """The keyword arguments that make this case again, beside the op and any arrays."""
        recipe = [
            self.shape if len(self.shapes) == 1 else list(self.shapes),
            self.dtype,
            self.pattern,
            self.seed,
        ]
        keywords = {} if self.arrays else dict(zip(_RECIPE, recipe, strict=True))
        keywords |= {"variant": self.variant, "opset": self.opset, **self.attrs}
        return {name: value for name, value in keywords.items() if value is not None}

    def with_own_copies(self) -> "Case":
        """A case that later changes to the user's arrays cannot reach."""
        return replace(self, arrays=tuple(array.copy() for array in self.arrays)) if self.arrays else self

    def __str__(self) -> str:
        return case_text.to_line(self.op, self.arrays, self.keywords())

    def __repr__(self) -> str:
        return f"Case({brief(str(self), 300)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Case) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash((self.op, self.shapes, self.dtype, self.pattern, self.seed))


def make_case(op: "str | Case", inputs: Sequence[Any], keywords: Mapping[str, Any]) -> Case:
    """The case that a call's arguments describe. `op` may be a case or its line, which keywords then amend."""
    given = {name: value for name, value in keywords.items() if value is not None}
    attrs = given.pop("attrs", {})
    if not isinstance(attrs, Mapping):
        raise InputError(f"attrs must be a dict of attributes, not {brief(attrs)}.", "attrs")
    if twice := sorted(attrs.keys() & given.keys() - {*_RECIPE, "opset", "variant"}):
        raise InputError(f"{twice[0]} is given twice: as a keyword and in attrs.", twice[0])
    if isinstance(op, Case):
        name, arrays, stated = op.op, list(op.arrays), op.keywords()
    elif isinstance(op, str):
        name, arrays, stated = case_text.from_line(op)
    else:
        raise InputError(f"The first argument must be an op's name, such as 'Hardmax', not {brief(op)}.", "op")
    given = stated | given
    declared = operators.find(name)
    recipe = {key: given.pop(key) for key in _RECIPE if key in given}
    opset = schemas.parse_opset(given.pop("opset")) if "opset" in given else None
    variant = str(given.pop("variant", "default")).strip().lower()
    forced = None if variant in ("default", "auto") else declared.family.variant(variant).name
    given |= attrs
    if inputs or arrays:
        return _from_arrays(declared.name, inputs or arrays, recipe, given, opset, forced)
    return _from_recipe(declared.name, recipe, given, opset, forced)


def _from_arrays(
    op: str,
    values: Sequence[Any],
    recipe: dict[str, Any],
    given: dict[str, Any],
    opset: int | None,
    variant: str | None,
) -> Case:
    node = bind(op, values, given, opset)
    if "dtype" in recipe and dtypes.parse(recipe["dtype"]) == node.dtype:
        del recipe["dtype"]
    if recipe:
        name = next(iter(recipe))
        raise InputError(f"{name}= describes generated inputs, so it cannot go with your own arrays.", name)
    arrays = node.inputs[: sum(value is not None for value in values)]
    attrs = coerce_settings(schemas.select(op, opset, node.dtype), given)
    return Case(op, attrs, opset, variant, node.dtype.name, tuple(x.shape for x in arrays), arrays=arrays)


def _from_recipe(
    op: str, recipe: dict[str, Any], given: dict[str, Any], opset: int | None, variant: str | None
) -> Case:
    declared = operators.OPS[op]
    dtype = dtypes.parse(recipe.get("dtype", "float32"))
    schema = schemas.select(op, opset, dtype)
    check_dtype(schema, 0, dtype)
    sizes = shapes.parse_several(recipe.get("shape", declared.example_shape))
    pattern = patterns.find(recipe.get("pattern", "random"))
    if pattern.needs_indices and not declared.family.takes_indices:
        raise InputError(f"Pattern {pattern.name!r} is for ops that take indices, and {op} takes none.", "pattern")
    attrs = {**declared.example_attrs(sizes), **coerce_settings(schema, given)}
    return Case(op, attrs, opset, variant, dtype.name, sizes, pattern.name, _parse_seed(recipe.get("seed", 0)))


def _parse_seed(seed: Any) -> int:
    try:
        number = int(seed) if isinstance(seed, str) else operator.index(seed)
    except (TypeError, ValueError):
        number = -1
    if number < 0:
        raise InputError(f"The seed must be a whole number, 0 or more, not {brief(seed)}.", "seed")
    return number
