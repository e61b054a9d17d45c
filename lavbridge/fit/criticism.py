"""The methods of a fit that judge and compare models."""

from typing import Any

from lavbridge.posterior import datatree
from lavbridge.posterior.draws import Posterior


class Criticism:
    """Methods that judge and compare models."""

    _posterior: Posterior

    def to_arviz(self) -> Any:
        """The draws and the sampler's statistics as an `xarray.DataTree`."""
        return datatree.to_arviz(self._posterior)


def compare(fits: Any) -> Any:
    raise NotImplementedError
