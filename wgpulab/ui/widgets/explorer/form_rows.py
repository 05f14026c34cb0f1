"""The controls that a Form offers, row by row."""

import re
from collections.abc import Mapping

from .... import engines
from ....check import case_line
from ....debug.cliffs import cliffs_of
from ....numerics.patterns import PATTERNS
from ....ops import OPS
from ....ops.spec.attributes import Attribute
from ....ops.spec.variants import NAIVE
from ....runtime import adapters
from .controls import Control, Option
from .form import DEFAULT, KNOB, PASTED, Form

# ONNX's schemas do not tell a flag from a number that starts at 0 or 1.
_COUNTS = re.compile(r"axis|_dims?$|size|dilation|group|^k$|output|ratio|^start|_type|heads")


def rows_of(form: Form, refusals: Mapping[str, str | None]) -> list[list[Control]]:
    """The controls, row by row. `refusals` says why each variant cannot run the last good case."""
    op, own = form.declaration, form.uses_own_input
    patterns = [Option(name, name.replace("_", " "), PATTERNS[name].summary) for name in form.patterns()]
    patterns += [Option(name, hint="Fixed arrays, in place of a pattern.") for name in form.given_inputs]
    patterns += (
        [Option(PASTED, hint="From NumPy, Python or JSON. Put ; between several inputs.")] if (op.is_in_onnx) else []
    )
    found = [
        Option(each.name, each.device + (" (software)" if (each.software) else ""), str(each))
        for each in adapters.adapters()
    ]
    opsets = dict.fromkeys([DEFAULT, *map(str, op.opsets), form.opset])
    cliffs = cliffs_of(op)
    is_elsewhere = form.engine != engines.OURS
    shape_hint = "Such as 4x1025 or (2, 3). Put ; between the shapes of several inputs."
    return [
        [
            Control("op", form.op, options=[Option(name) for name in (OPS if op.is_in_onnx else [form.op])]),
            Control(
                "dtype",
                form.dtype,
                options=[Option(str(each)) for each in op.principal_dtypes],
                disabled=own,
            ),
            Control("inputs", form.inputs, "Such as [[1, nan], [-inf, 0x00000001]].")
            if form.pattern == PASTED
            else Control("shape", form.shape, shape_hint, presets=list(cliffs.items()), disabled=own),
            Control("pattern", form.pattern, options=patterns),
            Control("seed", form.seed, "Any whole number from 0.", disabled=own or form.pattern == PASTED),
            *(
                [
                    Control(
                        "opset",
                        form.opset,
                        options=[Option(each, ("newest" if (each == DEFAULT) else "")) for each in opsets],
                    )
                ]
                if (op.is_in_onnx)
                else []
            ),
        ],
        _attribute_controls(form),
        [
            Control("variant", form.variant_parts[0], options=_variants(form, refusals), disabled=is_elsewhere),
            *([] if is_elsewhere else _knob_controls(form)),
            Control("adapter", form.adapter, options=found),
            *(
                [Control("engine", form.engine, options=_engines(form, "Our kernels, or yours."))]
                if (op.is_in_onnx)
                else []
            ),
            *(
                [Control("reference", form.reference, options=_engines(form, "NumPy in float64."))]
                if (op.is_in_onnx)
                else []
            ),
        ],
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
    options = [Option(DEFAULT, hint=f"The library's choice for this shape and adapter; never {NAIVE}.")]
    for variant in form.declaration.kernels.variants:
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
