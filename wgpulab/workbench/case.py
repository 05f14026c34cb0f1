"""A case: an op and its inputs, given outright or as a recipe."""

import operator
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from .. import dtypes, operators, shapes
from ..dtypes import Array
from ..errors import Error, InputError, brief
from ..numerics import array_text, patterns
from ..operators import pasted_inputs, schemas
from ..operators.declarations import Example, Op, Sampling, variant_spec
from ..operators.node import Node, bind, check_dtype, coerce_settings, in_onnx_order
from ..program import Tensor
from ..shapes import Shape
from . import case_text, engines
from .engines import Engine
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
    arrays: tuple[Array | None, ...] = field(default=(), repr=False)  # in ONNX's order; settings are in attrs
    engine: Engine | None = None  # in the place of our kernels
    reference: Engine | None = None  # in the place of our CPU result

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
            return Node(self.op, 0, tuple(None if x is None else Tensor.holding(x) for x in inputs), self.attrs)
        return bind(self.op, inputs, self.attrs, self.opset)

    def _generate(self) -> Sequence[Array | None]:
        rng, pattern, dtype = np.random.default_rng(self.seed), patterns.find(self.pattern), dtypes.parse(self.dtype)
        if self.has_own_reference:
            return self.declaration.sample(Sampling(rng, pattern, dtype, self.shapes, 0, self.attrs))
        schema = schemas.select(self.op, self.opset, dtype)
        sampling = Sampling(rng, pattern, dtype, self.shapes, schema.version, schema.defaults | dict(self.attrs))
        return in_onnx_order(schema, self.declaration.sample(sampling))

    def on(self, inputs: Sequence[Array]) -> "Case":
        """The case on other values for its node's inputs."""
        arrays = self.node.with_inputs([np.asarray(x, order="C") for x in inputs]).arguments()
        return replace(self, arrays=arrays, shapes=tuple(x.shape for x in inputs), pattern=None, seed=0)

    def with_variant(self, variant: str | Custom | None) -> "Case":
        """It shares this case's inputs, which need not be generated again."""
        case = replace(self, variant=variant)
        vars(case)["node"] = self.node
        return case

    def keywords(self) -> dict[str, Any]:
        """The keyword arguments that make this case again, beside the op and any arrays."""
        recipe = [self.shape if len(self.shapes) == 1 else list(self.shapes), self.dtype, self.pattern, self.seed]
        keywords: dict[str, Any] = {} if self.arrays else dict(zip(_RECIPE, recipe, strict=True))
        colliding = {name: value for name, value in self.attrs.items() if name in case_text.RESERVED}
        keywords |= {"variant": self.variant, "opset": self.opset, "attrs": colliding or None}
        keywords |= {"engine": self.engine, "reference": self.reference}
        keywords |= {name: value for name, value in self.attrs.items() if name not in colliding}
        return {name: value for name, value in keywords.items() if value is not None}

    def without_users_code(self) -> "Case":
        """The part of the case that a line can hold."""
        engine, reference = (each if each and each.is_named else None for each in (self.engine, self.reference))
        variant = None if isinstance(self.variant, Custom) else self.variant
        return replace(self, variant=variant, engine=engine, reference=reference)

    def with_own_copies(self) -> "Case":
        """A case that later changes to the user's arrays cannot reach."""
        return replace(self, arrays=tuple(x if x is None else x.copy() for x in self.arrays)) if self.arrays else self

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
    attrs = given.pop("attrs", None)
    merged_settings({name: x for name, x in given.items() if name not in case_text.RESERVED}, attrs)
    if isinstance(op, Case):
        name, arrays, stated = op.op, list(op.arrays), op.keywords()
    elif isinstance(op, str):
        name, arrays, stated = case_text.from_line(op)
    elif isinstance(op, Custom):
        if op.op is None:
            raise InputError("Say what the Kernel computes first, with .as_op(...) or .against(...).", "op")
        name, arrays, stated = op.op, [], {"variant": op}
    else:
        hint = " Pass the Report's .case." * isinstance(getattr(op, "case", None), Case)
        raise InputError(f"The first argument must be an op's name, such as 'Hardmax', not {brief(op)}.{hint}", "op")
    attrs = {**stated.pop("attrs", {}), **(attrs or {})}
    given = stated | given
    recipe = {key: given.pop(key) for key in _RECIPE if key in given}
    opset = schemas.parse_opset(given.pop("opset")) if "opset" in given else None
    name, variant = _op_and_variant(name, given.pop("variant", "default"))
    engine, reference = (engines.find(given.pop(role, None), role) for role in ("engine", "reference"))
    bare = Case(name, given | attrs, opset, variant, "", (), engine=engine, reference=reference)
    if engine:
        engine.refuse_variant(variant)
    if reference and bare.has_own_reference:
        raise InputError("This Kernel has a reference of its own already.", "reference")

    def complete(bare: Case) -> Case:
        return _from_arrays(bare, inputs or arrays, dict(recipe)) if inputs or arrays else _from_recipe(bare, recipe)

    for suited in [] if opset else [each for other in (engine, reference) if other for each in other.opsets]:
        with suppress(Error):
            return complete(replace(bare, opset=suited))
    return complete(bare)


