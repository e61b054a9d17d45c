"""Finds the table in a text file or a workbook: its header is the row that names the model's variables."""

import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, islice
from operator import itemgetter
from pathlib import Path
from statistics import mode
from typing import Any

import pandas as pd

from lavbridge.cli.reading.cells import TEXT, composed
from lavbridge.cli.reading.formulas import Fault, Merged, cells_without_values
from lavbridge.cli.reading.request import Request
from lavbridge.errors import DataError, listing, suggestion

type Line = tuple[int, Sequence[Any]]  # a row's number in the file, and its cells

_DELIMITERS = (",", ";", "\t", "|", " ")
_HEADER_WITHIN = 100
_ROWS_AT_ONCE = 10_000
_SUMMARY = re.compile(
    r"(grand )?(totals?|sum|mean|average|median|sd|count|summe|gesamt|mittelwert|moyenne|totaal):?",
    re.IGNORECASE,
)


def read_text(path: Path, encoding: str | None, flag: str = "--encoding") -> str:
    """A file's text: in the given encoding, or else in the one of Unicode's that it begins with."""
    try:
        raw = path.read_bytes()
        # Despite its home, this only tells UTF-8, -16 and -32 apart, with or without their marks.
        return composed(raw.decode(encoding or json.detect_encoding(raw)).removeprefix("\ufeff"))
    except OSError as error:
        raise DataError(f"It cannot be read: {error.strerror}.") from None
    except LookupError:
        raise DataError(f"There is no encoding {encoding!r}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataError(
            f"Line {line} is not {error.encoding} text. Save the file as UTF-8, or name its "
            f"encoding: {flag} cp1252 suits Windows in western Europe and the Americas."
        ) from None


def read_delimited(path: Path, request: Request) -> tuple[pd.DataFrame, str]:
    """A text file's cells, and the delimiter under which a row names the most variables."""
    text = read_text(path, request.encoding).encode()  # StringIO would take four bytes a letter
    delimiter = request.delimiter or max(
        _DELIMITERS, key=lambda mark: _header(_lines(text, mark, strict=False), request)[0][:2]
    )
    return _table(_lines(text, delimiter, strict=True), request, TEXT), delimiter


def read_excel(path: Path, request: Request) -> pd.DataFrame:
    """The cells of the named sheet, or of the one that has the model's variables."""
    book = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
    lines = {name: list(enumerate(cells.to_numpy().tolist(), 1)) for name, cells in book.items()}
    sheet = _sheet(lines, request)
    _check_values(lines[sheet], cells_without_values(path, sheet, request.na), request)
    return _table(lines[sheet], request, object)


def _sheet(lines: dict[str, list[Line]], request: Request) -> str:
    if request.sheet is not None:
        if request.sheet not in lines:
            raise DataError(
                f"It has no sheet {request.sheet!r}.{suggestion(request.sheet, lines)} "
                f"Its sheets are {listing(lines)}."
            )
        return request.sheet
    scores = {name: _header(rows, request)[0] for name, rows in lines.items()}
    whole = [name for name, score in scores.items() if score[0] == len(request.names) and score[1]]
    if len(whole) > 1 and not request.names:
        raise DataError(f"It has the sheets {listing(whole)}. Pick one with --q-sheet.")
    if len(whole) > 1:
        raise DataError(
            f"The sheets {listing(whole)} all have the model's variables. Pick one with --sheet."
        )
    return max(scores, key=scores.__getitem__)


def _check_values(lines: list[Line], faults: Iterable[Fault | Merged], request: Request) -> None:
    """Refuse a cell without a value if it is in a column of the model's, or may be its name."""
    top = list(islice(_filled(lines), _HEADER_WITHIN)) or [(0, [])]
    (n_named, n_near, _), position = _header(top, request)
    header_row, header = top[position][0], dict(enumerate(_names(top[position][1]), 1))
    for fault in faults:
        if isinstance(fault, Merged):
            used = {j for j, name in header.items() if not request.names or name in request.names}
            if fault.rows[0] > header_row and _hides_values(fault, lines, used):
                raise DataError(
                    f"Cells {fault.address} are merged, so only the first holds their value. "
                    "Unmerge them, and give each cell its own value."
                )
            continue
        row, column, message = fault
        if not request.names:
            matters = row >= header_row
        elif n_named < len(request.names):
            matters = row == header_row if n_near else row <= max(header_row, 1)
        else:
            matters = row > header_row and header.get(column) in request.names
        if matters:
            raise DataError(message)


