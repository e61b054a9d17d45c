"""Intraclass correlations, draw by draw."""

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.errors import ModelError
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.moments import total_variances
from lavbridge.posterior.nodes import is_present
from lavbridge.posterior.tables import diagnosed


def _split_variables(spec: Spec) -> list[tuple[int, int]]:
    """The group and node of each observed variable that has a part at each level."""
    present = is_present(spec)
    return [(group, node) for group, node in np.argwhere(present[::2] & present[1::2]).tolist()]


def _between_shares(spec: Spec, values: Floats, variables: list[tuple[int, int]]) -> Floats:
    variances = total_variances(spec, values)[..., len(spec.graph.covariates) :]
    group, node = np.array(variables).T
    within, between = variances[..., 2 * group, node], variances[..., 2 * group + 1, node]
    return np.asarray(between / (within + between))


def intraclass_correlations(
    posterior: Posterior, prob: float = 0.95, interval: str = "eti"
) -> pd.DataFrame:
    """The share of each variable's implied variance that lies between clusters.

    The variance includes what covariates explain. For an ordinal item it is that of y*.
    """
    spec = posterior.spec
    if spec.graph.n_levels == 1:
        raise ModelError("Intraclass correlations need a two-level model: level: and cluster=.")
    variables = _split_variables(spec)
    names = [spec.graph.observed[node] for _, node in variables]
    about = {
        "variable": names,
        "group": [group + 1 for group, _ in variables],
        "group_label": [spec.data.group_labels[group] for group, _ in variables],
        "scale": ["y*" if name in spec.data.categories else "y" for name in names],
    }
    if not variables:
        return pd.DataFrame(about)
    shares = posterior.stack(lambda part: _between_shares(part.spec, part.values, variables))
    return pd.DataFrame(about | diagnosed(posterior, shares, prob, interval))
