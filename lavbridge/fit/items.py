"""The methods of a fit that describe ordinal items."""

import pandas as pd

from lavbridge.posterior import irt
from lavbridge.posterior.draws import Posterior
from lavbridge.switches import switch


class Items:
    """Methods that describe ordinal items."""

    _posterior: Posterior

    def irt(
        self,
        metric: str | None = None,
        standardized: bool = True,
        prob: float = 0.95,
        interval: str = "eti",
    ) -> pd.DataFrame:
        """Each item's discrimination and each threshold's difficulty, with intervals.

        Args:
            metric: "probit", or "logistic" for discriminations 1.702 times as large. By default,
                that of the model's link.
            standardized: Whether each factor has mean 0 and SD 1, or else the model's own scale.
                Groups that share loadings are all on the scale of the first.
            prob: The share of the posterior that an interval holds.
            interval: "eti" or "hdi".
        """
        return irt.irt(
            self._posterior, metric, switch("standardized", standardized), prob, interval
        )
