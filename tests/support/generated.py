"""Seeded random models with data: groups, missing cells, loops, patterned covariances and ties."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import lavbridge as lb

FEATURES = ("groups", "missing", "covariates", "loop", "pattern", "ties", "std_lv", "structural")


@dataclass(frozen=True)
class Case:
    """An identified model for `lb.sem`, and data that it fits well. Options have our spelling."""

    syntax: str
    data: pd.DataFrame = field(repr=False)
    options: dict
    features: frozenset

    def model(self, **more):
        """The case as a `Model`, with more keywords if wanted."""
        return lb.Model(self.syntax, self.data, "sem", **(self.options | more))


def generate(seed, n=250, *, having=(), without=()):
    """A case with `n` rows a group. Each feature is present by a coin's toss, unless it is named."""
    assert set(having) | set(without) <= set(FEATURES)
    rng = np.random.default_rng([seed, 2718])
    features = frozenset(
        name for name in FEATURES if (rng.random() < 0.5 or name in having) and name not in without
    )
    lines, paths, covariances = _measurement(rng, features)
    if "covariates" in features:
        lines.append("f1 ~ x1 + x2")
        paths |= {("f1", "x1"): 0.5, ("f1", "x2"): -0.3}
    if "loop" in features:
        lines += ["u ~ v + z1 + f1", "v ~ u + z2"]
        paths |= {("u", "v"): 0.5, ("v", "u"): -0.4, ("u", "z1"): 0.8, ("v", "z2"): 0.8}
        paths["u", "f1"] = 0.4
    n_groups = int(rng.integers(2, 4)) if "groups" in features else 1
    data = _simulate(rng, paths, covariances, n * n_groups)
    options = {"std_lv": "std_lv" in features}
    if n_groups > 1:
        data["g"] = rng.permutation(np.repeat(["b", "a", "c"][:n_groups], n))
        options["group"] = "g"
        if "ties" in features:
            options["group_equal"] = ["loadings", "intercepts", "residuals"][: rng.integers(1, 4)]
    elif "ties" in features:
        lines += ["y1 ~~ e*y1", "y3 ~~ e*y3", "f2 =~ a*y6 + a*y7"]
    if "missing" in features:
        outcomes = [name for name in data if name[0] in "yuv"]
        holes = rng.random((len(data), len(outcomes))) < 0.08
        holes[holes.all(axis=1), 0] = False
        data[outcomes] = data[outcomes].mask(holes)
    return Case("\n".join(lines), data, options, features)


def _measurement(rng, features):
    """Two or three factors of four items. Returns syntax, true paths and true residual covariances."""
    lines, paths, covariances = [], {}, {}
    factors = [f"f{k + 1}" for k in range(rng.integers(2, 4))]
    for k, factor in enumerate(factors):
        items = [f"y{4 * k + j + 1}" for j in range(4)]
        loadings = rng.uniform(0.8, 1.3, 4) * [1, 1, 1, rng.choice([-1, 1])]
        loadings[2] = loadings[1]
        lines.append(f"{factor} =~ {' + '.join(items)}")
        paths |= {(item, factor): value for item, value in zip(items, loadings, strict=True)}
    if "structural" in features:
        lines.append("f2 ~ f1")
        paths["f2", "f1"] = 0.5
    elif "covariates" not in features:
        covariances["f1", "f2"] = 0.4
    if "pattern" in features:
        # A chain, or a ring, which no order of the variables factors without filling a zero.
        ring = [("y2", "y6"), ("y6", "y3"), ("y3", "y7"), ("y7", "y2")][: rng.integers(2, 5)]
        lines += [f"{a} ~~ {b}" for a, b in ring]
        covariances |= dict.fromkeys(ring, 0.2)
    return lines, paths, covariances


def _simulate(rng, paths, covariances, n):
    names = sorted({name for pair in paths for name in pair})
    slopes, residual = np.zeros((len(names), len(names))), np.eye(len(names))
    for (to, source), value in paths.items():
        slopes[names.index(to), names.index(source)] = value
    for (a, b), value in covariances.items():
        residual[names.index(a), names.index(b)] = residual[names.index(b), names.index(a)] = value
    errors = rng.standard_normal((n, len(names))) @ np.linalg.cholesky(residual).T
    values = np.linalg.solve(np.eye(len(names)) - slopes, errors.T).T
    frame = pd.DataFrame(values + rng.uniform(-3, 3, len(names)), columns=names)
    return frame.drop(columns=[name for name in names if name[0] == "f"])
