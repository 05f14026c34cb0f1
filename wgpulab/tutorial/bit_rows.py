"""Values beside their bits."""

import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core import dtypes
from ..core.dtypes import Array
from ..core.errors import InputError
from ..numerics import bits
from ..ui.display.rendering import render

_MOST_ROWS = 64


@dataclass(frozen=True, repr=False)
class BitRows:
    dtype: dtypes.DType
    headings: list[str]  # of the fields
    rows: list[tuple[str, str, list[str]]]  # a value, its hex, and its fields in binary

    def __repr__(self) -> str:
        return "\n".join(f"{value:>14}  {hexed}  {' '.join(fields)}" for value, hexed, fields in self.rows)

    def _repr_html_(self) -> str:
        return render("bit_rows.html", table=self)


def show_bits(values: Any) -> BitRows:
    """Show each value beside its bits: a float's sign, exponent and mantissa, or an integer's bytes.

    Parameters:
        values: An array of up to 64 values.

    Returns:
        A table that draws itself in a notebook.

    Examples:
        >>> str(show_bits(np.float16([-1.5]))).split()
        ['-1.5', '0xbe00', '1', '01111', '1000000000']
    """
    flat = dtypes.as_array(values, "values").reshape(-1)
    if flat.size > _MOST_ROWS:
        raise InputError(f"show_bits draws {_MOST_ROWS} values at most, not {flat.size:,}. Give it a slice.")
    dtype = dtypes.of(flat)
    byte_names = [f"byte {number}" for number in reversed(range(dtype.size))]
    rows = [(bits.to_text(value), bits.to_hex(value), _fields(value)) for value in map(np.asarray, flat)]
    return BitRows(dtype, ["sign", "exponent", "mantissa"] if dtype.is_float else byte_names, rows)


def _fields(value: Array) -> list[str]:
    fields = bits.fields(value)
    return textwrap.wrap(fields["bits"], 8) if "bits" in fields else list(fields.values())