def _hides_values(block: Merged, lines: list[Line], used: set[int]) -> bool:
    """Whether a variable's value spreads over a blank cell that would be read as missing."""
    first = block.columns[0]
    rows = [cells for _, cells in lines[block.rows[0] - 1 : block.rows[-1]]]
    if first not in used or not rows or not _first_filled(rows[0][first - 1 : first]):
        return False
    return any(
        not _first_filled(cells[j - 1 : j])
        for cells in rows
        if _first_filled(cells)
        for j in used.intersection(block.columns)
    )


def _filled(lines: Iterable[Line]) -> Iterator[Line]:
    return (line for line in lines if _first_filled(line[1]))


def _lines(text: bytes, delimiter: str, *, strict: bool) -> Iterator[Line]:
    stream = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise DataError(
                f"Row {number} has a stray or unclosed quotation mark ({error})."
            ) from None


def _names(cells: Sequence[Any]) -> list[str]:
    return [composed(str(cell)).strip() for cell in cells]


def _header(lines: Iterable[Line], request: Request) -> tuple[tuple[int, int, int], int]:
    """The score and position of the row with most of the names, in any case; else of the widest."""
    if not request.names:
        return _first_full_row(list(islice(lines, _HEADER_WITHIN)))
    wanted = {name.lower() for name in request.names}
    scores = []
    for _, cells in islice(lines, _HEADER_WITHIN):
        names = [name for name in _names(cells) if name]
        near = wanted & {name.lower() for name in names}
        scores.append((len(set(request.names) & set(names)), len(near), len(names)))
    best = max(scores, default=(0, 0, 0))
    return best, scores.index(best) if scores else 0


def _first_full_row(lines: list[Line]) -> tuple[tuple[int, int, int], int]:
    """With no names to look for, a header is the first row as wide as most, its corner aside."""
    filled = [[j for j, name in enumerate(_names(cells), 1) if name] for _, cells in lines]
    width = mode([row[-1] for row in filled if row] or [0])
    full = (k for k, row in enumerate(filled) if row and row[-1] >= width)
    return (0, width, 0), next(full, 0)


def _first_filled(cells: Sequence[Any]) -> str:
    for cell in cells:
        if text := str(cell).strip():
            return text
    return ""


def _table(lines: Iterable[Line], request: Request, dtype: Any) -> pd.DataFrame:
    """The rows under the header, without the blank ones. Other columns' cells are not kept."""
    lines = _filled(lines)
    top = list(islice(lines, _HEADER_WITHIN))
    if not top:
        raise DataError("It is empty.")
    score, position = _header(top, request)
    header = _names(top[position][1])
    if not score[1]:
        raise DataError(
            f"No row near its top names any of {listing(request.names)}. It needs a header row; "
            f"row {top[position][0]} has {listing(repr(name[:20]) for name in header)}."
        )
    if score[0] < len(request.names):
        return pd.DataFrame(columns=header)  # enough to say which name is absent
    kept = [
        j
        for j, name in enumerate(header)
        if (name or not (j or request.names)) and (request.every_column or name in request.names)
    ]
    body = _without_summaries(_of_one_width(header, chain(top[position + 1 :], lines)))
    pick, names, parts = itemgetter(*kept), [header[j] for j in kept], []
    for batch in batched(
        ((number, pick(cells)) for number, cells in body), _ROWS_AT_ONCE, strict=False
    ):
        numbers, rows = map(list, zip(*batch, strict=True))
        parts.append(pd.DataFrame(rows, numbers, names, dtype))
    if not parts:
        raise DataError("It has no rows under its header.")
    return pd.concat(parts)


def _of_one_width(header: list[str], body: Iterable[Line]) -> Iterator[Line]:
    """A row of another width may have its values under the wrong names.

    A delimiter may end the header or every row, as long as the rows agree.
    """
    named, width = max(j for j, name in enumerate(header) if name) + 1, len(header)
    first = None
    for line in body:
        first, cells = first or line, line[1]
        if len(cells) != len(first[1]) or len(cells) < named or _first_filled(cells[width:]):
            number, cells = line if len(first[1]) == width else first
            advice = (
                "Remove any notes from the table, and give each row a cell for every column."
                if len(cells) < width
                else "Quote values that hold the delimiter, and name every column, R's row names too."
            )
            raise DataError(
                f"Row {number} has {len(cells)} cell(s), but the header has {width}. {advice}"
            )
        yield line


def _without_summaries(body: Iterable[Line]) -> Iterator[Line]:
    """A first or late row of totals would pass for a person. A word that recurs is just a label."""
    rows_of = defaultdict(list)
    for position, line in enumerate(body):
        if _SUMMARY.fullmatch(word := _first_filled(line[1])):
            rows_of[word].append((position, line[0]))
        yield line
    for word, ((place, number), *others) in rows_of.items():
        if not others and (place == 0 or place > position - 5):
            raise DataError(
                f"Row {number} begins with {word!r}, so it seems to summarize the others. Remove it."
            )
