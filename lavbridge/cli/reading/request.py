"""What to take from a data file, and what the user has said about how it is written."""

from dataclasses import dataclass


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

    @property
    def names(self) -> tuple[str, ...]:
        """The columns that must be there."""
        return tuple(dict.fromkeys(self.variables + self.labels))
