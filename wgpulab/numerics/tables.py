"""Rows of numbers, as spreadsheets, pandas and people write them. What could be read in two ways is refused."""

import csv
import itertools
import re
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

from ..core.errors import InputError, brief
from . import values

_QUOTED = re.compile(r'"[^"]*"')
# A line that starts with # is a comment, unless that is a spreadsheet's error, such as #DIV/0!, in its first cell.
_ERROR_CELL = re.compile(r"#(n/?[adv]|[¡¿]?[^\W\d][\w/]*[!?])\s*($|[,;\t|])|#[^\s\d,;]+[,;\t][\s\"]*[-+.\d]", re.I)
_NAME = re.compile(r"[^\W\d]")
_MISSING = re.compile(r"n/?a|null|none|nil|nat|missing|err:\d+", re.I)
_INDEX_HEADINGS = ("", "index", "unnamed: 0")
_GROUP_MARKS = "'\u2019 \u00a0\u202f\u2009"


def _notation(decimal: str, thousands: str) -> Callable[[str], str | None]:
    """A function that gives a cell as Python writes numbers, or None if it is not in this notation."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{_GROUP_MARKS}]\d{{3}})+"
    number = re.compile(rf"[-+−]?(?:{grouped}|\d*)(?:[{decimal}]\d*)?(?:e[-+]?\d+)?", re.I)
    table = str.maketrans(decimal, ".", thousands + _GROUP_MARKS)

    def plain(cell: str) -> str | None:
        if values.is_number(cell) and (decimal == "." or "." not in cell):
            return cell
        return cell.translate(table) if number.fullmatch(cell) and re.search(r"\d", cell) else None

    return plain


_WITH_POINT, _WITH_COMMA = _notation(".", ","), _notation(",", ".")


@dataclass(frozen=True)
class _Row:
    line: int
    cells: Sequence[str]
    first_column: int = 1

    def fault(self, at: int, why: str) -> InputError:
        return InputError(f"line {self.line}, column {self.first_column + at}, {brief(self.cells[at])}, {why}")


def read(text: str, is_file: bool = False) -> list[list[str]]:
    """Rows of equal length, of words that `values.parse` takes. Titles, a header and its index are left out."""
    lines = text.splitlines()
    comments = {at for at, line in enumerate(lines) if _is_comment(line)}
    kept = {at + 1: line for at, line in enumerate(lines) if line.strip(" ") and at not in comments}
    delimiter = _delimiter(list(kept.values()))
    rows = [_Row(number, _cells(number, line, delimiter)) for number, line in kept.items()]
    start = next((at for at, row in enumerate(rows) if not _is_heading(row)), None)
    if start is None:
        raise next((row.fault(0, "is not a number") for row in rows if row.cells[0]), InputError("there are no values"))
    headings, rows = [row for row in rows[:start] if any(row.cells)], rows[start:]
    if _counts_columns(rows):
        headings.append(rows.pop(0))
    rows = _rectangle(rows, headings[-1] if headings else None)
    if is_file and not headings and not comments:
        _refuse_default_labels(rows)
    if delimiter == ",":
        _refuse_split_numbers(rows, list(kept.values()), headings)
    if len(rows[0].cells) == 1:
        _refuse_gaps(rows, comments)
    return _numbers(rows)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#") and not _ERROR_CELL.match(line.lstrip())


def _delimiter(lines: Sequence[str]) -> str | None:
    """One for the whole table, going by its rows of numbers. None stands for spaces."""
    numeric = [line for line in lines if not re.match(r"\W*(?!nan|inf|true|false)[^\W\d]", line, re.I)] or lines[-1:]
    text = _QUOTED.sub("0", "\n".join(numeric))
    return next((each for each in ";|" if each in text), None) or next(
        (each for each in ("\t", ",") if re.search(rf"[^,\s] *{each}|^{each}", text, re.M)), None
    )


def _cells(number: int, line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        line = re.sub(
            r"\s(?!\d{3}\b)|\t", " ", line.strip()
        )  # a web page has other spaces, which may also group digits
    elif delimiter == "|":
        line = "" if re.fullmatch(r"[|\s:-]+", line) else line.strip().removeprefix("|")  # a Markdown table
    try:
        cells = next(csv.reader([line], delimiter=delimiter or " ", skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise InputError(f"line {number} is not valid CSV: {error}") from None
    return [cell.strip().strip("'") for cell in cells] or [""]


def _is_heading(row: _Row) -> bool:
    return all(
        not cell or (_NAME.match(cell) and not values.is_number(cell) and not _MISSING.fullmatch(cell))
        for cell in row.cells
    )


def _counts(cells: Sequence[str]) -> bool:
    return all(cell == str(at) for at, cell in enumerate(cells))


def _counts_columns(rows: Sequence[_Row]) -> bool:
    """Whether the first is pandas' header over its index: `,0,1,2` in a file, and one cell short when printed."""
    first, *rest = (row.cells for row in rows)
    if len(first) > 1 and first[0] == "":
        return _counts(first[1:]) and bool(rest) and all(cells[0] for cells in rest if any(cells))
    is_short = bool(rest) and all(len(cells) == len(first) + 1 for cells in rest)
    return is_short and len(first) > 1 and _counts(first) and _counts([cells[0] for cells in rest])


