"""The parts of a report that judge the model. None of them names a row or a cluster."""

from collections.abc import Iterator

from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.files.report.blocks import Block, Table, Text, table
from lavbridge.posterior.files.report.estimates import INTERVAL, located, places, row_names
from lavbridge.posterior.measures import criteria, indices, loo
from lavbridge.posterior.measures.comparison import has_only_stated_priors
from lavbridge.posterior.measures.reliability import reliability
from lavbridge.posterior.measures.residuals import residuals
from lavbridge.posterior.measures.sensitivity import sensitivity

_MEASURES = {
    "ppp": (
        "Posterior predictive p-value",
        "Near 0.5 if the model fits; under 0.05 suggests misfit.",
    ),
    "looic": ("LOOIC", "Error in predicting left-out cases. Lower is better, on the same data."),
    "waic": ("WAIC", "Another estimate of the same error."),
    "dic": ("DIC", "Misfit plus a penalty for complexity. Lower is better."),
    "bic": ("BIC", "The same, with a heavier penalty."),
    "margloglik": ("Log marginal likelihood", "Higher is better. It depends much on the priors."),
    "logl": ("Log-likelihood", "At the posterior means."),
}
_MOST_ROWS = 10


def measures(posterior: Posterior) -> Iterator[Block]:
    """The predictive p-value and the information criteria, each with what it means."""
    # Readers subtract two reports' marginal likelihoods, and any prior may be the one that differs.
    chosen = has_only_stated_priors(posterior.spec)
    found = criteria.fit_measures(posterior, [n for n in _MEASURES if chosen or n != "margloglik"])
    rows = []
    for name, value in found.dropna().items():
        title, meaning = _MEASURES[name]
        if error := found.attrs["errors"].get(name):
            meaning += f" Simulation error: {error:.2f}."
        rows.append([title, f"{value:.{3 if name == 'ppp' else 1}f}", meaning])
    yield Table(["Measure", "Value", "How to read it"], rows, [False, True, False])
    for reason in dict.fromkeys(found.attrs["notes"].values()):
        names = [_MEASURES[name][0] for name, why in found.attrs["notes"].items() if why == reason]
        yield Text(f"Not shown: {', '.join(names)}. {reason}", "aside")


def fit_indices(posterior: Posterior) -> Iterator[Block]:
    """RMSEA and its kin."""
    yield Text("Approximate fit", "heading")
    found = indices.fit_indices(posterior)
    ideal = (
        "RMSEA and SRMR are near 0, and CFI and TLI near 1," if len(found) > 1 else "SRMR is near 0"
    )
    yield Text(
        f"{ideal} when the model fits closely. Judge by the value at the posterior mean: each single "
        "draw adds its own distance from the best fit, most of all with few rows or clusters."
    )
    names = [name.upper().replace("_", " ") for name in found.index]
    columns = {"name": "Index", "at_mean": "At the posterior mean", **INTERVAL}
    yield table(found.assign(name=names), columns | {"mean": "Mean of draws"})


def omegas(posterior: Posterior) -> Iterator[Block]:
    """Each factor's reliability."""
    if not any(row.op == "=~" for row in posterior.spec.rows):
        return
    yield Text("Reliability", "heading")
    found = located(reliability(posterior), posterior)
    yield Text(
        "Omega: the share of the variance in the sum of a factor's indicators that it explains."
    )
    note = {"note": "Note"} if found["note"].any() else {}
    yield table(found, {"factor": "Factor", **places(posterior), **INTERVAL, **note})


def largest_residuals(posterior: Posterior) -> Iterator[Block]:
    """Where the model is furthest from the data."""
    yield Text("Largest residuals", "heading")
    found = residuals(posterior).sort_values("mean", key=abs, ascending=False).head(_MOST_ROWS)
    yield Text(
        "The data's value less the model's, on the scale of correlations. A difference beyond 0.1 "
        "points to something that the model leaves out."
    )
    found = located(found, posterior).assign(name=row_names(found))
    values = {"observed": "Data", "implied": "Model", "mean": "Difference"}
    interval = {name: INTERVAL[name] for name in ("lower", "upper")}
    where = places(posterior)
    if posterior.spec.data.n_groups == 1:
        where.pop("in_group", None)  # the data's moments are over all latent classes
    yield table(found, {"name": "Moment", **where, **values, **interval})


def influence(posterior: Posterior) -> Iterator[Block]:
    """How many cases sway the fit."""
    yield Text("Influential cases", "heading")
    doubtful = loo.pointwise(posterior).doubtful
    cases = f"of the {len(doubtful)} {'rows' if posterior.spec.graph.n_levels == 1 else 'clusters'}"
    if doubtful.any():
        yield Text(
            f"For {doubtful.sum()} {cases}, leaving it out would move the fit too far for LOOIC and "
            "WAIC to be reliable (a high Pareto k). The fit's loo() names them.",
            "warning",
        )
    else:
        yield Text(f"None {cases} sways the fit enough to make LOOIC unreliable (Pareto k).")


def prior_sensitivity(posterior: Posterior) -> Iterator[Block]:
    """Which results would change under slightly firmer or looser priors."""
    yield Text("Sensitivity to the priors", "heading")
    found = sensitivity(posterior)
    flagged = found[found["diagnosis"] != ""].sort_values("prior", ascending=False)
    if flagged.empty:
        yield Text("No result moves much when the priors are made a little firmer or looser.")
        return
    yield Text(
        f"{len(flagged)} of {len(found)} results move when the priors are made a little firmer or "
        "looser. These move most:"
    )
    columns = {"prior": "To the prior", "likelihood": "To the data", "diagnosis": "May mean"}
    yield table(
        flagged.head(_MOST_ROWS).reset_index(names="name"), {"name": "Parameter", **columns}
    )
