"""What the R package calls through reticulate: the API, in values that reach R as they are.

R calls this on its main thread, and nothing here may start another that calls R.
"""

import io
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

import lavbridge as lb
from lavbridge.arrays import Floats
from lavbridge.bridge import session
from lavbridge.density.patterns import cases_of
from lavbridge.model.data import Cases, label_text
from lavbridge.model.defaults import class_priors
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role
from lavbridge.posterior import summary, tables
from lavbridge.posterior.files import saved
from lavbridge.posterior.fitted import fitted_responses
from lavbridge.posterior.measures import comparison
from lavbridge.posterior.measures.blavaan_indices import blavaan_indices, chosen_deviances
from lavbridge.posterior.people import frames, layers, mixing, scores, simulate, unseen

type Record = Mapping[str, Any]

_MOST_BYTES = 2**31  # of one result, which R then copies
_KINDS: dict[type, str] = {
    lb.ModelError: "model",
    lb.DataError: "data",
    lb.SetupError: "setup",
    lb.ConvergenceWarning: "convergence",
    lb.IdentificationWarning: "identification",
}


def version() -> str:
    """The release, which the R package must share."""
    return metadata.version("lavbridge")


def call(name: str, arguments: Record) -> dict[str, Any]:
    """Run a function of this module. Gives its value or a user's error, and its warnings."""
    reply: dict[str, Any] = {}
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", lb.LavbridgeWarning)
        try:
            reply["value"] = globals()[name](**dict(arguments))
        except lb.LavbridgeError as error:
            reply["error"] = _condition(error)
    distinct = {str(entry.message): entry.message for entry in raised}
    return reply | {"warnings": [_condition(warning) for warning in distinct.values()]}


def _condition(raised: Exception | str) -> dict[str, str]:
    kinds = [kind for base, kind in _KINDS.items() if isinstance(raised, base)]
    return {"message": str(raised), "kind": kinds[0] if kinds else ""}


def dpriors(priors: Mapping[str, str] | None) -> dict[str, str]:
    """blavaan's defaults, with the given priors checked and put in their place."""
    class_priors(priors)
    return lb.dpriors() | dict(priors or {})


def fit(
    kind: str,
    model: str | Record | None,
    frame: Record | None,
    moments: Record | None,
    options: Record,
    priors: Mapping[str, str] | None,
    sampling: Record,
    prior_only: bool,
) -> lb.Fit:
    """Build a model and sample it. `model` is syntax or a table; without it, R holds a lavaan object."""
    keywords = dict(options) | (_moments(**moments) if moments else {})
    for name in keywords.keys() & {"kind", "priors", "syntax"}:
        raise lb.ModelError(f"There is no option {name!r} in R.")
    source: Any = pd.DataFrame(model) if isinstance(model, Mapping) else model
    if source is None:
        source = session.call("take_from_package", convert=False).value
    built = lb.Model(source, _frame(frame), kind, priors=priors, **keywords)
    _refuse_nominal(built.spec, frame)
    return (built.sample_prior if prior_only else built.sample)(**sampling)


def _frame(frame: Record | None) -> pd.DataFrame | None:
    """A frame from `describe_frame` in R. Its rows count from 1, as in R."""
    if frame is None:
        return None
    n, columns = frame["n"], frame["columns"]
    result = pd.DataFrame(
        {j: _column(column, n) for j, column in enumerate(columns)},
        pd.RangeIndex(1, n + 1),
        copy=False,
    )
    result.columns = pd.Index([column["name"] for column in columns])
    return result


def _column(column: Record, n: int) -> Any:
    if column.get("unusable"):
        return np.full(n, "a list or matrix", dtype=object)
    if "values" not in column:
        return np.broadcast_to(np.nan, n)
    values = np.array(column["values"], dtype=float, ndmin=1)
    if column["levels"] is not None:
        codes = np.nan_to_num(values).astype(int) - 1
        return pd.Categorical.from_codes(codes, column["levels"], column["ordered"])
    # R's NA is a signalling NaN, on which numpy would warn.
    values[np.isnan(values)] = np.nan
    whole = (np.abs(values) < 2**53).all() and (values == np.rint(values)).all()
    return values.astype(np.int64) if whole else values


