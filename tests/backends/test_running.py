"""Seeds, lengths, warnings, progress and interruption."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.backends import nuts, sampler, workers
from tests.support.examples import HS, holzinger

BACKENDS = pytest.mark.parametrize("backend", ["gibbs", "nuts"])


@pytest.fixture(scope="module")
def model():
    return lb.Model(HS, holzinger(), "cfa")


@BACKENDS
def test_a_seed_fixes_the_draws_whatever_the_cores_and_chunks(model, backend, monkeypatch):
    first = model.sample(backend, seed=5, cores=1)
    monkeypatch.setattr(workers, "_CHUNK_SECONDS", 0.001)
    pd.testing.assert_frame_equal(
        first.draws(), model.sample(backend, seed=5, cores=3).draws(), check_exact=True
    )
    assert not first.draws().equals(model.sample(backend, seed=6).draws())
    assert first.backend == backend


def test_an_unseeded_fit_can_be_repeated_from_any_thread(model):
    fit = model.sample()
    with ThreadPoolExecutor(2) as pool:
        for again in pool.map(lambda seed: model.sample(seed=seed), [fit.seed] * 2):
            pd.testing.assert_frame_equal(fit.draws(), again.draws(), check_exact=True)


@BACKENDS
@pytest.mark.parametrize(("chains", "draws", "warmup"), [(1, 1, 0), (3, 37, 21)])
def test_numbers_are_honoured_and_too_few_draws_are_called_that(
    model, backend, chains, draws, warmup
):
    with pytest.warns(lb.ConvergenceWarning, match="effective sample size"):
        fit = model.sample(backend, chains=chains, draws=draws, warmup=warmup, seed=1)
    assert fit.draws().index.levshape == (chains, draws)
    assert not fit.converged
    assert fit._posterior.sample.n_warmup == warmup
    assert "NOT CONVERGED" in fit.summary().splitlines()[0]


@BACKENDS
def test_sampling_goes_on_until_it_has_converged(model, backend, monkeypatch):
    monkeypatch.setattr(sampler, "FIRST_DRAWS", 80)
    fit = model.sample(backend, seed=1)
    table = fit.parameters().query("free")
    assert len(fit.draws()) > 4 * 80
    assert table.rhat.max() < 1.01
    assert table[["ess_bulk", "ess_tail"]].min(axis=None) > 400


def test_sampling_stops_at_the_cap(model, monkeypatch):
    monkeypatch.setattr(sampler, "FIRST_DRAWS", 2)
    with pytest.warns(lb.ConvergenceWarning):
        assert len(model.sample(seed=1).draws()) == 4 * 2 * sampler.MAX_GROWTH


@pytest.fixture
def diverges_at_first(monkeypatch):
    """Draws with a large second loading count as divergent, under the first acceptance rate."""
    draw = nuts.NutsSampler.draw

    def flagged(self, n):
        batch = draw(self, n)
        batch.statistics["diverging"][batch.parameters[..., 1] > 0.65] = self._rates[0] == 0.8
        return batch

    monkeypatch.setattr(nuts.NutsSampler, "draw", flagged)


@pytest.mark.usefixtures("diverges_at_first")
def test_divergences_lead_to_retuning(model):
    statistics = model.sample("nuts", seed=1).to_arviz()["sample_stats"]
    assert not statistics["diverging"].any()
    assert statistics["acceptance_rate"].mean() > 0.9
    assert {"tree_depth", "energy"} <= set(statistics.data_vars)


@pytest.mark.usefixtures("diverges_at_first")
def test_divergences_that_remain_are_a_warning_with_names(model, monkeypatch):
    monkeypatch.setattr(nuts, "ACCEPTANCE_RATES", (0.8,))
    with pytest.warns(lb.ConvergenceWarning, match=r"diverged.*visual=~x2"):
        assert not model.sample("nuts", seed=1, draws=500).converged


def test_the_bar_shows_only_when_wanted(model, capsys):
    model.sample(seed=1)
    assert capsys.readouterr().out == ""
    model.sample(seed=1, progress=True)
    assert "100%" in capsys.readouterr().err


@BACKENDS
def test_ctrl_c_stops_the_chains_and_the_next_fit_works(model, backend, monkeypatch):
    threads, advanced = threading.active_count(), []

    def interrupt(self, iterations):
        advanced.append(iterations)
        if sum(advanced) > 5000:
            os.kill(os.getpid(), signal.SIGINT)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(workers.Progress, "advance", interrupt)
        model.sample(backend, draws=100_000, seed=1)
    assert sum(advanced) < 200_000
    assert threading.active_count() == threads
    assert model.sample(backend, seed=1).converged


def test_a_new_process_compiles_nothing_for_another_model(model):
    model.sample("nuts", seed=1).summary()
    script = """
import sys, lavbridge as lb
assert "rpy2.rinterface" not in sys.modules
data = lb.dataset("PoliticalDemocracy")
lb.sem("f =~ y1 + y2 + y3\\nf ~ x1", data, backend="nuts", seed=1).summary()
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "compiling" not in done.stderr


@BACKENDS
def test_nearly_error_free_items_do_not_stall(backend):
    rng = np.random.default_rng(1)
    names = [f"y{j}" for j in range(1, 7)]
    q = pd.DataFrame(np.kron(np.eye(2), np.ones((3, 1))), names, ["f1", "f2"])
    scores = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], 1000)
    data = pd.DataFrame(
        scores @ q.to_numpy().T * ([0.7, 0.5, 0.3] * 2) + rng.normal(0, 0.1, (1000, 6)),
        columns=names,
    )
    fit = lb.cfa(
        lb.q_syntax(q),
        data,
        std_lv=True,
        priors={"theta": "exponential(.01)[sd]"},
        backend=backend,
        seed=1,
    )
    loadings = fit.compare_lavaan().query("op == '=~'")
    assert fit.converged
    assert (loadings["mean"] - loadings["lavaan_est"]).abs().max() < 0.005


@pytest.mark.parametrize(
    "keywords", [{"backend": "gibs"}, {"chains": 0}, {"draws": 2.5}, {"seed": -1}, {"cores": "2"}]
)
def test_bad_settings_are_named(model, keywords):
    with pytest.raises(lb.ModelError, match=next(iter(keywords))):
        model.sample(**keywords)
