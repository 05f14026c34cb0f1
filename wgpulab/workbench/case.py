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
from ..operators.declarations import Op, Sampling
from ..operators.node import Node, bind, check_dtype, coerce_settings
from ..shapes import Shape
from . import case_text
from .launch import Custom

_RECIPE = ("shape", "dtype", "pattern", "seed")
_CUSTOM_PREFIX = "kernel:"


@dataclass(frozen=True, eq=False)
class Case:
    """`str(case)` is one line that `wl.check` and `wgpulab check` take back."""

    op: str
    attrs: Mapping[str, Any]
    opset: int | None
    variant: str | Custom | None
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

    @property
    def declaration(self) -> Op:
        return (isinstance(self.variant, Custom) and self.variant.declare(self.op)) or operators.OPS[self.op]

    @property
    def has_own_reference(self) -> bool:
        return isinstance(self.variant, Custom) and self.variant.has_own_reference

    @cached_property
    def node(self) -> Node:
        inputs = self.arrays or self._generate()
        if self.has_own_reference:
            return Node(self.op, 0, tuple(inputs), self.attrs)
        return bind(self.op, inputs, self.attrs, self.opset)

    def _generate(self) -> Sequence[Array]:
        dtype, version, attrs = dtypes.parse(self.dtype), 0, dict(self.attrs)
        if not self.has_own_reference:
            schema = schemas.select(self.op, self.opset, dtype)
            version, attrs = schema.version, {name: each.default for name, each in schema.attributes.items()} | attrs
        rng, pattern = np.random.default_rng(self.seed), patterns.find(self.pattern)
        return self.declaration.sample(Sampling(rng, pattern, dtype, self.shapes, version, attrs))

    def on(self, inputs: Sequence[Array]) -> "Case":
        """The case on other values for its node's inputs. Those that came from keywords, such as axes, stay so."""
        count = len(self.arrays) or len(inputs) - ("axes" in self.attrs and "axes" not in self.node.attrs)
        arrays = tuple(np.asarray(x, order="C") for x in inputs[:count])
        return replace(self, arrays=arrays, shapes=tuple(x.shape for x in arrays), pattern=None, seed=0)

    def keywords(self) -> dict[str, Any]:
        """The keyword arguments that make this case again, beside the op and any arrays."""
        recipe = [self.shape if len(self.shapes) == 1 else list(self.shapes), self.dtype, self.pattern, self.seed]
        keywords: dict[str, Any] = {} if self.arrays else dict(zip(_RECIPE, recipe, strict=True))
        keywords |= {"variant": self.variant, "opset": self.opset, **self.attrs}
        return {name: value for name, value in keywords.items() if value is not None}

    def with_own_copies(self) -> "Case":
        """A case that later changes to the user's arrays cannot reach."""
        return replace(self, arrays=tuple(array.copy() for array in self.arrays)) if self.arrays else self

    def __str__(self) -> str:
        keywords = self.keywords()
        if isinstance(self.variant, Custom):
            keywords["variant"] = _CUSTOM_PREFIX + self.variant.name
        return case_text.to_line(self.op, self.arrays, keywords)

    def __repr__(self) -> str:
        return f"Case({brief(str(self), 300)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Case) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash((self.op, self.shapes, self.dtype, self.pattern, self.seed))


def make_case(op: "str | Case | Custom", inputs: Sequence[Any], keywords: Mapping[str, Any]) -> Case:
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
    elif isinstance(op, Custom):
        if op.op is None:
            raise InputError("Say what the Kernel computes first, with .as_op(...) or .against(...).", "op")
        name, arrays, stated = op.op, [], {"variant": op}
    else:
        raise InputError(f"The first argument must be an op's name, such as 'Hardmax', not {brief(op)}.", "op")
    given = stated | given
    recipe = {key: given.pop(key) for key in _RECIPE if key in given}
    opset = schemas.parse_opset(given.pop("opset")) if "opset" in given else None
    name, variant = _op_and_variant(name, given.pop("variant", "default"))
    bare = Case(name, given | dict(attrs), opset, variant, "", ())
    return _from_arrays(bare, inputs or arrays, recipe) if inputs or arrays else _from_recipe(bare, recipe)


def _op_and_variant(op: str, variant: Any) -> tuple[str, str | Custom | None]:
    if isinstance(variant, Custom):
        return variant.name if variant.has_own_reference else operators.find(op).name, variant
    name = str(variant).strip().lower()
    if name.startswith(_CUSTOM_PREFIX):
        raise InputError(
            f"This case ran a user's own WGSL ({name}), which a line does not hold. Pass the Kernel as variant=, "
            "or variant='default' for the library's.",
            "variant",
        )
    declared = operators.find(op)
    return declared.name, None if name in ("default", "auto") else declared.family.variant(name).name


def _from_arrays(bare: Case, values: Sequence[Any], recipe: dict[str, Any]) -> Case:
    attrs = bare.attrs
    if bare.has_own_reference:
        arrays = tuple(dtypes.as_array(value, f"Input {position}") for position, value in enumerate(values))
    else:
        node = bind(bare.op, values, attrs, bare.opset)
        arrays = node.inputs[: sum(value is not None for value in values)]
        attrs = coerce_settings(schemas.select(bare.op, bare.opset, node.dtype), attrs)
    dtype = dtypes.of(arrays[0])
    if "dtype" in recipe and dtypes.parse(recipe["dtype"]) == dtype:
        del recipe["dtype"]
    if recipe:
        name = next(iter(recipe))
        raise InputError(f"{name}= describes generated inputs, so it cannot go with your own arrays.", name)
    return replace(bare, attrs=attrs, dtype=dtype.name, shapes=tuple(x.shape for x in arrays), arrays=arrays)


def _from_recipe(bare: Case, recipe: dict[str, Any]) -> Case:
    declared, attrs = bare.declaration, bare.attrs
    dtype = dtypes.parse(recipe.get("dtype", getattr(bare.variant, "dtype", None) or "float32"))
    sizes = shapes.parse_several(recipe.get("shape", declared.example_shape))
    if not bare.has_own_reference:
        schema = schemas.select(bare.op, bare.opset, dtype)
        check_dtype(schema, 0, dtype)
        attrs = {**declared.example_attrs(sizes), **coerce_settings(schema, attrs)}
    pattern = patterns.find(recipe.get("pattern", "random"))
    if pattern.needs_indices and not declared.family.takes_indices:
        raise InputError(f"Pattern {pattern.name!r} is for ops that take indices, and {bare.op} takes none.", "pattern")
    seed = _parse_seed(recipe.get("seed", 0))
    return replace(bare, attrs=attrs, dtype=dtype.name, shapes=sizes, pattern=pattern.name, seed=seed)


def _parse_seed(seed: Any) -> int:
    try:
        number = int(seed) if isinstance(seed, str) else operator.index(seed)
    except (TypeError, ValueError):
        number = -1
    if number < 0:
        raise InputError(f"The seed must be a whole number, 0 or more, not {brief(seed)}.", "seed")
    return number
