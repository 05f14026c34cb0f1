"""Rewrites the tables of operators and variants in docs/reference/operators.md from the ops' declarations."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import wgpulab as wl
from wgpulab.ops import FAMILY_OF, OPS

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "operators.md"
FIRST_GENERATED_HEADING = "## Every op\n"
# The page explains these names above the tables.
DTYPE_GROUPS = {
    "floats": "f32 f16 bf16 f64",
    "integers": "i8 i16 i32 i64 u8 u16 u32 u64",
    "small": "i4 u4 i2 u2 f8_e4m3fn f8_e4m3fnuz f8_e5m2 f8_e5m2fnuz f8_e8m0fnu f4_e2m1fn",
    "all": "floats integers bool",
}


def _table(headings: list[str], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    for row in (headings, ["---"] * len(headings), *rows):
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |"


def _dtypes(names: Iterable[str]) -> str:
    text = " ".join(names).replace("float", "f").replace("uint", "u").replace("int", "i")
    for group, members in DTYPE_GROUPS.items():
        text = text.replace(members, group)
    return text


def _op_rows() -> Iterator[list[str]]:
    alike = defaultdict(list)
    for op in wl.ops():
        alike[FAMILY_OF[OPS[op]], _dtypes(op.dtypes), op.nan_rule].append(f"{op}-{op.opsets[0]}")
    for (family, dtypes, nan_rule), names in sorted(alike.items(), key=lambda item: item[0][0]):
        yield [", ".join(names), f"[{family}](families/{family}.md)", dtypes, nan_rule]


def _variant_rows() -> Iterator[list[str]]:
    families = defaultdict(set)
    for op in OPS.values():
        for variant in op.kernels.variants:
            if variant.name not in ("naive", "plain"):
                families[variant.name, variant.summary, ", ".join(variant.knobs)].add(FAMILY_OF[op])
    for (name, summary, knobs), users in sorted(families.items(), key=lambda item: sorted(item[1])):
        yield [", ".join(sorted(users)), f"`{name}`", summary + (f" Knobs: {knobs}." if knobs else "")]


def current_page() -> str:
    written = PAGE.read_text(encoding="utf-8").partition(FIRST_GENERATED_HEADING)[0]
    lines = [
        FIRST_GENERATED_HEADING,
        *_table(["ops", "family", "dtypes", "NaN rule"], _op_rows()),
        "\n## Variants\n",
        *_table(["family", "variant", "how it works"], _variant_rows()),
        f"\nThese ops have a `plain` variant: {', '.join(op for op in wl.ops() if 'plain' in op.variants)}.",
    ]
    return written + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
