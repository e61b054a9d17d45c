"""Cognitive diagnosis by its definition: every profile is listed, and parameters are read by name."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp, softmax

from lavbridge.density.values import constrain, row_values

Q = pd.DataFrame(
    [*np.eye(3, dtype=int), *np.eye(3, dtype=int), [1, 1, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]],
    index=[f"y{j}" for j in range(1, 11)],
    columns=[*"abc"],
)


def responses(q, n, missing=0.0, seed=0):
    """DINA data with correlated attributes, in which guesses and slips have a chance of 0.15."""
    rng = np.random.default_rng(seed)
    mastered = rng.standard_normal((n, 1)) + rng.standard_normal((n, q.shape[1])) > 0
    able = 1 * mastered @ q.to_numpy().T == q.to_numpy().sum(axis=1)
    data = pd.DataFrame(1.0 * (able ^ (rng.random(able.shape) < 0.15)), columns=q.index)
    return data.mask(rng.random(data.shape) < missing)


def random_values(spec, seed=0):
    """Valid values of all rows, by name."""
    u = np.random.default_rng(seed).standard_normal(len(spec.program.spread)) / spec.program.spread
    values = row_values(spec, constrain(spec.program.prior, 0.2 * u)[0])
    return pd.Series(values, [row.name for row in spec.rows])


def profiles_of(q, pairs=()):
    """The allowed profiles, with the first attribute changing fastest."""
    every = pd.DataFrame([p[::-1] for p in product([0, 1], repeat=q.shape[1])], columns=q.columns)
    for before, after in pairs:
        every = every[every[before] >= every[after]]
    return every.reset_index(drop=True)


def shares(values, profiles):
    """Each profile's share of the population."""
    total = np.zeros(len(profiles))
    for name, value in values.items():
        names = name.removesuffix("~1").replace("~~", ":").split(":")
        if names[0] in profiles:
            total += value * (profiles[names].to_numpy() - 0.5).prod(axis=1)
    return softmax(total)


def right_chances(values, profiles, q, rule):
    """An array (profile, item)."""
    columns = []
    for item, needs in q.iterrows():
        if rule == "lcdm":
            logit = np.full(len(profiles), values[f"{item}~1"])
            for name, value in values.filter(regex=f"^{item}~(?!1$)").items():
                logit += value * profiles[name.split("~")[1].split(":")].to_numpy().prod(axis=1)
            columns.append(expit(logit))
        else:
            own = profiles[q.columns[needs == 1]]
            able = own.all(axis=1) if rule == "dina" else own.any(axis=1)
            columns.append(np.where(able, 1 - values[f"{item}|slip"], values[f"{item}|guess"]))
    return np.column_stack(columns)


def classify(values, data, q, rule, pairs=()):
    """Each row's log-likelihood, and its chance of each profile."""
    profiles, y = profiles_of(q, pairs), data[q.index].to_numpy()
    right = right_chances(values, profiles, q, rule)
    joint = (y == 1) @ np.log(right).T + (y == 0) @ np.log1p(-right).T
    joint += np.log(shares(values, profiles))
    return logsumexp(joint, axis=1), softmax(joint, axis=1)
