"""Rewrites the tables of operators and variants in docs/operators.md from the ops' declarations."""

from pathlib import Path

import wgpulab as wl
from wgpulab.ops import FAMILY_OF, OPS

PAGE = Path(__file__).parents[1] / "docs" / "operators.md"
FIRST_GENERATED_HEADING = "## Every op\n"


def _row(*cells: object) -> str:
    return "| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |"


def current_page() -> str:
    lines = [
        FIRST_GENERATED_HEADING,
        _row("op", "opsets", "dtypes", "family", "kernels", "variants", "error bound", "NaN rule"),
    ]
    lines.append(_row(*["---"] * 8))
    for op in wl.ops():
        dtypes = " ".join(op.dtypes).replace("float", "f").replace("uint", "u").replace("int", "i")
        opsets, variants = ", ".join(map(str, op.opsets)), " ".join(op.variants)
        lines.append(
            _row(op, opsets, dtypes, FAMILY_OF[OPS[op]], OPS[op].kernels.name, variants, op.bound, op.nan_rule)
        )

    lines += ["\n## Variants\n", _row("kernels", "variant", "how it works", "knobs"), _row(*["---"] * 4)]
    rows = (
        _row(kernels.name, f"`{variant.name}`", variant.summary, ", ".join(variant.knobs))
        for kernels in sorted((op.kernels for op in OPS.values()), key=lambda kernels: kernels.name)
        for variant in kernels.variants
    )
    written = PAGE.read_text(encoding="utf-8").partition(FIRST_GENERATED_HEADING)[0]
    return written + "\n".join([*lines, *dict.fromkeys(rows)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
