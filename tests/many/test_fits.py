"""`sample_many` in this process and on local workers."""

import gc
import os
import signal
import threading
import time
import weakref

import numpy as np
import pandas as pd
import psutil
import pytest

import lavbridge as lb


def slope(fit):
    return fit.draws()["y~x"].to_numpy()


@pytest.fixture(scope="module")
def fits(models):
    return lb.sample_many(models, seed=1, cores=1)


def test_each_fit_is_the_models_own_with_a_seed_from_its_position(models, fits):
    assert fits.converged.all() and len({fit.seed for fit in fits}) == len(models)
    assert np.array_equal(slope(models[5].sample(chains=2, seed=fits[5].seed)), slope(fits[5]))
    others = lb.sample_many([models[7], models[1]], seed=1, cores=1)
    assert np.array_equal(slope(others[1]), slope(fits[1]))
    drawn = lb.sample_many(models[:1], keep=slope)
    assert np.array_equal(drawn, lb.sample_many(models[:1], keep=slope, seed=drawn.seed))


def test_workers_give_the_same_draws_and_each_failure_in_its_place(models, fits):
    raising, local, dying = (fits[k].seed for k in (1, 4, 11))

    def keep(fit):
        if fit.seed == dying:
            os._exit(1)
        return threading.Lock() if fit.seed == local else (fit, 1 / (fit.seed - raising))

    with pytest.warns(lb.LavbridgeWarning, match=r"3 of 12 fits \(at 1, 4, 11\) failed") as caught:
        found = lb.sample_many(iter(models), keep=keep, seed=1, cores=2)
    assert len(caught) == 1
    assert {k: f.stage for k, f in found.failures.items()} == {1: "keep", 4: "keep", 11: "worker"}
    assert isinstance(found[1], lb.FitFailure) and "ZeroDivisionError" in found[1].traceback
    for k in set(range(12)) - {1, 4, 11}:
        assert np.array_equal(slope(found[k][0]), slope(fits[k]))


def test_ctrl_c_ends_the_workers(models):
    def interrupted():
        yield models[0]
        workers.extend(p for p in psutil.Process().children() if "LokyProcess" in str(p.cmdline()))
        signal.raise_signal(signal.SIGINT)

    workers = []
    with pytest.raises(KeyboardInterrupt):
        lb.sample_many(interrupted(), keep=lambda fit: time.sleep(600), cores=2)
    assert len(workers) == 2 and not any(worker.is_running() for worker in workers)


def test_a_failure_in_sampling_does_not_stop_the_rest(models):
    items = pd.DataFrame(np.random.default_rng(1).integers(2, size=(40, 3)), columns=list("abc"))
    logistic = lb.Model("f =~ a + b + c", items, ordered=True, link="logit")
    with pytest.warns(lb.LavbridgeWarning, match="ModelError in sampling.*gibbs"):
        found = lb.sample_many([logistic, models[0]], backend="gibbs", cores=1, seed=1)
    assert found.converged.tolist() == [False, True] and isinstance(found[1], lb.Fit)


def test_doubts_about_convergence_outlive_keep_and_give_one_warning(models):
    with pytest.warns(lb.ConvergenceWarning, match="3 of 3 fits") as caught:
        found = lb.sample_many(models[:3], keep=lambda fit: 0, draws=20, cores=1, seed=1)
    assert len(caught) == 1 and found == [0, 0, 0] and not found.converged.any()
    assert "effective sample size" in str(found.warnings[2][0])


def test_a_generator_is_read_in_the_callers_thread_and_its_models_are_let_go(models, frames):
    made, lock = [], threading.Lock()

    def generated():
        for frame in frames:
            assert threading.current_thread() is threading.main_thread()
            model = models[0].with_data(frame)
            made.append(weakref.ref(model.spec))
            yield model

    def alive(fit):
        with lock:  # which cannot be pickled, as an R function cannot
            gc.collect(1)
            return sum(ref() is not None for ref in made)

    assert max(lb.sample_many(generated(), keep=alive, cores=1, seed=1)) <= 3


def test_the_bar_counts_fits(models, capsys):
    lb.sample_many(models[:2], cores=1, seed=1, progress=True)
    assert "2/2" in capsys.readouterr().err
    assert lb.sample_many([]) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"models": ["y ~ x"]}, "Item 0 of models is a str"),
        ({"models": {"a": 1}}, "values"),
        ({"keep": "mean"}, "keep must be a function"),
        ({"client": "local"}, "dask.distributed.Client"),
        ({"checkpoint": True}, "path of a folder"),
        ({"chians": 2}, "Did you mean 'chains'"),
        ({"cores": 0}, "cores must be"),
    ],
)
def test_wrong_arguments_are_refused_before_sampling(models, arguments, message):
    with pytest.raises(lb.ModelError, match=message):
        lb.sample_many(**{"models": models} | arguments)
