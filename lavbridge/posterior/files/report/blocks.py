"""What a page is made of. Everything here is plain text, which the template escapes."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd

from lavbridge.posterior.summary import number


@dataclass(frozen=True)
class Text:
    """`kind` is "text", "aside", "warning", "code" or "heading"."""

    text: str
    kind: str = "text"


@dataclass(frozen=True)
class Table:
    """Cells as text. The `numeric` columns are set to the right."""

    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    kind: str = "table"


@dataclass(frozen=True)
class Picture:
    """An image held in its own address. As an `img`, an SVG can neither run nor fetch anything."""

    address: str
    caption: str
    kind: str = "picture"


type Block = Text | Table | Picture


def table(frame: pd.DataFrame, columns: Mapping[str, str]) -> Table:
    """Some columns of a frame under new headings."""
    shown = frame[list(columns)]
    numeric = [pd.api.types.is_float_dtype(shown[name]) for name in columns]
    rows = [[_cell(value) for value in row] for row in shown.itertuples(index=False)]
    return Table(list(columns.values()), rows, numeric)


def pairs(values: Mapping[str, str]) -> Table:
    """Names beside their values."""
    return Table([], [list(pair) for pair in values.items()], [False, False])


def svg(text: str, caption: str) -> Picture:
    """A picture from SVG text."""
    return Picture(_address("svg+xml", text.encode()), caption)


def figure(drawn: Any, caption: str) -> Picture:
    """A picture from a Matplotlib figure, which is then closed."""
    image = io.BytesIO()
    drawn.savefig(image, format="png", dpi=110, bbox_inches="tight")
    plt.close(drawn)
    return Picture(_address("png", image.getvalue()), caption)


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    return number(value) if isinstance(value, float) else str(value)
