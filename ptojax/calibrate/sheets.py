"""Reads a table of measurements as a spreadsheet saves it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ptojax.errors import PtoError, listing
from ptojax.files import decode, failing_as

MOST_BYTES = 4 << 20
HEADERS = {"op": ("op", "dtype", "rows", "cols", "cycles"), "kernel": ("kernel", "time_us")}
"""The columns that a table of instructions, and one of kernels, must have."""
_ALIASES = {"instruction": "op", "columns": "cols", "valid_columns": "valid_cols", "time_\u03bcs": "time_us"}
_FRACTIONS = re.compile(r"cycles|time_us|\w+_busy")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class Row(NamedTuple):
    path: Path
    line: int
    cells: dict[str, str]
    """By the column's name in lower case. Empty cells are left out."""
    point: str | None
    """The table's decimal mark, unless it cannot be told."""

    def error(self, fault: str) -> PtoError:
        return PtoError(f"{self.path}:{self.line}: {fault}")

    def word(self, column: str) -> str:
        return self.cells.get(column, "").lower()

    def number(self, column: str) -> float:
        """Above 0."""
        text = self.cells[column]
        digits = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))", "", text).removesuffix("%").strip()
        point = self.point or _point_of(digits)
        if not _FRACTIONS.fullmatch(column) and _AMBIGUOUS.fullmatch(digits):  # a size has no fraction
            point = "." if "," in digits else ","
        if point is None and _AMBIGUOUS.fullmatch(digits):
            raise self.error(f"{column} is {text!r}, which may mean thousands or a fraction; write it another way")
        point, group = (",", r"\.") if point == "," else (r"\.", ",")
        if not re.fullmatch(rf"\+?(\d*|[1-9]\d{{0,2}}({group}\d{{3}})+)({point}\d*)?([eE][-+]?\d+)?", digits, re.ASCII):
            raise self.error(f"{column} must be a number above 0, not {text!r}")
        plain = re.sub(group, "", digits).replace(",", ".")
        value = float(plain) if re.match(r"\+?\.?\d", plain) else 0
        if not 0 < value < math.inf or (text.endswith("%") and not column.endswith("_busy")):
            raise self.error(f"{column} must be a number above 0, not {text!r}")
        return value / 100 if text.endswith("%") else value

    def size(self, column: str) -> int:
        if not (value := self.number(column)).is_integer():
            raise self.error(f"{column} must be a whole number, not {self.cells[column]!r}")
        return int(value)

    @property
    def params(self) -> dict[str, str]:
        pairs = [item.partition("=") for item in self.cells.get("params", "").split(";") if item.strip()]
        if not all(key.strip() and equals for key, equals, _ in pairs):
            raise self.error(f"params must read key=value;key=value, not {self.cells['params']!r}")
        return {key.strip().lower(): value.strip().lower() for key, _, value in pairs}


def read_rows(path: Path) -> list[Row]:
    """Whatever stands above the header is a title, and empty rows and comments are left out."""
    text = _text(path)
    for delimiter in ",;\t|":
        with failing_as(f"cannot read {str(path)!r} as CSV", csv.Error):
            records = list(_records(text, delimiter))
        for position, (line, cells) in enumerate(records):
            if any(set(needed) <= set(names := [_column(cell) for cell in cells]) for needed in HEADERS.values()):
                return _rows(path, line, names, records[position + 1 :], delimiter)
    wanted = " or ".join(listing(needed, "and") for needed in HEADERS.values())
    raise PtoError(f"{path} has no header row with the columns {wanted}")


def _text(path: Path) -> str:
    with failing_as(f"cannot read {str(path)!r}"), path.open("rb") as file:
        data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise PtoError(f"{path} has over {MOST_BYTES} bytes, which is the limit")
    # Of what lies beyond ASCII, only the micro sign and the no-break space matter, which Western code pages share.
    return unicodedata.normalize("NFKC", decode(data, "latin-1"))


def _records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        if any(cell.strip() for cell in cells):
            yield reader.line_num, [cell.strip() for cell in cells]


def _column(heading: str) -> str:
    name = "_".join(re.findall(r"[^\W_]+", heading.lower()))
    return _ALIASES.get(name, name)


def _rows(path: Path, header: int, names: list[str], records: list[tuple[int, list[str]]], delimiter: str) -> list[Row]:
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise PtoError(f"{path}:{header}: there are two columns named {twice}")
    rows = []
    for line, cells in records:
        if names[0] and cells[0].startswith("#"):
            continue
        if any(cells[len(names) :]):
            raise PtoError(
                f"{path}:{line}: the row has more cells than the header; quote a cell that holds {delimiter!r}"
            )
        if list(map(_column, cells)) != names:  # sheets that were pasted together repeat it
            rows.append(Row(path, line, {name: x for name, x in zip(names, cells, strict=False) if name and x}, None))
    numbers = [x for row in rows for name, x in row.cells.items() if _FRACTIONS.fullmatch(name)]
    points = {_point_of(number) for number in numbers} - {None}
    point = points.pop() if len(points) == 1 else None
    if not points and not point and delimiter == "," and not any("," in number for number in numbers):
        point = "."
    return [row._replace(point=point) for row in rows]


def _point_of(number: str) -> str | None:
    """The decimal mark that this number proves, if it does."""
    marks: list[str] = re.findall("[.,]", number)
    if not marks or _AMBIGUOUS.fullmatch(number):
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else "." if marks[-1] == "," else ","
