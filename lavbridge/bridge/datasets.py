"""Example data from installed R packages."""

import numpy as np
import pandas as pd

from lavbridge.bridge.session import RError, call
from lavbridge.errors import DataError


def dataset(name: str, package: str = "lavaan", part: str = "data") -> pd.DataFrame:
    """A data set from an installed R package, such as lavaan's "HolzingerSwineford1939".

    Where it is a list, `part` names the element, such as "q.matrix".
    """
    try:
        columns = call("package_data", name=name, package=package, part=part).value
    except RError as error:
        raise DataError(f"R has no data set {name!r} in the package {package!r}: {error}") from None
    return pd.DataFrame(columns).replace({None: np.nan})