def _rectangle(rows: list[_Row], header: _Row | None) -> list[_Row]:
    """The rows without the empty cells around them, and without the index that their header declares."""
    # A last row of empty cells is a spreadsheet's margin, unless it may be pandas' NaN: it writes 7 as 7.0 beside one.
    may_be_pandas = header and all(header.cells) and not any(_is_whole(cell) for row in rows for cell in row.cells)
    while rows and not any(rows[-1].cells) and not may_be_pandas:
        rows.pop()
    if not rows:
        raise InputError("there are no values")
    margin = min(_leading_blanks(row.cells) for row in [*rows, *filter(None, [header])] if any(row.cells))
    width = max(len(row.cells) - _leading_blanks(row.cells[::-1]) for row in rows)
    has_index = False
    if header is not None:
        named = len(header.cells) - _leading_blanks(header.cells[::-1])
        labels = [row.cells[margin] if len(row.cells) > margin else "" for row in rows]
        # R, and a printed DataFrame, leave the index without a heading. A title of one cell is no such header.
        is_unnamed = len(header.cells) == width - 1 > 1 and (_counts(labels) or _counts(["0", *labels]))
        has_index = width > margin + 1 and (
            is_unnamed
            or (named == width and (header.cells[margin].lower() in _INDEX_HEADINGS or _is_heading(_Row(0, labels))))
        )
        if named > width and all(len(row.cells) >= named for row in rows):
            width = named  # a last column of missing values
    for row in rows:
        if not any(row.cells):
            raise InputError(f"line {row.line} has only empty cells. Delete it, or write nan for missing values")
        if len(row.cells) < width:
            full = next(each for each in rows if len(each.cells) >= width)
            raise InputError(f"line {row.line} has {len(row.cells)} values, but line {full.line} has {width}")
    skipped = margin + has_index
    return [_Row(row.line, row.cells[skipped:width], 1 + skipped) for row in rows]


def _leading_blanks(cells: Sequence[str]) -> int:
    return next((at for at, cell in enumerate(cells) if cell), len(cells))


def _is_whole(cell: str) -> bool:
    return cell.lstrip("-").isdecimal()


def _refuse_default_labels(rows: Sequence[_Row]) -> None:
    """pandas labels rows and columns 0, 1, 2 unless told not to, and those look like values."""
    first, rest = rows[0].cells, [cell for row in rows[1:] for cell in row.cells]
    advice = "Save it with header=False, index=False; or, if these are values, put a line `# values` above them"
    if rest and _counts(first):
        are_floats = not any(map(_is_whole, rest))
        # Whole numbers that go on counting, or that stay as small as indices, are plainly values.
        are_others = len(first) > 1 and all(map(_is_whole, rest)) and not {*rest} <= {*first}
        if are_floats or (are_others and not _counts([*first, *rest])):
            raise InputError(f"line {rows[0].line} counts the columns, so it may be pandas' header. {advice}")
    others = [cell for row in rows for cell in row.cells[1:]]
    if len(rows) > 1 and others and _counts([row.cells[0] for row in rows]) and not any(map(_is_whole, others)):
        raise InputError(f"column 1 counts the rows, so it may be pandas' index. {advice}")


def _refuse_gaps(rows: Sequence[_Row], comments: Set[int]) -> None:
    """Refuse an empty cell of a single column, which is an empty line unless every line is followed by one."""
    gaps = [{*range(above.line, below.line - 1)} - comments for above, below in itertools.pairwise(rows)]
    if any(gaps) and not (all(gaps) and len(gaps) > 1):
        line = min(set().union(*gaps)) + 1
        raise InputError(f"line {line} is empty, and may be a cell. Delete it, or write nan for a missing value")


def _refuse_split_numbers(rows: Sequence[_Row], lines: Sequence[str], headings: Sequence[_Row]) -> None:
    """Commas within numbers may have split them. Then one heading is over two columns, or a cell starts as 05 does."""
    has_one_heading = bool(headings) and len(headings[-1].cells) == 1 and len(rows[0].cells) == 2
    if has_one_heading and all(re.fullmatch(r"-?\d+,\d+", line.strip()) for line in lines[-len(rows) :]):
        raise rows[0].fault(1, "may be the end of a number with a decimal comma. Put such numbers in quotes")
    if any(re.search(r"\d,0\d", _QUOTED.sub("", line)) for line in lines):
        for row in rows:
            for at, cell in enumerate(row.cells):
                if at and re.match(r"0\d", cell):
                    raise row.fault(at, "looks like the end of a number with a comma in it. Put such numbers in quotes")


def _numbers(rows: Sequence[_Row]) -> list[list[str]]:
    """Read the cells with a decimal point or a decimal comma, whichever fits them all."""
    has_commas = any("," in cell for row in rows for cell in row.cells)
    notations = (_WITH_POINT, _WITH_COMMA) if has_commas else (_WITH_POINT,)
    readings = [[list(map(plain, row.cells)) for row in rows] for plain in notations]
    whole = [[list(filter(None, row)) for row in each] for each in readings if all(map(all, each))]
    if len(whole) == 1:
        return whole[0]
    cells = [(row, at, cell) for row in rows for at, cell in enumerate(row.cells)]
    for row, at, cell in cells:
        if not any(plain(cell) for plain in notations):
            raise row.fault(at, _why_no_number(cell))
    row, at, cell = next(each for each in cells if "," in each[2])
    if whole:
        both = f"{_WITH_POINT(cell)} or {_WITH_COMMA(cell)}"
        raise row.fault(at, f"may be {both}. Write the numbers with a decimal point, and no thousands separator")
    row, at, cell = next(each for each in cells if not _WITH_POINT(each[2]))
    raise row.fault(at, "has a decimal comma, where other cells have a decimal point. Use one of the two throughout")


def _why_no_number(cell: str) -> str:
    if not cell or _MISSING.fullmatch(cell):
        return f"is {'missing' if cell else 'empty'}. Write nan for a missing value (na_rep='nan' in pandas)"
    return "is a spreadsheet's error, not a number" if cell.startswith("#") else "is not a number"
