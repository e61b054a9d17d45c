"""Resuming, and what a checkpoint refuses."""

import hashlib
import os
import pickle
import runpy
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.many.digest import digest
from lavbridge.many.plain_data import load_data

# No `if __name__` guard, a lambda, and no seed.
DRIVER = """
import pickle, sys, time
import lavbridge as lb

def note(fit):
    with open("log", "a") as log:
        print(fit.seed, file=log)
    time.sleep(0.2)

with open("models", "rb") as file:
    models = pickle.load(file)
keep = lambda fit: note(fit) or fit.seed in {"a", "b", "c"} or fit.seed
print(*lb.sample_many(models, keep=keep, checkpoint="run", cores=int(sys.argv[1])))
"""


def mean(fit):
    return fit.draws().mean()


@pytest.fixture
def sampled(monkeypatch):
    """The seed of each fit that is run."""
    seeds, sample = [], lb.Model.sample
    monkeypatch.setattr(
        lb.Model, "sample", lambda m, **k: seeds.append(k["seed"]) or sample(m, **k)
    )
    return seeds


def test_a_killed_driver_leaves_no_worker_and_resumes(models, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").write_bytes(pickle.dumps(models))
    (tmp_path / "driver.py").write_text(DRIVER)
    driver = subprocess.Popen([sys.executable, "driver.py", "2"], stderr=subprocess.PIPE, text=True)
    while len(list(tmp_path.glob("run/*.fit"))) < 3:
        assert driver.poll() is None, driver.stderr.read()
        time.sleep(0.02)
    driver.kill()
    driver.communicate(timeout=60)  # the pipe closes when the workers, which share it, have ended
    finished = {int(path.stem) for path in tmp_path.glob("run/*.fit")}
    (tmp_path / "log").unlink()
    monkeypatch.setattr(sys, "argv", ["driver.py", "1"])
    runpy.run_path("driver.py", run_name="__main__")
    seeds = capsys.readouterr().out.split()
    assert len(set(seeds)) == len(models) > len(finished)
    rest = [seed for k, seed in enumerate(seeds) if k not in finished]
    assert (tmp_path / "log").read_text().split() == rest


def test_only_missing_and_damaged_fits_are_repeated(models, tmp_path, sampled):
    first = lb.sample_many(models[:4], checkpoint=tmp_path, cores=1)
    (tmp_path / "0000001.fit").unlink()
    (tmp_path / "0000002.fit").write_bytes((tmp_path / "0000002.fit").read_bytes()[:-9])
    again = lb.sample_many(iter(models[:5]), checkpoint=tmp_path, cores=1)
    assert sampled[4:] == [again[k].seed for k in (1, 2, 4)]
    for old, new in zip(first, again, strict=False):
        pd.testing.assert_frame_equal(old.parameters(), new.parameters())


@pytest.mark.parametrize(("error", "tries"), [(ValueError, 1), (OSError, 2)])
def test_a_failure_is_tried_again_if_the_machine_may_be_at_fault(
    models, tmp_path, sampled, error, tries
):
    def keep(fit):
        raise error("no")

    for _ in range(2):
        with pytest.warns(lb.LavbridgeWarning, match=f"{error.__name__} in keep: no"):
            lb.sample_many(models[:1], keep=keep, checkpoint=tmp_path)
    assert len(sampled) == tries


def test_a_folder_from_a_different_job_is_refused_and_left_alone(models, frames, tmp_path, sampled):
    job = {"models": models[:3], "keep": mean, "seed": 1, "cores": 1, "checkpoint": tmp_path}
    lb.sample_many(**job)
    (tmp_path / "0000000.fit").unlink()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    narrow = lb.Model("y ~ x", frames[2], priors={"beta": "normal(0,.1)"})
    changes = [
        *(
            {"models": [*models[:2], last]}
            for last in (models[3], narrow, lb.Model("x ~ y", frames[2]))
        ),
        {"models": models[:2]},
        {"keep": lambda fit: fit.draws().median()},
        {"keep": None},
        {"seed": 2},
        {"draws": 500},
        {"backend": "gibbs"},
    ]
    for change in changes:
        with pytest.raises(lb.LavbridgeError, match="different job"):
            lb.sample_many(**job | change)
    assert len(sampled) == 3 and before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_a_folder_that_holds_other_things_or_is_in_use_is_refused(models, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    for path, message in ((tmp_path, "holds thesis.tex"), (tmp_path / "thesis.tex", "Cannot use")):
        with pytest.raises(lb.LavbridgeError, match=message):
            lb.sample_many(models, checkpoint=path)
    assert os.listdir(tmp_path) == ["thesis.tex"]

    def second_run():
        yield from lb.sample_many(models, checkpoint=tmp_path / "run")

    with pytest.raises(lb.LavbridgeError, match="Another run"):
        lb.sample_many(second_run(), checkpoint=tmp_path / "run")


def test_a_checkpoint_runs_no_code_and_takes_nothing_that_it_could_not_load(models, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    lb.sample_many(models[:1], checkpoint=tmp_path / "run")
    rest = digest(models[0]).encode() + b"\n" + pickle.dumps(MakesAFolder())
    checksum = hashlib.sha256(rest).hexdigest().encode()
    (tmp_path / "run/0000000.fit").write_bytes(checksum + b"\n" + rest)
    with pytest.raises(lb.LavbridgeError, match=r"mkdir.*not loaded"):
        lb.sample_many(models[:1], checkpoint=tmp_path / "run")
    with pytest.raises(lb.LavbridgeError, match="cannot hold what keep returned"):
        lb.sample_many(models[:1], keep=lambda fit: print, checkpoint=tmp_path / "other")
    assert not (tmp_path / "made").exists()


def test_plain_data_of_all_usual_kinds_load(models):
    columns = {
        "text": ["a", None],
        "objects": pd.array([(1, 2), pd.NA], dtype=object),
        "category": pd.cut([1, 2], 2),
        "nullable": pd.array([1, None]),
        "time": pd.to_datetime(["2020-01-01", None], utc=True),
        "period": pd.period_range("2020", periods=2, freq="M"),
    }
    for index in (
        pd.date_range("2020", periods=2),
        pd.MultiIndex.from_arrays([["a", "b"], [1, 2]]),
    ):
        frame = pd.DataFrame(columns, index)
        pd.testing.assert_frame_equal(load_data(pickle.dumps(frame)), frame)
    summary = models[0].sample(seed=1).summary()
    plain = [{1}, np.float32(2), np.bool_(True), 1j, range(3), pd.Timestamp(0), summary]
    assert load_data(pickle.dumps(plain)) == plain


def test_a_function_is_known_by_what_it_does_and_not_by_where_it_stands():
    def defined(code, **names):
        exec(code, names := {"__name__": "__main__", "np": np, **names})
        return digest(names["keep"])

    code = "def inner(k): return np.mean(x) if k else inner(1)\nkeep = lambda fit: inner(0)"
    assert defined(code, x=[1]) == defined(f"\n\n{code}", x=[1], unused=2)
    variants = [
        defined(code, x=[1]),
        defined(code, x=[2]),
        defined(code.replace("mean", "std"), x=[1]),
    ]
    closures = [digest((lambda key: lambda fit: fit[key])(name)) for name in "ab"]
    assert len({*variants, *closures}) == 5
