"""Latent variables for each row or cluster."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.backends.workers import single_threaded_blas
from lavbridge.errors import ModelError
from lavbridge.model.data import Cases
from lavbridge.model.spec import Spec
from lavbridge.posterior.cases import first_rows, take
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families import family_of
from lavbridge.posterior.people.averages import averages
from lavbridge.posterior.people.frames import cases_for
from lavbridge.posterior.people.unseen import distinct_draws, node_draws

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
    if not isinstance(level, int | np.integer) or not 1 <= level <= graph.n_levels:
        raise ModelError(f"The model has {graph.n_levels} level(s), so level cannot be {level!r}.")
    if intercepts and level != 2:
        raise ModelError("Random intercepts belong to clusters. Ask for them with level=2.")
    names = graph.observed + family_of(spec).latent
    present = _present(spec, names)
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
    return Scored(index, [names[k] for k in nodes], nodes, here[:, nodes][group])


def _present(spec: Spec, names: tuple[str, ...]) -> Bools:
    """An array (group, level, name). What is no node of the graph is in every group."""
    graph = spec.graph
    by_block = graph.present[:, graph.n_z :].T
    known = dict(zip(graph.nodes, by_block, strict=True))
    present = np.column_stack([known.get(name, np.ones(graph.n_blocks, bool)) for name in names])
    # Latent classes are blocks of one group.
    return np.asarray(present.reshape(spec.data.n_groups, -1, graph.n_levels, len(names)).any(1))


def scores(
    posterior: Posterior, frame: pd.DataFrame | None, level: int, intercepts: bool
) -> pd.DataFrame:
    """Posterior means and SDs, over the parameters too."""
    cases = [cases_for(part.spec, frame) for part in posterior.parts]
    about = scored(posterior.spec, cases[0], level, intercepts)
    both = np.stack(averages(posterior, cases, level - 1, about.nodes)[:2], axis=2)
    both[~about.present] = np.nan
    columns = [label for name in about.names for label in (name, f"{name}_sd")]
    return pd.DataFrame(both.reshape(len(both), -1), about.index, columns)


def classes(posterior: Posterior, frame: pd.DataFrame | None) -> pd.DataFrame:
    """Each row's probability of each latent class, over the parameters too."""
    cases = [cases_for(part.spec, frame) for part in posterior.parts]
    found = [
        part.family.classes(part, own) for part, own in zip(posterior.shares, cases, strict=True)
    ]
    return pd.DataFrame(np.mean(found, axis=0), cases[0].index, found[0].columns)


@single_threaded_blas()
def score_array(
    posterior: Posterior, cases: Cases, about: Scored, level: int, draws: Ints
) -> Floats:
    """Draws shaped (name, draw, unit), each given its parameter draw."""
    result = np.empty((len(about.names), len(draws), len(about.index)))
    for s, levels in enumerate(node_draws(posterior, posterior.reported_draws(draws), cases)):
        result[:, s] = np.where(about.present, levels[level - 1][:, about.nodes], np.nan).T
    return result


def frame_draws(
    posterior: Posterior,
    frame: pd.DataFrame | None,
    level: int,
    intercepts: bool,
    draws: Ints,
    rows: Ints | None = None,
) -> Floats:
    """As `score_array`, for all or some rows of a frame or of each draw's own data set."""
    found = []
    for part, own in posterior.split(draws):
        cases = cases_for(part.spec, frame)
        cases = cases if rows is None else take(cases, rows)
        about = scored(part.spec, cases, level, intercepts)
        found.append(score_array(part, cases, about, level, own))
    return np.concatenate(found, axis=1) if len(found) > 1 else found[0]


def score_draws(
    posterior: Posterior,
    frame: pd.DataFrame | None,
    level: int,
    intercepts: bool,
    n_draws: int | None,
) -> pd.DataFrame:
    """A row for each unit, and a column for each factor, chain and draw."""
    spec, (chains, length) = posterior.parts[0].spec, posterior.values.shape[:2]
    about, available = scored(spec, cases_for(spec, frame), level, intercepts), chains * length
    if n_draws is None and (size := 8 * about.present.size * available) > _MOST_BYTES:
        raise ModelError(
            f"All {available} draws of these scores would take {size / 2**30:.1f} GB. "
            "Say how many you want, as in n_draws=20, or use scores() for means and SDs."
        )
    draws = distinct_draws(posterior, "n_draws", available if n_draws is None else n_draws)
    chain, draw = np.divmod(np.tile(draws, len(about.names)), length)
    columns = pd.MultiIndex(
        [about.names, range(chains), range(length)],
        [np.repeat(range(len(about.names)), len(draws)), chain, draw],
        names=["factor", "chain", "draw"],
    )
    result = frame_draws(posterior, frame, level, intercepts, draws)
    return pd.DataFrame(result.reshape(len(columns), -1).T, about.index, columns, copy=False)
