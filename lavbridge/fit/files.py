"""The methods of a fit that write files."""

from lavbridge.posterior.draws import Posterior


class Files:
    """Methods that write files."""

    _posterior: Posterior
