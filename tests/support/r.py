"""Runs R code for tests, in the session that lavbridge uses."""

from functools import cache

import numpy as np
import pandas as pd

from lavbridge.bridge import session


def r(code, **variables):
    """The value of R code, with Python values as its variables. Frames arrive as data frames."""
    ri, _, _ = session._session()
    scope = ri.baseenv["new.env"](parent=ri.globalenv)
    for name, value in variables.items():
        if isinstance(value, pd.DataFrame):
            columns = {str(key): column.to_numpy() for key, column in value.items()}
            scope[name] = ri.baseenv["list2DF"](session._to_r(ri, columns))
        else:
            scope[name] = session._to_r(ri, value)
    return session._from_r(ri, ri.baseenv["eval"](ri.parse(code), scope))


@cache
def _dataset(package, name, part):
    code = f"""
        utils::data(list = "{name}", package = "{package}", envir = environment())
        plain <- function(x) if (is.factor(x)) as.character(x) else as.numeric(x)
        lapply(as.data.frame({name}{part}), plain)
    """
    return pd.DataFrame(r(code)).replace({None: np.nan})


def dataset(package, name, part=""):
    """A fresh copy of a data set from an R package. `part` selects from a list, as in "$data"."""
    return _dataset(package, name, part).copy()
