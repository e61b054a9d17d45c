"""An export, run by CmdStan's own command line."""

import subprocess
from pathlib import Path

import cmdstanpy
import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.backends.stan.programs import executable, source
from tests.support.agreement import assert_same_posterior
from tests.support.examples import holzinger

SYNTAX = """
visual =~ x1 + x2 + x3
textual =~ x4 + a*x5 + x6
textual ~ b*visual
ab := a*b
root := sqrt(abs(ab)) + 1
"""


class Exported:
    """The draws of plain CmdStan on an export, under lavaan's names."""

    def __init__(self, folder, program):
        # The cache holds what `make model` would build, because the text is the same.
        assert (folder / "model.stan").read_text() == source(program)
        arguments = (
            "sample num_chains=4 num_warmup=200 data file=data.json init=init.json "
            "random seed=1 output file=out.csv"
        )
        subprocess.run([executable(program), *arguments.split()], cwd=folder, check=True)
        chains = [pd.read_csv(folder / f"out_{c}.csv", comment="#") for c in range(1, 5)]
        self.table = pd.concat(dict(enumerate(chains)), names=["chain", "draw"])
        self.names = pd.read_csv(folder / "names.csv")

    def draws(self):
        columns = self.names["stan"].str.replace("[", ".").str.rstrip("]")
        return self.table[columns].set_axis(self.names["name"], axis=1)


@pytest.fixture(scope="module")
def model():
    return lb.Model(SYNTAX, holzinger(), std_lv=True)


def test_plain_cmdstan_gives_the_same_posterior(model, tmp_path):
    folder = model.export_stan(tmp_path / "new" / "folder")
    stanc = Path(cmdstanpy.cmdstan_path()) / "bin" / "stanc"
    checked = subprocess.run([stanc, "model.stan"], cwd=folder, capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")
    assert_same_posterior(Exported(folder, "continuous"), model.sample(backend="nuts", seed=1))


def test_chains_in_a_mirror_image_are_reported_like_the_others(model, tmp_path, monkeypatch):
    from lavbridge.backends.stan.problem import Problem
    from lavbridge.density.values import constrain, unconstrain

    program = model.spec.program

    def mirrored(problem, chains, rng):
        parameters = constrain(program.prior, np.tile(problem.mode.u, (chains, 1)))[0]
        parameters[1:3] *= program.flips.signs[:, program.parameters]
        return unconstrain(program.prior, parameters), np.zeros((chains, 0))

    monkeypatch.setattr(Problem, "starts", mirrored)
    exported = Exported(model.export_stan(tmp_path), "continuous")
    assert exported.table.filter(like="white").groupby("chain").mean().abs().max().max() > 5
    assert_same_posterior(exported, model.sample(backend="nuts", seed=1))


def test_a_definition_that_the_program_cannot_evaluate_is_named(tmp_path):
    model = lb.Model("x1 ~ b*x2\np := pnorm(b)\nq := 1 - p\nr := 2*b", holzinger())
    with pytest.warns(lb.LavbridgeWarning, match="does not report p, q"):
        names = pd.read_csv(model.export_stan(tmp_path) / "names.csv")["name"]
    assert list(names[-1:]) == ["r"] and "p" not in set(names)


def test_a_file_in_the_way_is_an_error(model, tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(lb.LavbridgeError, match="Cannot write"):
        model.export_stan(tmp_path / "taken")
