"""The controls that a Form offers, row by row."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from .... import engines
from ....check import case_line
from ....debug.cliffs import cliffs_of
from ....numerics.patterns import PATTERNS
from ....ops import FAMILY_OF, OPS
from ....ops.spec.attributes import Attribute
from ....ops.spec.variants import NAIVE, PLAIN
from ..controls import Control, Option, adapter_options
from . import pasting
from .form import DEFAULT, KNOB, PASTED, Form

# ONNX's schemas do not tell a flag from a number that starts at 0 or 1.
_COUNTS = re.compile(r"axis|_dims?$|size|dilation|group|^k$|output|ratio|^start|_type|heads")


def rows_of(form: Form, refusals: Mapping[str, str | None]) -> list[list[Control]]:
    """The first row, the op's own settings, and the rest. `refusals` says why each variant cannot run."""
    return [_first_row(form), _attribute_controls(form), _last_row(form, refusals)]


def _first_row(form: Form) -> list[Control]:
    op, own = form.declaration, form.uses_own_input
    patterns = [Option(name, name.replace("_", " "), PATTERNS[name].summary) for name in form.patterns()]
    patterns += [Option(name, hint="Fixed arrays, in place of a pattern.") for name in form.given_inputs]
    if op.is_in_onnx:
        patterns.append(Option(PASTED, hint="From NumPy, Python, JSON or a spreadsheet. An empty line ends an input."))
    decimal = pasting.with_decimal_points(form.inputs)
    readings = [("Read the commas as decimal points", decimal)] if decimal else []
    shape_hint = "Such as 4x1025 or (2, 3). Put ; between the shapes of several inputs."
    return [
        Control("op", form.op, options=_ops() if op.is_in_onnx else [Option(form.op)], kind="search"),
        Control("inputs", form.inputs, "Such as [[1, nan], [-inf, 0x00000001]].", presets=readings, kind="lines")
        if form.pattern == PASTED
        else Control("shape", form.shape, shape_hint, presets=list(cliffs_of(op).items()), disabled=own),
        Control("pattern", form.pattern, options=patterns),
        Control("dtype", form.dtype, options=[Option(str(each)) for each in op.principal_dtypes], disabled=own),
    ]


def _last_row(form: Form, refusals: Mapping[str, str | None]) -> list[Control]:
    is_elsewhere, has_no_seed = form.engine != engines.OURS, form.uses_own_input or form.pattern == PASTED
    controls = [
        Control("seed", form.seed, "Any whole number from 0.", disabled=has_no_seed),
        Control("variant", form.variant_parts[0], options=_variants(form, refusals), disabled=is_elsewhere),
        *([] if is_elsewhere else _knob_controls(form)),
        Control("adapter", form.adapter, options=adapter_options(form.adapter)),
    ]
    if not form.declaration.is_in_onnx:
        return controls
    opsets = dict.fromkeys([DEFAULT, *map(str, form.declaration.opsets), form.opset])
    return [
        *controls,
        Control("opset", form.opset, options=[Option(each, "newest" if each == DEFAULT else "") for each in opsets]),
        Control("engine", form.engine, options=_engines(form, "Our kernels, or yours.")),
        Control("reference", form.reference, options=_engines(form, "NumPy in float64.")),
    ]


@cache
def _ops() -> list[Option]:
    texts = tomllib.loads(Path(__file__).with_name("op_summaries.toml").read_text(encoding="utf-8"))
    families = dict.fromkeys([*texts["families"], *FAMILY_OF.values()])
    return [
        Option(key, "", f"{texts['ops'][key]}." if key in texts["ops"] else "", texts["families"].get(family, family))
        for family in families
        for key in OPS
        if FAMILY_OF[OPS[key]] == family
    ]


def _knob_controls(form: Form) -> list[Control]:
    base, chosen = form.variant_parts
    knobs = next((each.knobs for each in form.declaration.kernels.variants if each.name == base), {})
    return [
        Control(KNOB + name, chosen.get(name, DEFAULT), options=[Option(str(each)) for each in (DEFAULT, *values)])
        for name, values in knobs.items()
    ]


def _engines(form: Form, ours: str) -> list[Option]:
    hints = {engines.OURS: ours, **dict.fromkeys(form.given_engines, ""), **engines.NAMED}
    return [Option(name, hint=hint) for name, hint in hints.items()]


def _variants(form: Form, refusals: Mapping[str, str | None]) -> list[Option]:
    options = [Option(DEFAULT, hint=f"The library's choice for this shape and adapter; never {NAIVE} or {PLAIN}.")]
    for variant in form.declaration.variants:
        reason = refusals.get(variant.name)
        label = f"{variant.name} (cannot run)" if reason else ""
        options.append(Option(variant.name, label, f"Cannot run: {reason}." if reason else variant.summary))
    own = [Option(name, hint="Your own WGSL.") for op, name in form.customs if op == form.op]
    return options + own if form.declaration.kernels.variants else own


def _attribute_controls(form: Form) -> list[Control]:
    texts, controls = form.attribute_texts(), []
    for name, attribute in form.schema.settings.items():
        default = "" if attribute.default is None else case_line.setting_to_text(attribute.default)
        value, choices = texts.get(name, default), _choices(form, attribute)
        options = None if choices is None else [Option(each) for each in dict.fromkeys([*choices, value])]
        placeholder = default or ("required" if attribute.required else "none")
        controls.append(
            Control(case_line.setting_key(name), value, attribute.description, options, placeholder=placeholder)
        )
    return controls


def _choices(form: Form, attribute: Attribute) -> list[str] | None:
    if attribute.name in form.declaration.choices:
        return list(form.declaration.choices[attribute.name](form.schema.version))
    is_flag = attribute.kind == "INT" and attribute.default in (0, 1) and not _COUNTS.search(attribute.name)
    return ["0", "1"] if is_flag else None
