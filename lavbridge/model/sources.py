"""What may be given as `data`: a frame, a list of imputed frames, or a Dask DataFrame."""

from typing import Any

from lavbridge.model.data import Data
from lavbridge.model.frames import Categories, from_frame
from lavbridge.model.imputations import from_imputations
from lavbridge.model.layout import Variables
from lavbridge.model.options import Options
from lavbridge.model.partitions import from_partitions, is_partitioned


def data_sets(
    given: Any,
    variables: Variables,
    options: Options,
    groups: tuple[Any, ...] | None = None,
    held: Categories | None = None,
) -> tuple[Data, ...]:
    """One data set, or one for each imputation. The other arguments are those of `from_frame`."""
    if isinstance(given, list | tuple):
        return from_imputations(given, variables, options, groups, held)
    read = from_partitions if is_partitioned(given) else from_frame
    return (read(given, variables, options, groups, held),)
