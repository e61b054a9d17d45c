"""Results for ArviZ."""

from typing import Any

from lavbridge.posterior.draws import Posterior

_STATISTIC_TYPES = {"diverging": bool, "tree_depth": int, "n_steps": int}


def to_arviz(posterior: Posterior) -> Any:
    """A DataTree with a variable for each free row and each `:=`, and the sampler's statistics."""
    from arviz_base import from_dict

    spec, sample, values = posterior.spec, posterior.sample, posterior.reported()
    name = "prior" if sample.prior_only else "posterior"
    groups = {name: {spec.rows[k].name: values[..., k].copy() for k in spec.reported}}
    if sample.statistics:
        statistics = {
            key: x.astype(_STATISTIC_TYPES.get(key, float)) for key, x in sample.statistics.items()
        }
        groups["sample_stats_prior" if sample.prior_only else "sample_stats"] = statistics
    return from_dict(
        groups, attrs={name: {"inference_library": "lavbridge", "sampler": sample.backend}}
    )
