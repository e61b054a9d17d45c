"""Latent variables for each row or cluster."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.errors import ModelError
from lavbridge.model.data import Cases
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.people.frames import cases_for, checked_count
from lavbridge.posterior.people.layers import first_rows
from lavbridge.posterior.people.mixing import spaced
from lavbridge.posterior.people.unseen import (
    Mixture,
    distinct_cases,
    node_draws,
    node_moments,
    reported_values,
)

_MOST_BYTES = 2**30  # of score draws, unless the user names their number


class Scored(NamedTuple):
    """The units of a level and the nodes that get scores."""

    index: pd.Index
    names: list[str]
    nodes: Ints
    present: Bools  # (unit, name): a factor may be in some groups only


def scored(spec: Spec, cases: Cases, level: int, intercepts: bool) -> Scored:
    """At level 2, `intercepts` adds the clusters' parts of the variables that have both levels."""
    graph = spec.graph
    if checked_count("level", level) > graph.n_levels:
        raise ModelError(f"The model has {graph.n_levels} level(s), so level cannot be {level!r}.")
    if intercepts and level != 2:
        raise ModelError("Random intercepts belong to clusters. Ask for them with level=2.")
    present = graph.present[:, graph.n_z :].reshape(spec.data.n_groups, graph.n_levels, -1)
    here, p = present[:, level - 1], len(graph.observed)
    nodes = p + np.flatnonzero(here[:, p:].any(axis=0))
    if level == 2 and (intercepts or not len(nodes)):
        nodes = np.append(nodes, np.flatnonzero(present[..., :p].all(axis=1).any(axis=0)))
    if not len(nodes):
        hint = "Use level=2 for the clusters." if graph.n_levels > level else "See predict()."
        raise ModelError(f"The model has no latent variable to score at level {level}. {hint}")
    index, group = cases.index, cases.group
    if level == 2:
        index, group = cases.cluster_labels, group[first_rows(cases)]
        if spec.data.n_groups > 1:
            labels = pd.Index(spec.data.group_labels, name=spec.layout.options.group)
            index = pd.MultiIndex.from_arrays([labels[group], index])
    return Scored(index, [graph.nodes[k] for k in nodes], nodes, here[:, nodes][group])


def scores(
    posterior: Posterior, frame: pd.DataFrame | None, level: int, intercepts: bool
) -> pd.DataFrame:
    """Posterior means and SDs, over the parameters too."""
    cases = cases_for(posterior.spec, frame)
    about, mixture = scored(posterior.spec, cases, level, intercepts), Mixture()
    distinct, position = distinct_cases(cases)
    for _, mean, variance in node_moments(posterior, distinct, level - 1):
        mixture.add(mean[:, about.nodes], variance[:, about.nodes])
    both = np.stack(mixture.mean_and_sd(), axis=2)[position if level == 1 else slice(None)]
    both[~about.present] = np.nan
    columns = [label for name in about.names for label in (name, f"{name}_sd")]
    return pd.DataFrame(both.reshape(len(both), -1), about.index, columns)


def score_array(
    posterior: Posterior, cases: Cases, about: Scored, level: int, draws: Ints
) -> Floats:
    """Draws shaped (name, draw, unit), each given its parameter draw."""
    result = np.empty((len(about.names), len(draws), len(about.index)))
    for s, levels in enumerate(node_draws(posterior, reported_values(posterior, draws), cases)):
        result[:, s] = np.where(about.present, levels[level - 1][:, about.nodes], np.nan).T
    return result


def score_draws(
    posterior: Posterior,
    frame: pd.DataFrame | None,
    level: int,
    intercepts: bool,
    n_draws: int | None,
) -> pd.DataFrame:
    """A row for each unit, and a column for each factor, chain and draw."""
    cases, (chains, length) = cases_for(posterior.spec, frame), posterior.values.shape[:2]
    about, available = scored(posterior.spec, cases, level, intercepts), chains * length
    if n_draws is None and (size := 8 * about.present.size * available) > _MOST_BYTES:
        raise ModelError(
            f"All {available} draws of these scores would take {size / 2**30:.1f} GB. "
            "Say how many you want, as in n_draws=20, or use scores() for means and SDs."
        )
    count = available if n_draws is None else checked_count("n_draws", n_draws, available)
    draws = spaced(posterior, count)
    chain, draw = np.divmod(np.tile(draws, len(about.names)), length)
    columns = pd.MultiIndex(
        [about.names, range(chains), range(length)],
        [np.repeat(range(len(about.names)), count), chain, draw],
        names=["factor", "chain", "draw"],
    )
    result = score_array(posterior, cases, about, level, draws)
    return pd.DataFrame(result.reshape(len(columns), -1).T, about.index, columns, copy=False)
