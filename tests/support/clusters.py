"""Two-level models and data, and lavaan's answers for them."""

import numpy as np
import pandas as pd
from scipy.stats import multivariate_normal

from lavbridge.density.values import constrain, implied_moments, row_values
from tests.support.r import r

ONE_FACTOR = "level: 1\n fw =~ y1 + y2 + y3\nlevel: 2\n fb =~ y1 + y2 + y3"

# y4 lives within clusters only, v1 and v2 between them only; x and w are fixed covariates.
EVERY_ROLE = """
level: 1
  fw =~ y1 + a*y2 + y3 + y4
  fw ~ x
level: 2
  fb =~ y1 + a*y2 + y3 + v1
  fb ~ w
  v2 ~ fb + w
"""
EVERY_ROLE_IN_GROUPS = "".join(f"group: {g}\n{EVERY_ROLE}" for g in (1, 2))
SINGULAR = ONE_FACTOR + "\n y1 ~~ 0*y1\n y2 ~~ 0*y2\n y3 ~~ 0*y3"
ANOVA = "level: 1\n y1 ~~ y1\nlevel: 2\n y1 ~~ y1"

_LAVAAN_AT = """
given <- list(data = frame, cluster = "school", fixed.x = TRUE, bad.marker.crit = 0, se = "none",
              test = "none", baseline = FALSE, h1 = FALSE,
              missing = if (anyNA(frame)) "ml" else "listwise")
given$group <- group
table <- lavaan::parTable(do.call(lavaan::sem, c(list(syntax, do.fit = FALSE), given)))
table <- table[table$op != "==", names(table) != "label"]  # so that each row has a derivative
key <- function(x) paste(x$lhs, x$op, x$rhs, x$block)
free <- table$free > 0
table$start[free] <- table$est[free] <- rows$value[match(key(table), key(rows))][free]
fit <- suppressWarnings(do.call(lavaan::lavaan, c(given, list(
  model = table, optim.method = "none", optim.force.converged = TRUE, check.gradient = FALSE,
  check.start = FALSE
))))
table <- lavaan::parTable(fit)
ours <- match(key(rows), key(table))
"""


def lavaan_at(spec, frame, values, code):
    """R code's value, given lavaan's `fit` at some values, its `table`, and `ours`: our rows in it."""
    rows = pd.DataFrame(
        [(row.lhs, row.op, row.rhs, row.block + 1) for row in spec.rows],
        columns=["lhs", "op", "rhs", "block"],
    )
    return r(
        _LAVAAN_AT + code,
        syntax=spec.layout.syntax,
        frame=frame[[*spec.data.names, "school", "sector"]],
        group=spec.layout.options.group,
        rows=rows.assign(value=values),
    )


def clustered(sizes, seed=0, between_sd=0.6):
    """Shuffled rows for `EVERY_ROLE`, with text labels in `school` and two groups in `sector`."""
    rng = np.random.default_rng(seed)
    school = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))

    def by_school():
        return rng.standard_normal(len(sizes))[school]

    def by_row():
        return rng.standard_normal(len(school))

    x, w = by_row(), by_school()
    within, between = 0.5 * x + by_row(), 0.4 * w + by_school()
    frame = pd.DataFrame({"x": x + 3, "w": w - 2, "y4": 0.7 * within + by_row()})
    for k, loading in enumerate([1.0, 0.8, 1.2], 1):
        effect = between_sd * (loading * between + 0.6 * by_school())
        frame[f"y{k}"] = k + loading * within + by_row() + effect
    return frame.assign(
        v1=5 + between + by_school(),
        v2=0.5 * between + by_school(),
        school=[f"school {j}" for j in school],
        sector=np.where(school % 2, "public", "private"),
    )


def with_holes(frame, share=0.15, seed=0):
    """Random holes at both levels, and one school in which nobody has `y2`."""
    rng, frame = np.random.default_rng(seed), frame.copy()
    for name in ("y2", "y3", "y4"):
        frame.loc[rng.random(len(frame)) < share, name] = np.nan
    schools = frame["school"].unique()
    for name in ("v1", "v2"):
        frame.loc[frame["school"].isin(schools[rng.random(len(schools)) < share]), name] = np.nan
    frame.loc[frame["school"] == schools[0], "y2"] = np.nan
    return frame


def planned_holes():
    """Many clusters with the same two cells, so that a mixed kind is reduced to its moments."""
    frame = clustered([3] * 60)
    return frame.assign(y2=frame["y2"].where(frame.groupby("school").cumcount() > 0))


def as_ordinal(frame, **n_categories):
    """Cut the named columns at their quantiles."""
    return frame.assign(**{y: pd.qcut(frame[y], k, labels=False) for y, k in n_categories.items()})


def random_point(spec, seed=1):
    """A u near the starting values, and the rows' values there."""
    u = 0.3 * np.random.default_rng(seed).standard_normal(len(spec.program.spread))
    u /= spec.program.spread
    return u, row_values(spec, constrain(spec.program.prior, u)[0])


def whole_clusters(spec, values, data=None):
    """For each cluster: its group, z, y, which cells count, their residuals and their covariance.

    z and y are centred, and cells run through y by rows. A level-2 value counts once.
    """
    graph, cases, p = spec.graph, spec.data.cases, len(spec.graph.observed)
    mean, cov = implied_moments(graph, values)
    data = (cases.values if data is None else data)[
        :, spec.data.columns(graph.covariates + graph.observed)
    ]
    for cluster in range(cases.cluster.max() + 1):
        group = cases.group[cases.cluster == cluster][0]
        levels = slice(2 * group, 2 * group + 2)
        rows = np.insert(data[cases.cluster == cluster], 0, 1.0, axis=1)
        z, y = np.hsplit(rows - graph.center[levels, : graph.n_z + p].sum(axis=0), [graph.n_z])
        n, seen, (within, between) = len(y), ~np.isnan(y), cov[levels, :p, :p]
        seen &= graph.present[2 * group, graph.n_z :][:p] | (seen.cumsum(axis=0) == 1)
        whole = np.kron(np.eye(n), within) + np.kron(np.ones((n, n)), between)
        residual = y - z @ mean[levels, :p].sum(axis=0).T
        yield group, z, y, seen, residual[seen], whole[np.ix_(seen.ravel(), seen.ravel())]


def brute_force(spec, values, data=None):
    """Each cluster's log density, from the covariance matrix of all its cells."""
    return [
        multivariate_normal(cov=whole).logpdf(residual) if len(residual) else 0.0
        for *_, residual, whole in whole_clusters(spec, values, data)
    ]
