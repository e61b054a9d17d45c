"""The check of an argument that is True or False, since text such as "false" would count as true."""

import numpy as np

from lavbridge.errors import ModelError


def switch(name: str, value: object) -> bool:
    """The argument as a bool. NumPy's will do too."""
    if not isinstance(value, bool | np.bool_):
        raise ModelError(f"{name} must be True or False, not {value!r}.")
    return bool(value)
