"""Finds a workbook's error values, uncalculated formulas and merged cells: missing or 0 to pandas.

This reads the XML, as openpyxl does not tell an absent result from an empty text.
"""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element, fromstring, iterparse

_MISSING = ("#N/A", "#NULL!")  # Excel's own mark for no value, and the one that SPSS exports
_UNCALCULATED = (
    "a formula whose result is not stored in the file. "
    "Open the workbook in Excel, let it calculate and save it, or write values in place of formulas."
)


class Fault(NamedTuple):
    """A cell's row and column, counted from 1, and what to tell the user."""

    row: int
    column: int
    message: str


class Merged(NamedTuple):
    """A block of cells that shows one value, which only its first cell holds."""

    address: str
    rows: range
    columns: range


def cells_without_values(path: Path, sheet: str, na: Collection[str]) -> Iterator[Fault | Merged]:
    """Of one sheet, from the top. An error value in `na` is a missing value, and no fault."""
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.cell_range import CellRange

    reader = ExcelReader(path, read_only=True, keep_links=False)
    with reader.archive as archive:
        reader.read_manifest()
        reader.read_workbook()
        parts = {each.name: link.target for each, link in reader.parser.find_sheets()}
        settings = fromstring(archive.read(reader.parser.workbook_part_name)).find("{*}calcPr")
        stale = settings is not None and settings.get("fullCalcOnLoad") in ("1", "true")
        with archive.open(parts[sheet]) as xml:
            for row, column, cell in _cells(xml):
                if cell.tag.endswith("}mergeCell"):
                    left, top, right, bottom = CellRange(address := cell.attrib["ref"]).bounds
                    yield Merged(address, range(top, bottom + 1), range(left, right + 1))
                elif problem := _problem(cell, stale, na):
                    name = f"{get_column_letter(column)}{row}"
                    array = cell.find("{*}f[@t='array']")  # one formula for a block of cells
                    block = CellRange(name if array is None else array.get("ref", name))
                    for j in range(column, block.max_col + 1):
                        yield Fault(row, j, f"Cell {name} of sheet {sheet!r} has {problem}")


def _cells(xml: IO[bytes]) -> Iterator[tuple[int, int, Element]]:
    """A row or cell that gives no address follows the one before it. Merged blocks come last."""
    from openpyxl.utils import coordinate_to_tuple

    row = 0
    for _, element in iterparse(xml):
        if element.tag.endswith("}row"):
            row, column = int(float(element.get("r", row + 1))), 0
            for cell in element.iterfind("{*}c"):
                address = cell.get("r")
                column = coordinate_to_tuple(address)[1] if address else column + 1
                yield row, column, cell
            element.clear()
        elif element.tag.endswith("}mergeCell"):
            yield 0, 0, element


def _problem(cell: Element, stale: bool, na: Collection[str]) -> str:
    """A program that cannot calculate stores nothing, or stores 0 and marks the workbook `stale`."""
    kind, value = cell.get("t"), cell.findtext("{*}v")
    if kind == "e" and value and value not in (*_MISSING, *na):
        return (
            f"the error {value}. Mend it or, if it stands for a missing value, give --na='{value}'."
        )
    stored = bool(value) or (value == "" and kind == "str") or kind == "inlineStr"
    placeholder = stale and value in ("", "0")
    return _UNCALCULATED if cell.find("{*}f") is not None and (placeholder or not stored) else ""
