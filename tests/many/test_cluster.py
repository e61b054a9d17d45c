"""A Dask cluster on loopback, whose two worker processes cannot reach R."""

import os
import signal
import sys

import numpy as np
import pytest
from distributed import Client, LocalCluster

import lavbridge as lb


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    empty = str(tmp_path_factory.mktemp("no_r"))
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            env={"PATH": empty, "R_HOME": empty},
            local_directory=empty,
        ) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


def test_draws_equal_the_local_ones_though_a_worker_is_killed(client, models, tmp_path):
    local = lb.sample_many(models, keep=lambda fit: (fit.seed, fit.draws()), seed=1, cores=1)
    fatal, killed = local[3][0], tmp_path / "killed"

    def keep(fit):
        if fit.seed == fatal and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return fit.draws(), os.getpid(), "rpy2" in sys.modules

    remote = lb.sample_many(iter(models), client, keep=keep, seed=1)
    assert killed.exists() and remote.converged.all()
    for (_, expected), (draws, process, has_r) in zip(local, remote, strict=True):
        assert np.array_equal(draws, expected) and process != os.getpid() and not has_r


def test_the_workers_really_have_no_r(client):
    with pytest.raises(lb.SetupError, match="R could not be started"):
        client.submit(lb.dataset, "HolzingerSwineford1939", "lavaan").result()