def merged_settings(keywords: Mapping[str, Any], attrs: Any) -> dict[str, Any]:
    if attrs is not None and not isinstance(attrs, Mapping):
        raise InputError(f"attrs must be a dict of attributes, not {brief(attrs)}.", "attrs")
    if twice := sorted(keywords.keys() & (attrs or ())):
        raise InputError(f"{twice[0]} is given twice: as a keyword and in attrs.", twice[0])
    return {**keywords, **(attrs or {})}


def _op_and_variant(op: str, variant: Any) -> tuple[str, str | Custom | None]:
    if isinstance(variant, Custom):
        return variant.name if variant.has_own_reference else operators.find(op).name, variant
    declared = operators.find(op)
    return declared.name, variant_of(declared, variant)


def variant_of(op: Op, variant: Any) -> str | None:
    """A library variant as a case holds it, with None for the default."""
    name = str(variant).strip().lower()
    if name.startswith(_CUSTOM_PREFIX):
        raise InputError(
            f"This case ran a user's own WGSL ({name}), which a line does not hold. Pass the Kernel as variant=, "
            "or variant='default' for the library's.",
            "variant",
        )
    if name in ("default", "auto"):
        return None
    found, knobs = op.family.variant(name)
    return variant_spec(found.name, knobs)


def _from_arrays(bare: Case, values: Sequence[Any], recipe: dict[str, Any]) -> Case:
    if bare.has_own_reference:
        dtype = recipe.get("dtype") or getattr(bare.variant, "dtype", None)
        values = [array_text.parse(x, dtype and dtypes.parse(dtype)) if isinstance(x, str) else x for x in values]
        inputs = tuple(dtypes.as_array(value, f"Input {position}") for position, value in enumerate(values))
        case = replace(bare, dtype=inputs[0].dtype.name, shapes=tuple(x.shape for x in inputs), arrays=inputs)
    else:
        # Beside arrays, shape= and dtype= can only mean the op's own settings, as Reshape's and EyeLike's.
        schema = schemas.select(bare.op, bare.opset)
        own = {name: recipe.pop(name) for name in list(recipe) if name in schema.settings}
        values = pasted_inputs.parse(schema, values, dtypes.parse(recipe["dtype"]) if "dtype" in recipe else None)
        node = bind(bare.op, values, own | dict(bare.attrs), bare.opset)
        given = {str(name).lower() for name in (*bare.attrs, *own)}
        attrs = {
            name: x
            for name, x in node.attrs.items()
            if x is not None and (name in given or x != node.schema.defaults[name])
        }
        sizes = tuple(x.shape for x in node.tensors)
        case = replace(bare, attrs=attrs, dtype=node.dtype.name, shapes=sizes, arrays=node.arguments())
    if (asked := dtypes.parse(recipe.pop("dtype", case.dtype))).name != case.dtype:
        raise InputError(f"dtype={asked} cannot go with your own arrays, which are {case.dtype}.", "dtype")
    if recipe:
        name = next(iter(recipe))
        raise InputError(f"{name}= describes generated inputs, so it cannot go with your own arrays.", name)
    return case


def _from_recipe(bare: Case, recipe: dict[str, Any]) -> Case:
    declared, attrs = bare.declaration, bare.attrs
    usual = "float32" if bare.has_own_reference else usual_dtype(bare.op, bare.opset)
    dtype = dtypes.parse(recipe.get("dtype", getattr(bare.variant, "dtype", None) or usual))
    sizes = shapes.parse_several(recipe.get("shape", declared.example_shape))
    if not bare.has_own_reference:
        schema = schemas.select(bare.op, bare.opset, dtype)
        check_dtype(schema, schema.principal, dtype)
        attrs = coerce_settings(schema, attrs)
        attrs = suggested_settings(declared, schema, Example(sizes, dtype, schema.version, attrs.keys())) | attrs
    pattern = patterns.find(recipe.get("pattern", "random"))
    if pattern.needs_indices and not declared.family.takes_indices:
        raise InputError(f"Pattern {pattern.name!r} is for ops that take indices, and {bare.op} takes none.", "pattern")
    seed = parse_seed(recipe.get("seed", 0))
    return replace(bare, attrs=attrs, dtype=dtype.name, shapes=sizes, pattern=pattern.name, seed=seed)


def usual_dtype(op: str, opset: int | None = None) -> dtypes.DType:
    """What inputs are generated in unless a call says."""
    allowed = schemas.select(op, opset).principal.dtypes
    return next((each for each in (dtypes.FLOAT32, dtypes.INT32) if each in allowed), allowed[0])


def suggested_settings(op: Op, schema: schemas.Schema, example: Example) -> dict[str, Any]:
    return coerce_settings(
        schema, {name: x for name, x in op.example_attrs(example).items() if name in schema.settings}
    )


def parse_seed(seed: Any) -> int:
    try:
        number = int(seed) if isinstance(seed, str) else operator.index(seed)
    except (TypeError, ValueError):
        number = -1
    if number < 0:
        raise InputError(f"The seed must be a whole number, 0 or more, not {brief(seed)}.", "seed")
    return number
