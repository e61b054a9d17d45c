"""Runs R code for tests, in the session that lavbridge uses."""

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
