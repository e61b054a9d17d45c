"""Tables as CSV that a spreadsheet can open without running any of it."""

from typing import Any

import pandas as pd


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A table in UTF-8. `op` stays as it is: `=~` is lavaan's word, and computes nothing."""
    safe = table.apply(lambda x: x if x.name == "op" or x.dtype.kind in "biuf" else x.map(_as_text))
    return safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\r\n").encode()


def _as_text(cell: Any) -> Any:
    """An apostrophe in front keeps a spreadsheet from taking text for a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell
