"""Opens a saved fit."""

from lavbridge.fit import Fit
from lavbridge.posterior.files import netcdf
from lavbridge.posterior.files.atomic import PathLike


def load(path: PathLike) -> Fit:
    """Open a fit that `Fit.save` wrote. It needs no R, and nothing in the file is run as code."""
    return Fit(netcdf.read(path))