def _refuse_nominal(spec: Spec, frame: Record | None) -> None:
    """An unordered factor whose labels look like numbers would otherwise count as numeric."""
    data = spec.data
    numeric = {part for name in data.names for part in name.split(":")} - set(data.categories)
    for column in frame["columns"] if frame else ():
        if column.get("nominal") and column["name"] in numeric:
            raise lb.DataError(
                f"Column {column['name']!r} is an unordered factor. Name it in ordered= if it is "
                "an ordinal item, or recode it as numbers or dummy variables."
            )


def _moments(cov: list[Record], mean: Any, nobs: Any, labels: list[str] | None) -> dict[str, Any]:
    matrices = [pd.DataFrame(np.array(one["values"]), columns=one["names"]) for one in cov]
    if labels is not None:
        by_group = dict(zip(labels, matrices, strict=True))
        return {"sample_cov": by_group, "sample_mean": mean, "sample_nobs": nobs}
    if len(mean or ()) > 1 or len(nobs or ()) > 1:
        raise lb.DataError("sample.mean and sample.nobs must have as many groups as sample.cov.")
    return {
        "sample_cov": matrices[0],
        "sample_mean": mean and mean[0],
        "sample_nobs": nobs and nobs[0],
    }


def pack(fit: lb.Fit) -> bytearray:
    """What `Fit.save` would store, as bytes for R to keep. netCDF is too slow for every fit."""
    text, arrays = saved.pack(fit._posterior)
    parts: dict[str, Any] = arrays | {"text": np.frombuffer(text.encode(), np.uint8)}
    stream = io.BytesIO()
    np.savez(stream, **parts)
    return bytearray(stream.getbuffer())


def unpack(packed: bytearray) -> lb.Fit:
    """The inverse of `pack`."""
    arrays = dict(np.load(io.BytesIO(packed), allow_pickle=False))
    return lb.Fit(saved.unpack(arrays.pop("text").tobytes().decode(), arrays))


def load(path: str) -> lb.Fit:
    """Open a saved fit."""
    return lb.load(path)


def write(fit: lb.Fit, method: str, path: str, **keywords: Any) -> None:
    """Call one of the methods that write a file."""
    getattr(fit, method)(path, **keywords)


def give_lavaan(fit: lb.Fit) -> None:
    """Leave `to_r()` with the R package."""
    session.call("give_to_package", value=fit.to_r())


def about(fit: lb.Fit) -> dict[str, Any]:
    """The facts that R needs often."""
    spec, sample = fit._posterior.spec, fit._posterior.sample
    options, groups = spec.layout.options, spec.data.group_labels
    return {
        "n_chains": sample.parameters.shape[0],
        "n_iterations": sample.parameters.shape[1],
        "n_cases": float(spec.data.description.n.sum()),
        "prior_only": sample.prior_only,
        "converged": fit.converged,
        "variables": list(spec.data.names),
        "group": options.group,
        "cluster": options.cluster,
        "group_labels": [label_text(label) for label in groups],
        "text_groups": all(isinstance(label, str) for label in groups),
    }


def header(fit: lb.Fit) -> dict[str, Any]:
    """The lines above the summary's tables."""
    return {"verdict": summary.verdict(fit._posterior), "facts": summary.facts(fit._posterior)}


def _columns(fit: lb.Fit, table: pd.DataFrame) -> dict[str, Any]:
    rows = fit._posterior.spec.rows
    return table.drop(columns="group_label").to_dict("list") | {
        "name": [row.name for row in rows],
        "block": [row.block + 1 for row in rows],
        "exogenous": [row.exogenous for row in rows],
    }


def rows(fit: lb.Fit) -> dict[str, Any]:
    """The columns that say which parameter each row is."""
    return _columns(fit, fit._posterior.spec.describe_rows())


def parameters(fit: lb.Fit, standardized: bool, prob: float, interval: str) -> dict[str, Any]:
    """The columns of `Fit.parameters`, and those of `rows`."""
    return _columns(fit, fit.parameters(standardized, prob, interval))


def row_draws(fit: lb.Fit, standardized: bool) -> Floats:
    """Every row of the table, shaped (draw, row), one chain after another."""
    values = fit._posterior.reported(standardized)
    return values.reshape(-1, values.shape[-1])


