"""Seeds, counts, progress and Ctrl-C, and that nothing is left behind."""

import os
import signal
import subprocess
import tempfile

import pytest

import lavbridge as lb
from lavbridge.backends import sampler
from lavbridge.backends.stan import chains
from lavbridge.backends.workers import Progress
from tests.support.agreement import assert_same_posterior
from tests.support.examples import holzinger

few_draws = pytest.mark.filterwarnings("ignore::lavbridge.ConvergenceWarning")


@pytest.fixture(scope="module")
def model():
    model = lb.Model("f =~ x4 + x5 + x6", holzinger())
    model.sample(backend="stan", seed=0)  # any compiling happens here, with its message
    return model


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The working and temporary folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def test_a_seed_fixes_the_draws_whatever_the_cores(model):
    one, three = (model.sample(backend="stan", seed=1, cores=n).draws() for n in (1, 3))
    assert one.equals(three)
    assert not one.equals(model.sample(backend="stan", seed=2).draws())
    assert one.loc[one.index.get_level_values("draw") == one.index[0][1]].nunique().min() == 4


@few_draws
@pytest.mark.parametrize(
    ("n_chains", "draws", "warmup"), [(1, 1, 0), (2, 7, 1), (2, 2, 8), (3, 30, 57)]
)
def test_numbers_are_honoured(model, n_chains, draws, warmup):
    fit = model.sample(backend="stan", chains=n_chains, draws=draws, warmup=warmup, seed=1)
    assert fit._posterior.sample.parameters.shape[:2] == (n_chains, draws)
    assert fit._posterior.sample.n_warmup == warmup


def test_chains_go_on_over_many_runs_until_they_have_converged(model, monkeypatch):
    native = model.sample(backend="nuts", seed=1)
    monkeypatch.setattr(sampler, "FIRST_DRAWS", 60)
    monkeypatch.setattr(chains, "_MOST_NUMBERS", 300)
    fit = model.sample(backend="stan", seed=1)
    assert fit.converged and len(fit.draws()) > 4 * 60
    assert_same_posterior(fit, native)


@pytest.mark.parametrize("distant_edge", ["", "a^2 + b^2 < 1e8"])
def test_divergences_are_reported_after_more_cautious_warm_ups(distant_edge, monkeypatch):
    model, tuned = (
        lb.Model(f"f =~ x4 + a*x5 + b*x6\n{distant_edge}", holzinger()),
        chains.step_size_for,
    )
    assert (model.spec.program.search is not model.spec.program.folded) == bool(distant_edge)
    # On a standard normal, the leapfrog is unstable beyond a step of 2.
    monkeypatch.setattr(
        chains, "step_size_for", lambda rate, *seen: 4.0 if rate == 0.1 else tuned(rate, *seen)
    )
    monkeypatch.setattr(chains, "ACCEPTANCE_RATES", (0.1,))
    with pytest.warns(lb.ConvergenceWarning, match="diverged"):
        model.sample(backend="stan", seed=1, draws=200)
    monkeypatch.setattr(chains, "ACCEPTANCE_RATES", (0.1, 0.9))
    assert model.sample(backend="stan", seed=1).converged


def test_a_fit_is_silent_and_leaves_no_file(model, scratch, capfd, caplog):
    caplog.set_level("DEBUG", "cmdstanpy")
    model.sample(backend="stan", seed=1)
    assert capfd.readouterr() == ("", "") and not caplog.records
    assert not list(scratch.iterdir())


def test_the_bar_counts_every_iteration(model, capfd):
    model.sample(backend="stan", seed=1, draws=900, warmup=100, progress=True)
    assert "4000/4000" in capfd.readouterr().err


def test_ctrl_c_ends_the_processes_and_removes_their_files(model, scratch, monkeypatch, caplog):
    started, popen = [], subprocess.Popen

    def watched(command, **keywords):
        process = popen(command, **keywords)
        if "method=sample" in command:
            started.append(process)
        return process

    def interrupt(self, iterations):
        if iterations:
            os.kill(os.getpid(), signal.SIGINT)

    with popen(["cat"], stdin=subprocess.PIPE) as bystander:
        monkeypatch.setattr(subprocess, "Popen", watched)
        monkeypatch.setattr(Progress, "advance", interrupt)
        with pytest.raises(KeyboardInterrupt):
            model.sample(backend="stan", seed=1, warmup=0, draws=200_000, cores=2)
        assert bystander.poll() is None
    assert {process.returncode for process in started} == {-signal.SIGKILL}
    assert not list(scratch.iterdir()) and not caplog.records


@pytest.mark.parametrize("rate", [0.8, 0.95])
def test_the_tuned_step_size_gives_the_acceptance_rate(model, monkeypatch, rate):
    monkeypatch.setattr(chains, "ACCEPTANCE_RATES", (rate,))
    statistics = model.sample(backend="stan", seed=1)._posterior.sample.statistics
    assert 1 - statistics["acceptance_rate"].mean() == pytest.approx(1 - rate, rel=0.5)
