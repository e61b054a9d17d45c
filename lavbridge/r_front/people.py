"""Scores, classes, predictions and replicates, case by case."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import lavbridge as lb
from lavbridge.arrays import Floats
from lavbridge.density.patterns import cases_of
from lavbridge.density.values import as_rows
from lavbridge.model.data import Cases, label_text
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.fitted import fitted_responses
from lavbridge.posterior.nodes import modelled, ordinal_nodes
from lavbridge.posterior.people import frames, scores, simulate, unseen
from lavbridge.r_front.frames import Record, as_frame, refuse_nominal

_MOST_BYTES = 2**31  # of one result, which R then copies


def _rows(fit: lb.Fit, frame: Record | None) -> pd.DataFrame | None:
    refuse_nominal(fit._posterior.spec, frame)
    return as_frame(frame, fit._posterior.spec.data.levels, nominal=True)


def _cases(fit: lb.Fit, frame: Record | None) -> list[tuple[Posterior, Cases]]:
    """Each imputation's posterior, or the only one, with the new rows or else its own."""
    rows, optional = _rows(fit, frame), fit._posterior.spec.graph.observed
    return [(part, frames.cases_for(part.spec, rows, optional)) for part in fit._posterior.parts]


def _check_size(n_numbers: int, advice: str) -> None:
    if (size := 8 * n_numbers) > _MOST_BYTES:
        raise lb.ModelError(f"The result would take {size / 2**30:.1f} GB. {advice}")


def _all_draws(fit: lb.Fit, numbers_a_draw: int) -> Any:
    """The numbers of the draws within one imputation."""
    n = fit._posterior.n_draws
    _check_size(n * numbers_a_draw, "Give fewer rows as newdata, or fit with a smaller sample=.")
    return np.arange(n // len(fit._posterior.parts))


def _labels(index: pd.Index, level: int = 1) -> list[str] | None:
    """Names for cases that are not simply every row of the data in turn."""
    if level == 1 and any(index.equals(pd.RangeIndex(k, k + len(index))) for k in (0, 1)):
        return None
    parts = index if isinstance(index, pd.MultiIndex) else zip(index)
    return [".".join(map(label_text, label)) for label in parts]


def _by_case(
    values: Floats | list[Floats], index: pd.Index, names: Any, level: int = 1
) -> dict[str, Any]:
    return {"values": values, "cases": _labels(index, level), "names": list(names)}


def score_draws(fit: lb.Fit, frame: Record | None, level: int) -> dict[str, Any]:
    """For each draw, scores shaped (case, factor). R copies a list piece by piece, an array thrice."""
    parts = _cases(fit, frame)
    scored = scores.scored(fit._posterior.spec, parts[0][1], level, intercepts=False)
    draws = _all_draws(fit, scored.present.size)
    arrays = (scores.score_array(*part, scored, level, draws) for part in parts)
    values = [draw for array in arrays for draw in array.transpose(1, 2, 0)]
    return _by_case(values, scored.index, scored.names, level)


def score_means(fit: lb.Fit, frame: Record | None, level: int) -> dict[str, Any]:
    """The means among the columns of `Fit.scores`."""
    means = fit.scores(_rows(fit, frame), level).iloc[:, ::2]
    return _by_case(means.to_numpy(), means.index, means.columns, level)


def classes(fit: lb.Fit, frame: Record | None) -> dict[str, Any]:
    """`Fit.classes`."""
    found = fit.classes(_rows(fit, frame))
    return _by_case(found.to_numpy(), found.index, map(str, found.columns))


def responses(fit: lb.Fit, frame: Record | None, noise: bool) -> dict[str, Any]:
    """For each draw, fitted or predicted responses shaped (case, variable)."""
    parts = _cases(fit, frame)
    _all_draws(fit, parts[0][1].values.size)
    values = [draw for part in parts for draw in fitted_responses(*part, noise).transpose(2, 0, 1)]
    return _by_case(values, parts[0][1].index, fit._posterior.spec.data.names)


def missing_cells(fit: lb.Fit, frame: Record | None) -> dict[str, Any]:
    """Draws of the holes, shaped (draw, cell). Categories count from 1."""
    spec, parts = fit._posterior.spec, _cases(fit, frame)
    names = spec.graph.observed
    each = [np.isnan(cases.values[:, spec.data.columns(names)]) for _, cases in parts]
    holes = np.all(each, axis=0) & modelled(spec, parts[0][1].group)
    if not holes.any():
        raise lb.DataError("The data have no missing cells.")
    draws, ordinal = _all_draws(fit, int(holes.sum())), ordinal_nodes(spec)
    cells = [
        (nodes[0][:, : len(names)] + ordinal)[holes]
        for part, cases in parts
        for nodes in unseen.node_draws(part, part.reported_draws(draws), cases, "response")
    ]
    labels = _labels(parts[0][1].index) or range(1, len(holes) + 1)
    return {
        "values": np.array(cells),
        "names": [f"{names[j]}[{labels[i]}]" for i, j in np.argwhere(holes)],
    }


def _from_one(fit: lb.Fit, values: Floats, scale: str = "response") -> Floats:
    """As in lavaan, categories count from 1."""
    data = fit._posterior.spec.data
    return np.asarray(values + (np.isin(data.names, list(data.categories)) & (scale == "response")))


def observed_data(fit: lb.Fit) -> dict[str, Any]:
    """Each imputation's values (case, variable), or the only ones, and each case's group."""
    each = [cases_of(part.spec) for part in fit._posterior.parts]
    return {"sets": [_from_one(fit, cases.values) for cases in each], "group": each[0].group}


def sample_data(fit: lb.Fit, n_sets: int, scale: str) -> dict[str, Any]:
    """The sets of `Fit.simulate`, and each case's group."""
    cases = cases_of(fit._posterior.parts[0].spec)
    _check_size(n_sets * cases.values.size, "Ask for fewer data sets with nrep=.")
    sets = simulate.simulated(fit._posterior, fit._posterior.spaced(n_sets), scale)
    return {"sets": [_from_one(fit, values, scale) for values in sets], "group": cases.group}


def replicating_draws(fit: lb.Fit) -> Floats:
    """The rows (draw, row) behind the replicates: each imputation's own, and not the pooled ones."""
    return np.concatenate([as_rows(part.reported()) for part in fit._posterior.parts])


def start_replicates(fit: lb.Fit, draws: list[int]) -> Iterator[dict[str, Floats]]:
    """For R to take a draw at a time: a replicate and, if they differ from the data, those completed."""
    cases_of(fit._posterior.parts[0].spec)
    pairs = simulate.compared_sets(fit._posterior, np.array(draws))
    return (
        {
            name: _from_one(fit, values)
            for name, values in zip(("completed", "replicated"), pair, strict=True)
            if values is not None
        }
        for pair in pairs
    )
