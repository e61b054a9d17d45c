"""What to take from a data file, and what the user has said about how it is written."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

from lavbridge.model.dummies import source_column


@dataclass(frozen=True)
class Request:
    """`variables` become numbers; `labels` name groups or clusters. None leaves it to the file.

    A request that names no column gets the cells of the whole table, as they are.
    """

    variables: tuple[str, ...]
    labels: tuple[str, ...] = ()
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    na: tuple[str, ...] = ()
    sheet: str | None = None
    every_column: bool = False  # a covariance matrix needs the columns that the model does not
    covariates: tuple[str, ...] = ()  # the variables that only predict, and so may have categories
    nominal: tuple[str, ...] = ()  # those that have, whatever the file says, and
    numeric: tuple[str, ...] = ()  # those that have not

    @property
    def names(self) -> tuple[str, ...]:
        """The columns that must be there."""
        return tuple(dict.fromkeys(self.variables + self.labels))

    def for_columns(self, columns: Collection[str]) -> Self:
        """With `region` in place of a dummy such as `region.north` that is not among the columns."""
        source = {name: source_column(name, columns) for name in self.covariates}
        others = set(self.variables) - set(source)
        return replace(
            self,
            variables=tuple(source.get(name, name) for name in self.variables),
            covariates=tuple(name for name in source.values() if name not in others),
        )
