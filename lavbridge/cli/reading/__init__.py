"""Reads the model's columns from a data file. Each format is one call to a library."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from lavbridge.bridge.files import read_rds
from lavbridge.cli.reading import sheets
from lavbridge.cli.reading.cells import About, typed
from lavbridge.cli.reading.request import Request
from lavbridge.errors import DataError, LavbridgeError
from lavbridge.model.columns import column

_SAVE_AS = {
    ".xls": "an .xlsx workbook or CSV",
    ".xlsb": "an .xlsx workbook or CSV",
    ".ods": "an .xlsx workbook or CSV",
    ".numbers": "an .xlsx workbook or CSV",
    ".rda": "one data frame with saveRDS()",
    ".rdata": "one data frame with saveRDS()",
    ".gz": "an unpacked file",
    ".zip": "an unpacked file",
}


def read_data(path: Path, request: Request) -> pd.DataFrame:
    """The requested columns, indexed by the row numbers that the file's own program shows."""
    suffix = path.suffix.lower()
    try:
        if suffix in _SAVE_AS:
            raise DataError(f"{suffix} files are not read. Save the data as {_SAVE_AS[suffix]}.")
        if request.sheet is not None and _READERS.get(suffix) is not _read_excel:
            raise DataError("--sheet is for Excel workbooks only.")
        frame, about = _read(path, request)
        if (found := request.for_columns(frame.columns)) != request:
            request = found
            frame, about = _read(path, request)
        for name in request.names:
            column(frame, name)
        return typed(frame if request.every_column else frame[list(request.names)], request, about)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None


def _read(path: Path, request: Request) -> tuple[pd.DataFrame, About]:
    suffix = path.suffix.lower()
    if suffix not in _READERS:
        frame, delimiter = sheets.read_delimited(path, request)
        return frame, About(usual_decimal="," if delimiter == ";" else ".")
    try:
        return _READERS[suffix](path, request)
    except LavbridgeError:
        raise
    except Exception as error:  # each library has its own exceptions for a file that it cannot read
        raise DataError(f"It is damaged, or is not a {suffix} file ({error}).") from None


def _numbered(frame: pd.DataFrame) -> pd.DataFrame:
    """Not by a RangeIndex, to which reticulate would add 1 if the fit is opened in R."""
    return frame.set_axis(pd.Index(np.arange(1, len(frame) + 1)))


def _to_read(columns: Iterable[str], request: Request) -> list[str] | None:
    """The model's columns. If one is absent, None for all, so that the error can suggest a name."""
    enough = set(request.names) <= set(columns) and not request.every_column
    return list(request.names) if enough else None


def _read_excel(path: Path, request: Request) -> tuple[pd.DataFrame, About]:
    return sheets.read_excel(path, request), About()


def _read_labelled(function: str, path: Path, request: Request) -> tuple[pd.DataFrame, About]:
    """SPSS or Stata. Declared missing codes come as NaN. Groups take their value labels."""
    import pyreadstat

    read = partial(getattr(pyreadstat, function), str(path), encoding=request.encoding)
    frame, about = read(usecols=_to_read(read(metadataonly=True)[1].column_names, request))
    for name in set(request.labels) - set(request.variables):
        words = about.variable_value_labels.get(name, {})
        if words and len(set(words.values())) == len(words):
            frame[name] = frame[name].astype(object).replace(words)
    measures = about.variable_measure.items()
    nominal = {name: measure == "nominal" for name, measure in measures if measure != "unknown"}
    return _numbered(frame), About(value_labels=about.variable_value_labels, nominal=nominal)


def _read_parquet(path: Path, request: Request) -> tuple[pd.DataFrame, About]:
    from pyarrow import parquet

    frame = pd.read_parquet(path, columns=_to_read(parquet.read_schema(path).names, request))
    in_index = [name for name in frame.index.names if name in request.names and name not in frame]
    return _numbered(frame.reset_index(in_index) if in_index else frame), About()


def _read_rds(path: Path, request: Request) -> tuple[pd.DataFrame, About]:
    frame, labels = read_rds(path, set(request.labels) - set(request.variables))
    return _numbered(frame), About(value_labels=labels)


_READERS: dict[str, Callable[[Path, Request], tuple[pd.DataFrame, About]]] = {
    ".xlsx": _read_excel,
    ".xlsm": _read_excel,
    ".sav": partial(_read_labelled, "read_sav"),
    ".zsav": partial(_read_labelled, "read_sav"),
    ".dta": partial(_read_labelled, "read_dta"),
    ".parquet": _read_parquet,
    ".pq": _read_parquet,
    ".rds": _read_rds,
}
