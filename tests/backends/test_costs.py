import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.backends.costs import dearest_grid, gibbs_completion
from lavbridge.density.likelihood import marginal_likelihood


def spec(items, factors=1, missing=0.0, cut=None, extra=""):
    rng = np.random.default_rng(1)
    values = rng.standard_normal((1000, items)) + rng.standard_normal((1000, 1))
    if cut is not None:
        values = np.digitize(values, cut).astype(float)
    values[rng.random(values.shape) < missing] = np.nan
    data = pd.DataFrame(values).add_prefix("y")
    lines = [f"f{k} =~ " + " + ".join(data.columns[k::factors]) for k in range(factors)]
    data["x"] = rng.standard_normal(1000)
    return lb.Model("\n".join([*lines, extra]), data, ordered=cut is not None).spec


@pytest.mark.parametrize(
    ("items", "missing", "gibbs"), [(9, 0, False), (30, 0, False), (30, 0.2, True), (120, 0, False)]
)
def test_gibbs_is_for_many_patterns(items, missing, gibbs):
    model = spec(items, missing=missing)
    assert (gibbs_completion(model, marginal_likelihood(model), "auto") is not None) == gibbs


def prefers_augmentation(model):
    likelihood = marginal_likelihood(model)
    return likelihood is None or likelihood.cost > dearest_grid(model)


def test_responses_are_drawn_where_a_grid_is_dear_or_impossible():
    assert not prefers_augmentation(spec(8, cut=[0]))
    assert prefers_augmentation(spec(8, 2, cut=[-1, 0, 1], extra="f0 + f1 ~ x"))
    assert prefers_augmentation(spec(9, 3, cut=[0]))
