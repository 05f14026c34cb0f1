"""What the Explorer's controls hold, and the case that they describe."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .... import engines
from ....check import case_line
from ....check.arguments import make_case
from ....check.case import Case
from ....check.judging import criterion
from ....check.library.subject import Library
from ....check.roles import Subject
from ....check.user.edits import Edited
from ....check.user.kernel import Kernel
from ....check.user.wgsl_subject import UsersWgsl
from ....core import dtypes, shapes
from ....core.dtypes import Array
from ....core.errors import Error
from ....engines import Engine
from ....numerics.patterns import PATTERNS
from ....ops import OPS
from ....ops.catalog import OpInfo
from ....ops.spec import schemas
from ....ops.spec.op import Op
from ....ops.spec.sampling import Example
from ....ops.spec.variants import PLAIN, variant_spec
from ....runtime import adapters
from . import pasting

DEFAULT = "default"
OWN_INPUT = "your input"
SHRUNK_INPUT = "shrunk input"
PASTED = "pasted values"
KNOB = ":"  # before a knob's name, as in a variant's text, so that it cannot be taken for an attribute
_EXAMPLE_INPUTS = "1  nan    3\n0  1e-40  0"
_CONTROLS = ("op", "dtype", "shape", "pattern", "seed", "variant", "adapter", "opset", "engine", "reference", "inputs")


def _custom_key(custom: Subject) -> str:
    return f"your {custom.name}"


def _as_texts(attrs: Mapping[str, Any]) -> dict[str, str]:
    return {name: case_line.setting_to_text(value) for name, value in attrs.items()}


def _as_set(case: Case) -> Mapping[str, Any]:
    """A setting that the case leaves out is blank, or the form's own suggestion would take its place."""
    if not case.declaration.is_in_onnx:
        return case.attrs
    example = Example(case.shapes, case.source.dtype, case.node.version, {})
    return dict.fromkeys(case.declaration.explorer_attrs(example), "") | _as_texts(case.attrs)