def covariance(fit: lb.Fit) -> Floats:
    """The covariance matrix of the free rows."""
    free = [row.free for row in fit._posterior.spec.rows]
    return np.atleast_2d(np.cov(row_draws(fit, False)[:, free].T))


def r_squares(fit: lb.Fit) -> dict[str, Any]:
    """Each dependent variable's variance row, and the mean share of variance that is explained."""
    table = fit._posterior.spec.rows
    dependent = {(row.block, row.target) for row in table if row.op in ("=~", "~")}
    found = np.flatnonzero(
        [row.role is Role.VARIANCE and (row.block, row.lhs) in dependent for row in table]
    )
    return {"row": found, "mean": 1 - row_draws(fit, True)[:, found].mean(axis=0)}


def summarize(draws: Floats, prob: float, interval: str = "eti") -> dict[str, Floats]:
    """The usual summaries of each column."""
    return tables.summarize(np.array(draws), prob, interval)


def modes(draws: Floats) -> Floats:
    """The peak of each column's kernel density estimate."""
    from arviz_stats.base import array_stats

    result = np.array(draws[0], dtype=float)
    finite = np.isfinite(draws).all(axis=0)
    result[~finite] = np.nan
    for j in np.flatnonzero(finite & (draws != draws[0]).any(axis=0)):
        grid, density, _ = array_stats.kde(draws[:, j], bw="silverman")
        result[j] = grid[np.argmax(density)]
    return result


def shares_above(observed: Floats, replicated: Floats) -> Floats:
    """Each column's posterior predictive p-value, over the draws in which both are defined."""
    defined = ~(np.isnan(observed) | np.isnan(replicated))
    if not defined.all():
        warnings.warn(
            "discFUN gave NA for some draws. The p-values leave those draws out.",
            lb.LavbridgeWarning,
            stacklevel=1,
        )
    with np.errstate(invalid="ignore"):
        return (replicated > observed).sum(axis=0) / defined.sum(axis=0)


def _cases(fit: lb.Fit, frame: Record | None) -> Cases:
    spec = fit._posterior.spec
    _refuse_nominal(spec, frame)
    return frames.cases_for(spec, _frame(frame), spec.graph.observed)


def _check_size(n_numbers: int, advice: str) -> None:
    if (size := 8 * n_numbers) > _MOST_BYTES:
        raise lb.ModelError(f"The result would take {size / 2**30:.1f} GB. {advice}")


def _all_draws(fit: lb.Fit, numbers_a_draw: int) -> Any:
    n = fit._posterior.values[..., 0].size
    _check_size(n * numbers_a_draw, "Give fewer rows as newdata, or fit with a smaller sample=.")
    return np.arange(n)


def _labels(index: pd.Index, level: int = 1) -> list[str] | None:
    """Names for cases that are not simply every row of the data in turn."""
    if level == 1 and any(index.equals(pd.RangeIndex(k, k + len(index))) for k in (0, 1)):
        return None
    parts = index if isinstance(index, pd.MultiIndex) else zip(index)
    return [".".join(map(label_text, label)) for label in parts]


def _by_case(values: Floats, index: pd.Index, names: Any, level: int = 1) -> dict[str, Any]:
    return {"values": values, "cases": _labels(index, level), "names": list(names)}


def score_draws(fit: lb.Fit, frame: Record | None, level: int) -> dict[str, Any]:
    """Scores shaped (case, factor, draw)."""
    posterior, cases = fit._posterior, _cases(fit, frame)
    scored = scores.scored(posterior.spec, cases, level, intercepts=False)
    values = scores.score_array(
        posterior, cases, scored, level, _all_draws(fit, scored.present.size)
    )
    return _by_case(values.transpose(2, 0, 1), scored.index, scored.names, level)


def score_means(fit: lb.Fit, frame: Record | None, level: int) -> dict[str, Any]:
    """The means among the columns of `Fit.scores`."""
    _refuse_nominal(fit._posterior.spec, frame)
    means = fit.scores(_frame(frame), level).iloc[:, ::2]
    return _by_case(means.to_numpy(), means.index, means.columns, level)


