"""Mixtures, cognitive diagnosis, other links and tails, and imputations, from files."""

from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import lavbridge as lb
from lavbridge.cli import main
from lavbridge.cli.reading.qmatrix import read_q
from tests.support.fronts import CASES, FACTOR, SAMPLING, Q, imputed, in_python, write_files

pytestmark = pytest.mark.filterwarnings("ignore::lavbridge.ConvergenceWarning")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path)


def run(*arguments):
    sampling = [f"--{name}={value}" for name, value in SAMPLING.items()]
    return CliRunner().invoke(main, [*arguments, *sampling], catch_exceptions=False)


def fit(name, *more):
    command = ["cdm"] if name == "cdm" else ["fit", CASES[name].syntax]
    return run(*command, *CASES[name].flags.split(), *more)


@pytest.mark.parametrize("name", CASES)
def test_the_draws_and_the_people_are_pythons(name):
    flag, result = ("--memberships", "classes") if name == "classes" else ("--scores", "scores")
    done, expected = fit(name, "--out", "fit.nc", flag, "rows.csv"), in_python(name)
    assert done.stdout == expected.summary() + "\n", done.stderr
    pd.testing.assert_frame_equal(lb.load("fit.nc").draws(), expected.draws(), check_exact=True)
    rows, theirs = pd.read_csv("rows.csv", index_col="row"), getattr(expected, result)()
    assert list(rows.index) == list(theirs.index + 2) and list(rows) == list(map(str, theirs))
    assert rows.to_numpy() == pytest.approx(theirs.to_numpy())


def test_stacked_imputations_leave_out_the_original_data():
    frames = [pd.read_csv("people.csv"), *imputed()]
    pd.concat(frames, keys=[0, 1, 2], names=[".imp", ".id"]).to_csv("long.csv")
    done = run("fit", FACTOR, "long.csv", "--imputation", ".imp")
    assert done.stdout == in_python("imputed").summary() + "\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("people.csv --memberships m.csv", "--memberships needs --classes"),
        ("people.csv --group u2 --classes 2", "not supported with group"),
        ("people.csv --latent-dist student_t(4)", "FACTOR=DISTRIBUTION"),
        ("people.csv --classes 2 --class-covariates X", "Did you mean 'x'"),
        ("people.csv --imputation u2", "two or more imputations"),
        ("people.csv --imputation u1", "no imputation in row 5"),
        ("imputed1.csv imputed2.csv --imputation u2", "one file"),
        ("imputed1.csv imputed2.csv --csv imputed2.csv", "would overwrite"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    done = run("fit", FACTOR, *arguments.split())
    assert done.exit_code == 2 and message in done.stderr


def test_outputs_that_cannot_be_given_are_refused_before_sampling(monkeypatch):
    monkeypatch.delattr(lb.Model, "sample")
    done = run("fit", "y1 ~ y2", "people.csv", "--scores", "scores.csv")
    assert done.exit_code == 2 and "no latent variable" in done.stderr
    imputed()[0].drop(index=3).to_csv("imputed1.csv")
    imputed()[1].drop(index=3).to_csv("imputed2.csv")
    done = fit("imputed", "--no-include-data", "--out", "fit.nc")
    assert done.exit_code == 2 and "cannot hide" in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        Q.to_csv(),
        Q.rename_axis("item").reset_index().to_csv(sep=";"),
        "The Q-matrix of the first test\n\n" + Q.to_csv(sep="\t", index_label="item"),
        Q.astype(bool).assign(item=Q.index).to_csv(index=False),
    ],
)
def test_a_q_matrix_in_several_shapes(text):
    Path("q.txt").write_text(text, "utf-8-sig")
    pd.testing.assert_frame_equal(read_q(Path("q.txt"), None, None), Q, check_dtype=False)


def test_a_q_matrix_in_a_workbook_of_several_sheets():
    with pd.ExcelWriter("both.xlsx") as book:
        imputed()[0].to_excel(book, sheet_name="People")
        Q.to_excel(book, sheet_name="Q", startrow=2)
    pd.testing.assert_frame_equal(read_q(Path("both.xlsx"), None, "Q"), Q, check_dtype=False)
    with pytest.raises(lb.DataError, match="--q-sheet"):
        read_q(Path("both.xlsx"), None, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (Q.to_csv(header=False), "header row that names the attributes"),
        (Q.to_csv(index=False), "column that names each item"),
        (Q.reset_index(drop=True).to_csv(), "column that names each item"),
        (Q.set_axis(["add", "add"], axis=1).to_csv(), "repeats 'add'"),
        (Q.to_csv().replace("u2,1", "u2,yes"), "row 3: 'yes'"),
        (Q.to_csv().replace("u2,1", "u2,0"), "no 1 for u2"),
        (Q.to_csv().replace("u2", "U2"), "Did you mean 'u2'"),
    ],
)
def test_a_faulty_q_matrix_is_refused(text, message):
    Path("q.csv").write_text(text)
    done = run("cdm", "people.csv", "q.csv")
    assert done.exit_code == 2 and message in done.stderr
