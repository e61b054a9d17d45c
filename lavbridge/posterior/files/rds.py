"""A fit for someone who has only R, lavaan and posterior."""

from typing import Any

import numpy as np

from lavbridge.bridge.files import serialize_fit
from lavbridge.errors import DataError, ModelError, collecting, warn
from lavbridge.posterior.beside_lavaan import to_r
from lavbridge.posterior.convergence import problems
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.files.saved import versions
from lavbridge.posterior.tables import parameters


def rds_bytes(posterior: Posterior) -> bytes:
    """The lavaan object, the table, the draws, and what is needed to judge and repeat them."""
    draws, table = posterior.frame(), parameters(posterior, False, 0.95, "eti")
    table["group_label"] = ["" if label is None else str(label) for label in table["group_label"]]
    chains = draws.to_numpy().reshape(*posterior.values.shape[:2], -1)
    with collecting() as raised:
        lavaan, not_lavaan = _lavaan_object(posterior)
    about = {
        "converged": not problems(posterior),
        "problems": np.array(problems(posterior), dtype=str),
        "prior_only": posterior.sample.prior_only,
        "not_lavaan": not_lavaan,
        "lavaan_warnings": np.array([str(warning) for warning in raised], dtype=str),
        "n_imputations": len(posterior.parts),
        "syntax": posterior.spec.layout.syntax,
        "backend": posterior.sample.backend,
        "seed": str(posterior.sample.seed),
        "versions": versions(posterior),
    }
    for warning in raised:
        warn(str(warning))
    return serialize_fit(lavaan, table, chains, tuple(draws.columns), about)


def _lavaan_object(posterior: Posterior) -> tuple[Any, str]:
    """Or why there is none. The table and the draws do not depend on lavaan's consent."""
    try:
        return to_r(posterior), ""
    except (ModelError, DataError) as error:
        return None, str(error)
