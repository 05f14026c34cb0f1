"""The Explorer's controls, as data: what each one holds and offers, and the case that they describe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from .. import dtypes, operators, shapes
from ..dtypes import Array
from ..errors import Error
from ..gpu import adapters
from ..numerics.patterns import PATTERNS
from ..operators import schemas
from ..operators.declarations import NAIVE, Op
from ..workbench import case_text
from ..workbench.case import Case, make_case
from ..workbench.catalog import OpInfo

DEFAULT = "default"
OWN_INPUT = "your input"
_PRESETS = {
    "scalar": "()",
    "empty": "0x4",
    "1023": "4x1023",
    "1025": "4x1025",
    "rank 5": "2x3x2x3x4",
    "rank 8": "2x1x2x1x2x3x2x4",
}
_CONTROLS = ("op", "dtype", "shape", "pattern", "seed", "variant", "adapter", "opset")


@dataclass(frozen=True)
class Option:
    value: str
    label: str = ""
    hint: str = ""


@dataclass(frozen=True)
class Control:
    name: str
    value: str
    hint: str = ""
    options: list[Option] | None = None  # None makes it a text box
    presets: Sequence[tuple[str, str]] = ()
    placeholder: str = ""
    disabled: bool = False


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
    own_arrays: tuple[Array, ...] = ()

    @classmethod
    def of(cls, case: Case, adapter: str) -> "Form":
        return cls(
            case.op,
            case.dtype,
            "; ".join(map(shapes.to_text, case.shapes[:1] if case.arrays else case.shapes)),
            case.pattern or OWN_INPUT,
            str(case.seed),
            str(case.variant or DEFAULT),
            adapter,
            DEFAULT if case.opset is None else str(case.opset),
            {name: case_text.setting_to_text(name, value) for name, value in case.attrs.items()},
            case.arrays,
        )

    @property
    def _op(self) -> Op:
        return operators.OPS[self.op]

    @property
    def _schema(self) -> schemas.Schema:
        return schemas.select(self.op, None if self.opset == DEFAULT else self.opset, dtypes.parse(self.dtype))

    @property
    def _uses_own_input(self) -> bool:
        return self.pattern == OWN_INPUT

    def changed(self, name: str, value: str) -> "Form":
        """The form with one control changed, and any other that no longer makes sense brought along."""
        if name not in _CONTROLS:
            return replace(self, attrs={**self.attrs, name: value})
        form = replace(self, **{name: value})  # type: ignore[arg-type]
        if name == "op":
            form = form._after_op_change(self._op)
        if form._uses_own_input:
            form = replace(form, dtype=form.own_arrays[0].dtype.name, shape=shapes.to_text(form.own_arrays[0].shape))
        elif form.pattern not in form._patterns():
            form = replace(form, pattern="large" if "large" in form._patterns() else "random")
        return replace(form, attrs={key: text for key, text in form.attrs.items() if key in form._schema.settings})

    def _after_op_change(self, previous: Op) -> "Form":
        keeps_shape = self.shape != previous.example_shape and ";" not in self.shape
        info = OpInfo(self.op)
        return replace(
            self,
            shape=self.shape if keeps_shape else self._op.example_shape,
            dtype=self.dtype if self.dtype in info.dtypes else info.dtypes[0],
            variant=self.variant if self.variant in info.variants else DEFAULT,
            opset=DEFAULT,
        )

    def _patterns(self) -> list[str]:
        return [name for name in OpInfo(self.op).patterns if PATTERNS[name].fits(dtypes.parse(self.dtype))]

    def _attribute_texts(self) -> dict[str, str]:
        """What the user has set, over suggestions that follow the shape."""
        try:
            sizes = shapes.parse_several(self.shape)
        except Error:
            sizes = shapes.parse_several(self._op.example_shape)
        suggested = dict(self._op.example_attrs(sizes))
        if "axes" in self._schema.settings and len(sizes[0]) > 1 and not self._uses_own_input:
            suggested["axes"] = "-1"
        return suggested | dict(self.attrs)

    def case(self) -> Case:
        attrs = {name: text for name, text in self._attribute_texts().items() if text.strip()}
        keywords = {"attrs": attrs, "variant": self.variant, "opset": None if self.opset == DEFAULT else self.opset}
        if self._uses_own_input:
            return make_case(self.op, self.own_arrays, keywords)
        recipe = {"shape": self.shape, "dtype": self.dtype, "pattern": self.pattern, "seed": self.seed}
        return make_case(self.op, [], keywords | recipe)

    def rows(self, obstacles: Mapping[str, str | None]) -> list[list[Control]]:
        """The controls, row by row. `obstacles` says why each variant cannot run the last good case."""
        info, own = OpInfo(self.op), self._uses_own_input
        patterns = [Option(name, name.replace("_", " "), PATTERNS[name].summary) for name in self._patterns()]
        patterns += [Option(OWN_INPUT, hint="The arrays that this Explorer was opened with.")] * bool(self.own_arrays)
        variants = [Option(DEFAULT, hint=f"The library's choice for this shape and adapter; never {NAIVE}.")]
        for variant in self._op.family.variants:
            reason = obstacles.get(variant.name)
            label = f"{variant.name} (cannot run)" if reason else ""
            variants.append(Option(variant.name, label, f"Cannot run: {reason}." if reason else variant.summary))
        found = [
            Option(each.name, each.device + " (software)" * each.software, str(each)) for each in adapters.adapters()
        ]
        opsets = dict.fromkeys([DEFAULT, *map(str, info.opsets), self.opset])
        shape_hint = "Such as 4x1025 or (2, 3). Put ; between the shapes of several inputs."
        return [
            [
                Control("op", self.op, options=[Option(name) for name in operators.OPS]),
                Control("dtype", self.dtype, options=[Option(name) for name in info.dtypes], disabled=own),
                Control("shape", self.shape, shape_hint, presets=list(_PRESETS.items()), disabled=own),
                Control("pattern", self.pattern, options=patterns),
                Control("seed", self.seed, "Any whole number from 0.", disabled=own),
            ],
            [
                *self._attribute_controls(),
                Control("opset", self.opset, options=[Option(each, "newest" * (each == DEFAULT)) for each in opsets]),
                Control("variant", self.variant, options=variants),
                Control("adapter", self.adapter, options=found),
            ],
        ]

    def _attribute_controls(self) -> list[Control]:
        texts, controls = self._attribute_texts(), []
        for name, attribute in self._schema.settings.items():
            default = "" if attribute.default is None else str(attribute.default)
            value, choices = texts.get(name, default), self._choices(attribute)
            options = None if choices is None else [Option(each) for each in dict.fromkeys([*choices, value])]
            placeholder = default or ("required" if attribute.required else "none")
            controls.append(Control(name, value, attribute.description, options, placeholder=placeholder))
        return controls

    def _choices(self, attribute: schemas.Attribute) -> list[str] | None:
        if attribute.name in self._op.choices:
            return list(self._op.choices[attribute.name](self._schema.version))
        is_flag = attribute.kind == "INT" and attribute.default in (0, 1) and "axis" not in attribute.name
        return ["0", "1"] if is_flag else None
