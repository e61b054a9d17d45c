"""The data of a fit that was saved without its rows."""

from dataclasses import replace
from typing import Any

from lavbridge.errors import DataError
from lavbridge.model.data import Cases, Data


class DataLeftOut(Data):
    """Data whose rows were not saved, and for which means and covariances cannot stand in.

    Elsewhere, no `cases` means that the moments are the whole of the data. Here that would give
    wrong numbers, so asking for either is an error.
    """

    def __getattribute__(self, name: str) -> Any:
        if name in ("cases", "moments"):
            raise DataError(
                "This needs the rows of the data, but the fit was saved with include_data=False."
            )
        return super().__getattribute__(name)


def rows_if_any(data: Data) -> Cases | None:
    """The rows, for a result that can do without them."""
    return None if isinstance(data, DataLeftOut) else data.cases


def changed(data: Data, **fields: Any) -> Data:
    """As `dataclasses.replace`, which would read the fields that were left out."""
    if isinstance(data, DataLeftOut):
        fields.update(moments=None, cases=None)
    return replace(data, **fields)
