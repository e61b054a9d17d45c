"""Reads the data of a fit: one file, a file for each imputation, or all imputations in one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from lavbridge.cli.reading import read_data
from lavbridge.cli.reading.request import Request
from lavbridge.errors import DataError


def read_data_sets(
    paths: Sequence[Path], request: Request, column: str | None
) -> list[pd.DataFrame]:
    """A frame for each data set. `column` numbers the imputations that one file stacks."""
    if column is None:
        frames = [read_data(path, request) for path in paths]
    elif len(paths) > 1:
        raise DataError("--imputation is for one file that stacks the imputations. Give only that.")
    else:
        stacked = read_data(paths[0], replace(request, variables=(*request.variables, column)))
        frames = _unstacked(stacked, column)
    # People are matched by their order, whatever titles or other imputations stand above them.
    return [x.set_axis(frames[0].index) if len(x) == len(frames[0]) else x for x in frames]


def _unstacked(frame: pd.DataFrame, column: str) -> list[pd.DataFrame]:
    """In files from SPSS, Stata and mice, number 0 holds the data before imputation."""
    numbers = frame[column]
    if numbers.isna().any():
        raise DataError(f"Column {column!r} gives no imputation in row {numbers.isna().idxmax()}.")
    frames = [rows for _, rows in frame[numbers != 0].groupby(column, observed=True)]
    if len(frames) < 2:
        raise DataError(
            f"Column {column!r} must number two or more imputations, from 1. "
            "Number 0 stands for the data before imputation, and is left out."
        )
    return frames