@dataclass(frozen=True)
class Form:
    """Every value is text, as typed, so that a mistake stays on screen to be corrected."""

    op: str
    dtype: str
    shape: str
    pattern: str
    seed: str
    variant: str
    adapter: str
    opset: str
    attrs: Mapping[str, str]  # only those that the user has set
    given_inputs: Mapping[str, tuple[Array | None, ...]]  # offered beside the patterns
    customs: Mapping[tuple[str, str], Subject]  # Kernels and edits, by op and name, offered beside the variants
    engine: str
    reference: str
    given_engines: Mapping[str, Engine]  # offered beside the named ones
    criterion: Mapping[str, Any]  # the tolerances or the bound that the call gave
    inputs: str = _EXAMPLE_INPUTS  # used in place of a pattern, if that is PASTED
    edited_from: Mapping[tuple[str, str], str] = field(default_factory=dict)  # the variant that a reset goes back to

    @classmethod
    def of(cls, case: Case, adapter: str) -> "Form":
        custom = case.subject if isinstance(case.subject, UsersWgsl) else None
        arrays, given = case.source.arrays, case.keywords()
        chosen = [given[role].engine if role in given else None for role in ("engine", "reference")]
        return cls(
            case.op,
            case.dtype,
            "; ".join(map(shapes.to_text, case.shapes[:1] if arrays else case.shapes)),
            case.pattern or OWN_INPUT,
            str(case.seed),
            _custom_key(custom) if custom else case.subject.name if "variant" in given else DEFAULT,
            adapter,
            DEFAULT if case.opset is None else str(case.opset),
            _as_set(case),
            {OWN_INPUT: arrays} if arrays else {},
            {(case.op, _custom_key(custom)): custom} if custom else {},
            str(chosen[0] or engines.OURS),
            str(chosen[1] or engines.OURS),
            {each.name: each for each in chosen if each},
            {name: given[name] for name in criterion.KEYWORDS if name in given},
        )

    @property
    def _custom(self) -> Subject | None:
        return self.customs.get((self.op, self.variant))

    @property
    def variant_parts(self) -> tuple[str, dict[str, str]]:
        base, _, listed = self.variant.partition(":")
        return (self.variant, {}) if self._custom else (base, dict(re.findall(r"(\w+)=(\w+)", listed)))

    @property
    def has_edits(self) -> bool:
        return any(not isinstance(each, Kernel) or each.source != each.first_source for each in self.customs.values())

    @property
    def declaration(self) -> Op:
        return self._custom.op_named(self.op) if self._custom else OPS[self.op]

    @property
    def schema(self) -> schemas.Schema:
        return self.declaration.history.select(None if self.opset == DEFAULT else self.opset, dtypes.parse(self.dtype))

    @property
    def uses_own_input(self) -> bool:
        return self.pattern in self.given_inputs

    def changed(self, name: str, value: str) -> "Form":
        """The form with one control changed, and any other that no longer makes sense brought along."""
        if name.startswith(KNOB):
            base, knobs = self.variant_parts
            knobs = {key: text for key, text in (knobs | {name.removeprefix(KNOB): value}).items() if text != DEFAULT}
            return replace(self, variant=variant_spec(base, knobs.items()))
        if name not in _CONTROLS:
            return replace(self, attrs={**self.attrs, case_line.setting_name(name): value})
        form = replace(self, **{name: value})  # type: ignore[arg-type]
        if name == "op":
            form = form._after_op_change(self.declaration)
        if name == "engine" and (engine := engines.find(form.given_engines.get(value, value), name)):
            form = replace(form, adapter=engine.nearest_adapter(adapters.choose(form.adapter)).name)
        if form.uses_own_input:
            first = next(x for x in form.given_inputs[form.pattern] if x is not None)
            form = replace(form, dtype=first.dtype.name, shape=shapes.to_text(first.shape))
        elif form.pattern not in (*form.patterns(), PASTED):
            form = replace(form, pattern="large" if "large" in form.patterns() else "random")
        if form.schema.takes_any_attribute:
            return form
        return replace(form, attrs={key: text for key, text in form.attrs.items() if key in form.schema.settings})

    def on_plain_if_it_runs(self) -> "Form":
        """Choose `plain` where that can run the case, and the default elsewhere. Any other variant stays."""
        if self.variant not in (DEFAULT, PLAIN):
            return self
        form = replace(self, variant=DEFAULT)
        if self.engine != engines.OURS or not self.declaration.plain:
            return form
        adapter = adapters.choose(self.adapter)
        node = form.case().source.sized_node(adapter.check_binds)
        return form if self.declaration.refusals(node, adapter.capabilities)[PLAIN] else replace(self, variant=PLAIN)

    def with_custom(self, custom: Subject | None, base: str | Kernel) -> "Form":
        """Take in an edit of `base`. No custom means that it was reset."""
        if custom is not None:
            key = self.variant if self._custom else _custom_key(custom)
            # An edit made while an earlier one of the same variant is set aside gets a name of its own.
            while not self._custom and (self.op, key) in self.customs:
                key += " again"
            edited_from = {**self.edited_from, **({} if self._custom else {(self.op, key): self.variant})}
            return replace(self, variant=key, customs={**self.customs, (self.op, key): custom}, edited_from=edited_from)
        kept = {key: each for key, each in self.customs.items() if key != (self.op, self.variant)}
        before = self.edited_from.get((self.op, self.variant), str(base))
        return replace(self, variant=before if self._custom else self.variant, customs=kept)

    def typed_texts(self) -> list[tuple[str, str]]:
        """What the user has written here, each with a title."""
        texts = [] if self.inputs == _EXAMPLE_INPUTS else [("Your pasted values", self.inputs)]
        for (op, _), custom in self.customs.items():
            if isinstance(custom, Edited):
                texts += [(f"Your edit of {each.template}, for {op}", each.edited) for each in custom.edits]
            elif isinstance(custom, Kernel) and custom.source != custom.first_source:
                texts.append((f"Your edit of {custom.name}", custom.source))
        return texts

    def with_shrunk(self, case: Case) -> "Form":
        variant = case.subject.name if isinstance(case.subject, Library) else self.variant
        form = replace(
            self,
            given_inputs={**self.given_inputs, SHRUNK_INPUT: case.source.arrays},
            variant=variant,
            attrs=_as_set(case),
        )
        return form.changed("pattern", SHRUNK_INPUT)

    def _after_op_change(self, previous: Op) -> "Form":
        # A shape or an attribute only means the same to ops that look alike.
        is_alike = previous.example_shape == self.declaration.example_shape
        keeps_shape = is_alike and self.shape != previous.example_shape and ";" not in self.shape
        info = OpInfo(self.op)
        return replace(
            self,
            shape=self.shape if keeps_shape else self.declaration.example_shape,
            dtype=self.dtype if self.dtype in info.dtypes else self.declaration.usual_dtype().name,
            attrs=self.attrs if is_alike and previous.kernels is self.declaration.kernels else {},
            variant=self.variant if self.variant in info.variants or self._custom else DEFAULT,
            opset=DEFAULT,
        )

    def names_the_case_of(self, other: "Form") -> bool:
        names = ("op", "dtype", "shape", "pattern", "seed", "variant", "attrs")
        return all(getattr(self, name) == getattr(other, name) for name in names)

    def after(self, case: Case) -> "Form":
        """Pasted text may state a dtype of its own, which the control then shows."""
        return replace(self, dtype=case.dtype) if self.pattern == PASTED else self

    def patterns(self) -> list[str]:
        return [name for name in self.declaration.patterns if PATTERNS[name].fits(dtypes.parse(self.dtype))]

    def attribute_texts(self) -> dict[str, str]:
        """What the user has set, over suggestions that follow the shape."""
        try:
            sizes = shapes.parse_several(self.shape)
        except Error:
            sizes = shapes.parse_several(self.declaration.example_shape)
        if self.uses_own_input or self.pattern == PASTED:
            return dict(self.attrs)
        example = Example(sizes, dtypes.parse(self.dtype), self.schema.version, self.attrs)
        try:
            suggested = _as_texts(self.declaration.suggested_settings(self.schema, example))
        except Error:
            suggested = {}  # the run says what is wrong with the shape
        return suggested | dict(self.declaration.explorer_attrs(example)) | dict(self.attrs)

    def case(self) -> Case:
        attrs = {name: text for name, text in self.attribute_texts().items() if str(text).strip()}
        keywords = {
            **self.criterion,
            "attrs": attrs,
            "variant": (self._custom or self.variant) if self.engine == engines.OURS else None,
            "engine": self.given_engines.get(self.engine, self.engine),
            "reference": self.given_engines.get(self.reference, self.reference),
            "opset": None if self.opset == DEFAULT else self.opset,
        }
        if self.uses_own_input:
            return make_case(self.op, self.given_inputs[self.pattern], keywords)
        if self.pattern == PASTED:
            pasted = pasting.parse(self.schema, self.inputs, dtypes.parse(self.dtype))
            return make_case(self.op, pasted, keywords)
        recipe = {"shape": self.shape, "dtype": self.dtype, "pattern": self.pattern, "seed": self.seed}
        return make_case(self.op, [], keywords | recipe)
