"""Reads a Q-matrix file: a header of attributes, and a row for each item that begins with its name."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from lavbridge.cli.reading import read_data
from lavbridge.cli.reading.cells import About, composed, typed
from lavbridge.cli.reading.request import Request
from lavbridge.errors import DataError

_EXAMPLE = "Write it like this:\n  item,add,carry\n  E1,1,0\n  E2,1,1"


def read_q(path: Path, encoding: str | None, sheet: str | None) -> pd.DataFrame:
    """The matrix, with the items' names as its index."""
    request = Request((), encoding=encoding, sheet=sheet, every_column=True)
    cells = read_data(path, request)
    try:
        items = _item_column(cells)
        attributes = tuple(name for name in cells if name not in (items, ""))
        q = typed(cells[list(attributes)], replace(request, variables=attributes), About())
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    return q.set_axis([composed(str(name)).strip() for name in cells[items]])


def _item_column(cells: pd.DataFrame) -> str:
    """The first that holds no number. Row numbers will not do: two files easily differ in order."""
    if {str(name) for name in cells.columns[1:]} <= {"0", "1", "0.0", "1.0"}:
        raise DataError(f"It needs a header row that names the attributes. {_EXAMPLE}")
    if cells.columns.has_duplicates:
        raise DataError(f"Its header repeats {cells.columns[cells.columns.duplicated()][0]!r}.")
    for name in cells:
        texts = cells[name].astype(str).str.strip()
        if pd.to_numeric(texts, errors="coerce").isna().all() and texts.is_unique:
            return name
    raise DataError(f"It needs a column that names each item once, as the data do. {_EXAMPLE}")
