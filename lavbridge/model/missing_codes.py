"""Refuses codes such as -99 that stand for a missing value but were read as numbers."""

from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from lavbridge.arrays import Bools, Floats
from lavbridge.errors import DataError, listing
from lavbridge.model.data import label_text

# 7 to 9; 66, 77, 88 and 95 to 99, with their longer forms such as 888 and 9997; 9.99 and 99.9.
_LONG_CODES = [
    *(float(digit * length) for digit in "678" for length in range(2, 10)),
    *(10.0**length - k for length in range(2, 10) for k in range(1, 6)),
    *(9.99, 99.9, 99.99, 999.9, 999.99, 9999.9, 9999.99),
]
_CODES = np.array([7, 8, 9, *_LONG_CODES])
_END = 20  # the distinct values at each end of a column that the rule looks at
_MANY = 10  # distinct values, beyond which a column is no short rating scale


def is_code(values: Floats) -> Bools:
    """Whether each value is one that codebooks use for a missing answer."""
    return np.isclose(np.abs(values)[..., None], _CODES, rtol=0, atol=1e-3).any(axis=-1)


def extremes(values: Floats) -> Floats:
    """The least and the greatest along the first axis, or NaN. A code would be one of them."""
    return np.array([f.reduce(values, axis=0, initial=np.nan) for f in (np.fmin, np.fmax)])


def ends(counts: pd.Series) -> pd.Series:
    """Of counts by value, in which a value may recur, the sums for the lowest and highest values."""
    counts = counts.groupby(level=0).sum()
    return counts if len(counts) <= 2 * _END else counts.iloc[np.r_[:_END, -_END:0]]


def count_ends(values: Floats) -> pd.Series:
    """How often a column has each of its lowest and highest values."""
    return ends(pd.Series(values).value_counts(sort=False))


def check_codes(columns: Mapping[str, pd.Series], accepted: Collection[float]) -> None:
    """Refuse a code that lies far outside its column, in two cells or more. Takes `count_ends`."""
    far = {name: _far_codes(counts) for name, counts in columns.items()}
    cells = sum((Counter(found.to_dict()) for found in far.values()), Counter[float]())
    codes = [code for code in sorted(cells) if round(code, 2) not in accepted]
    if sum(cells[code] for code in codes) < 2:
        return
    names = [name for name, found in far.items() if found.index.isin(codes).any()]
    rest = columns[names[0]].drop(far[names[0]].index).index
    texts = [label_text(round(code, 2)) for code in codes]
    values = ", ".join(texts)
    raise DataError(
        f"{listing(names)}: {sum(cells[code] for code in codes):,} cells hold {values}, far outside "
        f"the other values ({rest[0]:g} to {rest[-1]:g} in {names[0]!r}), like a code for a missing "
        f"value. If it is one, write data.replace([{values}], np.nan) in Python, "
        f"{'; '.join(f'data[data == {text}] <- NA' for text in texts)} in R, or "
        f"{' '.join(f'--na={text}' for text in texts)} on the command line. If it is a real value, "
        f"pass accept_codes=[{values}], accept.codes = c({values}) or --accept-codes={','.join(texts)}."
    )


def _far_codes(counts: pd.Series) -> pd.Series:
    """The counts of the codes that are set apart at either end."""
    values = counts.index.to_numpy(float)
    coded = is_code(values)
    # The rest must have two values: beside a single one, a code is a dummy's other value.
    n_low = int(np.cumprod(coded & (values < 0))[:-2].sum())
    n_high = int(np.cumprod((coded & (values > 0))[::-1])[:-2].sum())
    top = len(values) - int((values[len(values) - n_high :] > 9).sum())
    low = next((k for k in range(n_low, 0, -1) if _is_far_below(values[k - 1], values[k:top])), 0)
    cuts = range(max(len(values) - n_high, low + 2), len(values))
    high = next(
        (k for k in cuts if _is_far_above(counts.iloc[k:], counts.iloc[low:k])), len(values)
    )
    return counts.iloc[np.r_[:low, high : len(values)]]


def _is_far_below(code: float, rest: Floats) -> bool:
    """By the range of the rest, or as the only negative value of an amount such as income."""
    if len(rest) < 2:
        return False
    return bool(rest[0] - code >= rest[-1] - rest[0] or (rest[0] >= 0 and len(rest) > _MANY))


def _is_far_above(codes: pd.Series, rest: pd.Series) -> bool:
    """Counts and top-coded amounts have gaps in their upper tails, so those need a wider one."""
    values = rest.index.to_numpy(float)
    gap, width = codes.index[0] - values[-1], values[-1] - values[0]
    if codes.index[0] <= 9:
        is_scale = values[0] in (0, 1) and (np.diff(values) == 1).all()
        # A scale stops short; a count thins out, and so may skip a few values by chance.
        stops = gap >= 3 and rest.iloc[-1] * (gap - 1) >= 15
        return bool(is_scale and stops and codes.max() >= 5)
    dense = values[-1] - values[-_MANY:][0] < width / 3
    has_ceiling = rest.iloc[-1] > 2 or dense
    return bool(gap >= (2 if has_ceiling and codes.sum() > 1 else 10) * width)