def responses(fit: lb.Fit, frame: Record | None, noise: bool) -> dict[str, Any]:
    """Fitted or predicted responses shaped (case, variable, draw)."""
    cases = _cases(fit, frame)
    _all_draws(fit, cases.values.size)
    values = fitted_responses(fit._posterior, cases, noise)
    return _by_case(values, cases.index, fit._posterior.spec.data.names)


def missing_cells(fit: lb.Fit, frame: Record | None) -> dict[str, Any]:
    """Draws of the holes, shaped (draw, cell). Categories count from 1."""
    posterior, spec, cases = fit._posterior, fit._posterior.spec, _cases(fit, frame)
    names = spec.graph.observed
    holes = np.isnan(cases.values[:, spec.data.columns(names)]) & layers.modelled(spec, cases.group)
    if not holes.any():
        raise lb.DataError("The data have no missing cells.")
    values = unseen.reported_values(posterior, _all_draws(fit, int(holes.sum())))
    ordinal = layers.ordinal_nodes(spec)
    cells = [
        (layers.to_codes(spec, draw, nodes[0], cases.group)[:, : len(names)] + ordinal)[holes]
        for draw, nodes in zip(values, unseen.node_draws(posterior, values, cases), strict=True)
    ]
    labels = _labels(cases.index) or range(1, len(holes) + 1)
    return {
        "values": np.array(cells),
        "names": [f"{names[j]}[{labels[i]}]" for i, j in np.argwhere(holes)],
    }


def _replicates(fit: lb.Fit, draws: Any, scale: str) -> Iterator[Floats]:
    """Data sets shaped (case, variable). As in lavaan, categories count from 1."""
    data = fit._posterior.spec.data
    first = np.isin(data.names, list(data.categories)) & (scale == "response")
    return (values + first for values in simulate.simulated(fit._posterior, draws, scale))


def sample_data(fit: lb.Fit, n_sets: int, scale: str) -> dict[str, Any]:
    """The sets of `Fit.simulate`, and each case's group."""
    cases = cases_of(fit._posterior.spec)
    _check_size(n_sets * cases.values.size, "Ask for fewer data sets with nrep=.")
    sets = _replicates(fit, mixing.spaced(fit._posterior, n_sets), scale)
    return {"sets": list(sets), "group": cases.group}


def start_replicates(fit: lb.Fit, draws: list[int]) -> Iterator[Floats]:
    """A data set for each of these draws, for R to take one at a time."""
    cases_of(fit._posterior.spec)
    return _replicates(fit, np.array(draws), "response")


def fit_measures(fit: lb.Fit, names: list[str] | None) -> dict[str, Any]:
    """The measures, and why any are missing."""
    found = fit.fit_measures(names)
    notes = [f"{name}: {reason}" for name, reason in found.attrs.get("notes", {}).items()]
    return {"values": {name: float(value) for name, value in found.items()}, "notes": notes}


def log_likelihood(fit: lb.Fit) -> Floats:
    """Shaped (draw, case), one chain after another."""
    return fit.log_likelihood().to_numpy()


def compare(fit: lb.Fit, other: lb.Fit) -> dict[str, Any]:
    """Both log marginal likelihoods, and the other's cases in the first one's order."""
    orders = comparison.check_comparable({"object1": fit._posterior, "object2": other._posterior})
    marginal = [fit_measures(one, ["margloglik"]) for one in (fit, other)]
    return {"marginal": marginal, "order": orders["object2"]}


def fit_indices(fit: lb.Fit, criterion: str, thin: int, baseline: lb.Fit | None) -> dict[str, Any]:
    """The draws of each index and of the rescaled deviance, one chain after another."""
    null = None if baseline is None else baseline._posterior
    found = chosen_deviances(fit._posterior, criterion, null)
    found = replace(found, chisq=found.chisq[:, :: max(1, thin // found.step)])
    indices = blavaan_indices(fit._posterior, found)
    return {
        "indices": {name: draws.ravel() for name, draws in indices.items()},
        "chisq": (found.chisq - found.p_d).ravel(),
        "df": float(found.n_moments - found.p_d),
        "pD": float(found.p_d),
    }
