"""Items that nearly everyone answers alike, where their y* are drawn."""

import numpy as np
import pytest

import lavbridge as lb
from lavbridge.backends import choose
from lavbridge.density.completions import new_completion
from lavbridge.density.target import log_densities
from lavbridge.kernels.completion import complete_at
from lavbridge.kernels.sequential import Sequential
from tests.support.agreement import assert_same_posterior
from tests.support.items import responses

ITEMS = ["y1", "y2", "y3", "y4", "y5"]


@pytest.fixture(scope="module")
def model():
    """A 1% and a 99% item, one with a rare top and bottom, groups, a covariate and holes."""
    rng = np.random.default_rng(2)
    x, noise = rng.standard_normal((2, 300, 1))
    scores = 0.5 * x + 0.87 * noise
    cuts = [[-0.5, 0.5], [3.29], [-3.29], [-2.6, 2.6], [0.3]]
    frame = responses(rng, scores, np.ones((5, 1)), cuts)
    frame["w"] = 5 + scores[:, 0] + 0.5 * rng.standard_normal(300)
    frame = frame.mask(rng.random(frame.shape) < 0.1).assign(x=x, g=np.arange(300) % 2)
    ties = "".join(f"{y} ~~ c(1,1)*{y}\n" for y in ITEMS)
    return lb.Model(
        "f =~ w + y1 + y2 + y3 + y4 + y5\nf ~ x\nw ~~ c(.25,.25)*w\n" + ties,
        frame,
        ordered=ITEMS,
        group="g",
        group_equal=["loadings", "thresholds", "intercepts"],
    )


def test_the_gradient_given_the_quantiles_is_the_density_s_slope(model):
    completion, rng = new_completion(model.spec, reduce=False), np.random.default_rng(1)
    assert isinstance(completion.target.likelihood.work.rows, Sequential)
    u = rng.standard_normal(len(model.spec.program.parameters))
    complete_at(completion.unseen, completion.target, u, rng)
    steps = 1e-3 * np.eye(len(u))
    up, down = (log_densities(completion.target, u + sign * steps)[0] for sign in (1, -1))
    gradient = log_densities(completion.target, u)[1][0]
    np.testing.assert_allclose(gradient, (up - down) / 2e-3, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("backend", ["gibbs", "nuts"])
def test_they_converge_to_the_posterior_on_the_grid(model, backend, monkeypatch):
    monkeypatch.setattr(choose, "dearest_grid", lambda *_: np.inf)
    on_grid = model.sample("nuts", seed=1)
    monkeypatch.setattr(choose, "dearest_grid", lambda *_: 0.0)
    drawn = model.sample(backend, seed=2)
    assert drawn.converged
    assert_same_posterior(drawn, on_grid)
