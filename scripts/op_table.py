"""Prints the tables of operators and variants for docs/operators.md."""

import wgpulab as wl
from wgpulab.operators import OPS

print("| op | opsets | dtypes | family | error bound | NaN rule |\n| --- | --- | --- | --- | --- | --- |")
for op in wl.ops():
    dtypes = " ".join(op.dtypes).replace("float", "f").replace("uint", "u").replace("int", "i")
    opsets = ", ".join(map(str, op.opsets))
    print(f"| {op} | {opsets} | {dtypes} | {OPS[op].family.name} | {op.bound} | {op.nan_rule} |")

print("\n| family | variant | how it works |\n| --- | --- | --- |")
for family in {op.family.name: op.family for op in OPS.values()}.values():
    for variant in family.variants:
        print(f"| {family.name} | `{variant.name}` | {variant.summary} |")
