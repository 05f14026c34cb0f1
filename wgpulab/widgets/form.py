"""The Explorer's controls, as data: what each one holds and offers, and the case that they describe."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from .. import dtypes, operators, shapes
from ..dtypes import Array
from ..errors import Error
from ..gpu import adapters
from ..numerics.patterns import PATTERNS
from ..operators import pasted_inputs, schemas
from ..operators.attributes import Attribute
from ..operators.declarations import NAIVE, Example, Op, variant_spec
from ..workbench import case_text, engines
from ..workbench.case import Case, make_case, suggested_settings, usual_dtype
from ..workbench.catalog import OpInfo
from ..workbench.cliffs import CLIFFS, cliffs_of
from ..workbench.engines import Engine
from ..workbench.kernel import Kernel
from ..workbench.launch import Custom
from .controls import Control, Option

DEFAULT = "default"
OWN_INPUT = "your input"
SHRUNK_INPUT = "shrunk input"
PASTED = "pasted values"
_KNOB = ":"  # before a knob's name, as in a variant's text, so that it cannot be taken for an attribute
# ONNX's schemas do not tell a flag from a number that starts at 0 or 1.
_COUNTS = re.compile(r"axis|_dims?$|size|dilation|group|^k$|output|ratio|^start|_type|heads")
_CONTROLS = ("op", "dtype", "shape", "pattern", "seed", "variant", "adapter", "opset", "engine", "reference", "inputs")


def _custom_key(custom: Custom) -> str:
    return f"your {custom.name}"


def _as_texts(attrs: Mapping[str, Any]) -> dict[str, str]:
    return {name: case_text.setting_to_text(value) for name, value in attrs.items()}


def _stated(case: Case) -> Mapping[str, Any]:
    """A reduction over every axis says so, or the form's own suggestion would take its place."""
    if case.has_own_reference:
        return case.attrs
    return ({"axes": ""} if case.op.startswith("Reduce") else {}) | _as_texts(case.attrs)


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
    customs: Mapping[tuple[str, str], Custom]  # Kernels and edits, by op and name, offered beside the variants
    engine: str
    reference: str
    given_engines: Mapping[str, Engine]  # offered beside the named ones
    inputs: str = "[[1, nan, 3], [0, 1e-40, 0]]"  # used in place of a pattern, if that is PASTED

    @classmethod
    def of(cls, case: Case, adapter: str) -> "Form":
        custom = case.variant if isinstance(case.variant, Custom) else None
        return cls(
            case.op,
            case.dtype,
            "; ".join(map(shapes.to_text, case.shapes[:1] if case.arrays else case.shapes)),
            case.pattern or OWN_INPUT,
            str(case.seed),
            _custom_key(custom) if custom else str(case.variant or DEFAULT),
            adapter,
            DEFAULT if case.opset is None else str(case.opset),
            _stated(case),
            {OWN_INPUT: case.arrays} if case.arrays else {},
            {(case.op, _custom_key(custom)): custom} if custom else {},
            str(case.engine or engines.OURS),
            str(case.reference or engines.OURS),
            {each.name: each for each in (case.engine, case.reference) if each},
        )

    @property
    def _custom(self) -> Custom | None:
        return self.customs.get((self.op, self.variant))

    @property
    def _variant_parts(self) -> tuple[str, dict[str, str]]:
        base, _, listed = self.variant.partition(":")
        return (self.variant, {}) if self._custom else (base, dict(re.findall(r"(\w+)=(\w+)", listed)))

    @property
    def _has_own_reference(self) -> bool:
        return self._custom is not None and self._custom.has_own_reference

    @property
    def has_edits(self) -> bool:
        return any(not isinstance(each, Kernel) or each.source != each.first_source for each in self.customs.values())

    @property
    def _op(self) -> Op:
        return (self._custom and self._custom.declare(self.op)) or operators.OPS[self.op]

    @property
    def _schema(self) -> schemas.Schema:
        if self._has_own_reference:
            return schemas.Schema(self.op, 0, (), {})
        return schemas.select(self.op, None if self.opset == DEFAULT else self.opset, dtypes.parse(self.dtype))

    @property
    def _uses_own_input(self) -> bool:
        return self.pattern in self.given_inputs

    def changed(self, name: str, value: str) -> "Form":
        """The form with one control changed, and any other that no longer makes sense brought along."""
        if name.startswith(_KNOB):
            base, knobs = self._variant_parts
            knobs = {key: text for key, text in (knobs | {name.removeprefix(_KNOB): value}).items() if text != DEFAULT}
            return replace(self, variant=variant_spec(base, knobs.items()))
        if name not in _CONTROLS:
            return replace(self, attrs={**self.attrs, case_text.setting_name(name): value})
        form = replace(self, **{name: value})  # type: ignore[arg-type]
        if name == "op":
            form = form._after_op_change(self._op)
        if name == "engine" and (engine := engines.find(form.given_engines.get(value, value), name)):
            form = replace(form, adapter=engine.nearest_adapter(adapters.choose(form.adapter)).name)
        if form._uses_own_input:
            first = next(x for x in form.given_inputs[form.pattern] if x is not None)
            form = replace(form, dtype=first.dtype.name, shape=shapes.to_text(first.shape))
        elif form.pattern not in (*form._patterns(), PASTED):
            form = replace(form, pattern="large" if "large" in form._patterns() else "random")
        if form._has_own_reference:
            return form
        return replace(form, attrs={key: text for key, text in form.attrs.items() if key in form._schema.settings})

    def with_custom(self, custom: Custom | None, base: str | Kernel) -> "Form":
        """After an edit of `base`. With no custom left, it was reset."""
        if custom is not None:
            key = self.variant if self._custom else _custom_key(custom)
            # An edit made while an earlier one of the same variant is set aside gets a name of its own.
            while not self._custom and (self.op, key) in self.customs:
                key += " again"
            return replace(self, variant=key, customs={**self.customs, (self.op, key): custom})
        kept = {key: each for key, each in self.customs.items() if key != (self.op, self.variant)}
        return replace(self, variant=str(base) if self._custom else self.variant, customs=kept)

    def with_shrunk(self, case: Case) -> "Form":
        variant = case.variant if isinstance(case.variant, str) else self.variant
        form = replace(
            self, given_inputs={**self.given_inputs, SHRUNK_INPUT: case.arrays}, variant=variant, attrs=_stated(case)
        )
        return form.changed("pattern", SHRUNK_INPUT)

    def _after_op_change(self, previous: Op) -> "Form":
        # A shape or an attribute only means the same to ops that look alike.
        is_alike = previous.example_shape == self._op.example_shape
        keeps_shape = is_alike and self.shape != previous.example_shape and ";" not in self.shape
        info = OpInfo(self.op)
        return replace(
            self,
            shape=self.shape if keeps_shape else self._op.example_shape,
            dtype=self.dtype if self.dtype in info.dtypes else usual_dtype(self.op).name,
            attrs=self.attrs if is_alike and previous.family is self._op.family else {},
            variant=self.variant if self.variant in info.variants or self._custom else DEFAULT,
            opset=DEFAULT,
        )

    def _patterns(self) -> list[str]:
        return [name for name in self._op.patterns if PATTERNS[name].fits(dtypes.parse(self.dtype))]

    def _attribute_texts(self) -> dict[str, str]:
        """What the user has set, over suggestions that follow the shape."""
        try:
            sizes = shapes.parse_several(self.shape)
        except Error:
            sizes = shapes.parse_several(self._op.example_shape)
        if self._uses_own_input or self._has_own_reference or self.pattern == PASTED:
            return dict(self.attrs)
        example = Example(sizes, dtypes.parse(self.dtype), self._schema.version, self.attrs.keys())
        try:
            suggested = _as_texts(suggested_settings(self._op, self._schema, example))
        except Error:
            suggested = {}  # the run says what is wrong with the shape
        if self.op.startswith("Reduce") and len(sizes[0]) > 1:
            suggested["axes"] = "-1"
        return suggested | dict(self.attrs)

    def case(self) -> Case:
        attrs = {name: text for name, text in self._attribute_texts().items() if str(text).strip()}
        keywords = {
            "attrs": attrs,
            "variant": (self._custom or self.variant) if self.engine == engines.OURS else None,
            "engine": self.given_engines.get(self.engine, self.engine),
            "reference": self.given_engines.get(self.reference, self.reference),
            "opset": None if self.opset == DEFAULT else self.opset,
        }
        if self._uses_own_input:
            return make_case(self.op, self.given_inputs[self.pattern], keywords)
        if self.pattern == PASTED:
            pasted = pasted_inputs.parse(self._schema, self.inputs.split(";"), dtypes.parse(self.dtype))
            return make_case(self.op, pasted, keywords)
        recipe = {"shape": self.shape, "dtype": self.dtype, "pattern": self.pattern, "seed": self.seed}
        return make_case(self.op, [], keywords | recipe)

    def rows(self, obstacles: Mapping[str, str | None]) -> list[list[Control]]:
        """The controls, row by row. `obstacles` says why each variant cannot run the last good case."""
        info, own, is_onnx = OpInfo(self.op), self._uses_own_input, not self._has_own_reference
        patterns = [Option(name, name.replace("_", " "), PATTERNS[name].summary) for name in self._patterns()]
        patterns += [Option(name, hint="Fixed arrays, in place of a pattern.") for name in self.given_inputs]
        patterns += [Option(PASTED, hint="From NumPy, Python or JSON. Put ; between several inputs.")] * is_onnx
        found = [
            Option(each.name, each.device + " (software)" * each.software, str(each)) for each in adapters.adapters()
        ]
        opsets = dict.fromkeys([DEFAULT, *map(str, info.opsets if is_onnx else ()), self.opset])
        cliffs = cliffs_of(self.op) if is_onnx else CLIFFS
        is_elsewhere = self.engine != engines.OURS
        shape_hint = "Such as 4x1025 or (2, 3). Put ; between the shapes of several inputs."
        return [
            [
                Control("op", self.op, options=[Option(name) for name in (operators.OPS if is_onnx else [self.op])]),
                Control(
                    "dtype",
                    self.dtype,
                    options=[Option(str(each)) for each in (info.dtypes if is_onnx else dtypes.ALL)],
                    disabled=own,
                ),
                Control("inputs", self.inputs, "Such as [[1, nan], [-inf, 0x00000001]].")
                if self.pattern == PASTED
                else Control("shape", self.shape, shape_hint, presets=list(cliffs.items()), disabled=own),
                Control("pattern", self.pattern, options=patterns),
                Control("seed", self.seed, "Any whole number from 0.", disabled=own or self.pattern == PASTED),
                *[Control("opset", self.opset, options=[Option(each, "newest" * (each == DEFAULT)) for each in opsets])]
                * is_onnx,
            ],
            self._attribute_controls(),
            [
                Control("variant", self._variant_parts[0], options=self._variants(obstacles), disabled=is_elsewhere),
                *([] if is_elsewhere else self._knob_controls()),
                Control("adapter", self.adapter, options=found),
                *[Control("engine", self.engine, options=self._engines("Our kernels, or yours."))] * is_onnx,
                *[Control("reference", self.reference, options=self._engines("NumPy in float64."))] * is_onnx,
            ],
        ]

    def _knob_controls(self) -> list[Control]:
        base, chosen = self._variant_parts
        knobs = next((each.knobs for each in self._op.family.variants if each.name == base), {})
        return [
            Control(_KNOB + name, chosen.get(name, DEFAULT), options=[Option(str(each)) for each in (DEFAULT, *values)])
            for name, values in knobs.items()
        ]

    def _engines(self, ours: str) -> list[Option]:
        hints = {engines.OURS: ours, **dict.fromkeys(self.given_engines, ""), **engines.NAMED}
        return [Option(name, hint=hint) for name, hint in hints.items()]

    def _variants(self, obstacles: Mapping[str, str | None]) -> list[Option]:
        options = [Option(DEFAULT, hint=f"The library's choice for this shape and adapter; never {NAIVE}.")]
        for variant in self._op.family.variants:
            reason = obstacles.get(variant.name)
            label = f"{variant.name} (cannot run)" if reason else ""
            options.append(Option(variant.name, label, f"Cannot run: {reason}." if reason else variant.summary))
        own = [Option(name, hint="Your own WGSL.") for op, name in self.customs if op == self.op]
        return own if self._has_own_reference else options + own

    def _attribute_controls(self) -> list[Control]:
        texts, controls = self._attribute_texts(), []
        for name, attribute in self._schema.settings.items():
            default = "" if attribute.default is None else case_text.setting_to_text(attribute.default)
            value, choices = texts.get(name, default), self._choices(attribute)
            options = None if choices is None else [Option(each) for each in dict.fromkeys([*choices, value])]
            placeholder = default or ("required" if attribute.required else "none")
            controls.append(
                Control(case_text.setting_key(name), value, attribute.description, options, placeholder=placeholder)
            )
        return controls

    def _choices(self, attribute: Attribute) -> list[str] | None:
        if attribute.name in self._op.choices:
            return list(self._op.choices[attribute.name](self._schema.version))
        is_flag = attribute.kind == "INT" and attribute.default in (0, 1) and not _COUNTS.search(attribute.name)
        return ["0", "1"] if is_flag else None
