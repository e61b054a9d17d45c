"""The commands, their exit statuses, and the files that they leave."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import lavbridge as lb
from lavbridge.cli import main
from lavbridge.errors import DataError
from lavbridge.model.options import LAYOUT_KEYWORDS, Options
from tests.support.clusters import ONE_FACTOR, clustered
from tests.support.examples import holzinger

SYNTAX = "textual =~ x4 + x5 + x6"
QUICK = ["--seed", "3", "--cores", "1"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    holzinger().to_csv("data.csv", index=False)
    Path("model.lav").write_text(SYNTAX + "\r\n", "utf-8-sig")


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def fit(*flags):
    return run("fit", "model.lav", "data.csv", *QUICK, *flags)


def without_r(*arguments):
    absent = {"R_HOME": str(Path("no-r").absolute()), "PATH": "", "CMDSTAN": "none"}
    root = {"PYTHONPATH": str(Path(lb.__file__).parents[1])}
    command = [sys.executable, "-m", "lavbridge", *arguments]
    return subprocess.run(command, env=os.environ | absent | root, capture_output=True, text=True)


def test_the_same_seed_gives_the_same_draws_as_python():
    holzinger().to_csv("data.csv", sep=";", decimal=",", encoding="utf-8-sig")
    result = fit(
        *("--kind", "cfa", "--std-lv", "--group", "school", "--group-label", "Grant-White,Pasteur"),
        *("--group-equal", "loadings,intercepts", "--group-partial", "x5~1"),
        *("--dpriors", "--prior", "lambda=normal(1,.5)", "--out", "fit.nc", "--csv", "table.csv"),
    )
    ours = lb.cfa(
        SYNTAX,
        holzinger(),
        std_lv=True,
        group="school",
        group_label=["Grant-White", "Pasteur"],
        group_equal=["loadings", "intercepts"],
        group_partial=["x5~1"],
        priors=lb.dpriors() | {"lambda": "normal(1,.5)"},
        seed=3,
        cores=1,
    )
    assert result.exit_code == 0
    assert result.stdout == ours.summary() + "\n" == run("show", "fit.nc").stdout
    pd.testing.assert_frame_equal(lb.load("fit.nc").draws(), ours.draws(), check_exact=True)
    table, expected = pd.read_csv("table.csv"), ours.parameters()
    assert list(table) == list(expected)
    for name in ("lhs", "op", "group_label"):
        assert table[name].tolist() == expected[name].tolist()
    pd.testing.assert_frame_equal(table.loc[:, "mean":], expected.loc[:, "mean":], rtol=1e-12)


def test_every_keyword_has_a_flag():
    keywords = {*LAYOUT_KEYWORDS, *vars(Options()), *inspect.signature(lb.Model.sample).parameters}
    flags = {flag.name for flag in main.commands["fit"].params}
    assert keywords - flags == {"self", "layout"}


def test_a_covariance_matrix_and_inline_syntax():
    cov = holzinger()[["x6", "x1", "x5", "x4"]].cov()
    cov.to_csv("cov.csv")
    result = run("fit", SYNTAX, "cov.csv", "--sample-nobs", "301", *QUICK)
    assert result.stdout == lb.sem(SYNTAX, sample_cov=cov, sample_nobs=301, seed=3).summary() + "\n"


@pytest.mark.parametrize(
    ("syntax", "flags", "options"),
    [
        ("f =~ y1 + y2 + y3", "--ordered all", {"ordered": True}),
        ("y1 | t1; y2 | t1", "--classes 2", {"classes": 2}),
        ("f =~ y1 + y2 + x", "--ordered y1,y2", {"ordered": ["y1", "y2"]}),
        (ONE_FACTOR, "--cluster school", {"cluster": "school"}),
        (
            "y1 ~ a*x + b*w",
            "--no-fixed-x --constraints a==b",
            {"fixed_x": False, "constraints": "a==b"},
        ),
    ],
)
def test_flags_give_the_model_that_keywords_do(syntax, flags, options):
    data = clustered([4] * 20).round({"y1": 0, "y2": 0, "y3": 0})
    data.to_csv("data.csv")
    result = run("fit", syntax, "data.csv", *flags.split(), "--prior-only", "--draws", "10", *QUICK)
    expected = lb.Model(syntax, data, **options).sample_prior(draws=10, seed=3)
    assert result.stdout == expected.summary() + "\n"


def test_labels_do_not_become_formulas():
    data = holzinger()
    data["school"] = data["school"].map({"Pasteur": "=1+1", "Grant-White": "@home"})
    data.to_csv("data.csv")
    syntax = "textual =~ x4 + c(a, b)*x5 + x6\ngap := -a + b"
    run("fit", syntax, "data.csv", "--group", "school", "--csv", "table.csv", *QUICK)
    table = pd.read_csv("table.csv")
    assert set(table["group_label"].dropna()) == {"'=1+1", "'@home"}
    assert table["rhs"].iloc[-1] == "'-a+b" and table["op"].iloc[0] == "=~"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "f =~ x4 + x5 + X6", "data.csv"], "Did you mean 'x6'"),
        (["fit", "f =~ x4 + school", "data.csv"], "row 2: 'Pasteur' is not a number"),
        (["fit", "f =~ x4 + (", "data.csv"], "Error: "),
        (["fit", "absent.lav", "data.csv"], "no model file absent.lav"),
        (["fit", "model.lav", "absent.csv"], "does not exist"),
        (["fit", "model.lav", "data.csv", "--prior", "lamda=normal(0,1)"], "Did you mean 'lambda'"),
        (["fit", "model.lav", "data.csv", "--prior", "normal(0,1)"], "write it like"),
        (["fit", "model.lav", "data.csv", "--chains", "0"], "chains must be"),
        (["fit", "model.lav", "data.csv", "--csv", "data.csv"], "would overwrite data.csv"),
        (["fit", "model.lav", "data.csv", "--csv", "fit.nc"], "also given to --out"),
        (["fit", "model.lav", "data.csv", "--csv", "absent/table.csv"], "there is no folder"),
        (["show", "data.csv"], "not a netCDF file"),
    ],
)
def test_a_mistake_exits_with_2_and_changes_nothing(arguments, message):
    Path("fit.nc").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(*arguments, "--out", "fit.nc")
    assert (result.exit_code, result.stdout) == (2, "") and message in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(("error", "status"), [(DataError("No."), 2), (KeyboardInterrupt(), 130)])
def test_a_failure_in_a_later_output_keeps_the_earlier_files(monkeypatch, error, status):
    def fail(posterior):
        raise error

    monkeypatch.setattr("lavbridge.cli.outputs.rds_bytes", fail)
    Path("fit.nc").write_text("earlier")
    assert fit("--out", "fit.nc", "--rds", "fit.rds").exit_code == status
    assert Path("fit.nc").read_text() == "earlier"
    assert sorted(os.listdir()) == ["data.csv", "fit.nc", "model.lav"]


@pytest.mark.filterwarnings("default::lavbridge.ConvergenceWarning")
def test_a_fit_that_did_not_converge_exits_with_3_and_replaces_nothing():
    result = fit("--draws", "20", "--out", "fit.nc")
    assert result.exit_code == 3 and "NOT CONVERGED" in result.stdout
    assert "Warning: The fit did not converge" in result.stderr
    earlier = Path("fit.nc").read_bytes()
    assert "fit.unconverged.nc" in fit("--draws", "30", "--out", "fit.nc").stderr
    assert Path("fit.nc").read_bytes() == earlier
    assert run("show", "fit.unconverged.nc").exit_code == 3
    refused = run("show", "fit.unconverged.nc", "--no-include-data", "--out", "fit.nc")
    assert refused.exit_code == 2 and "which is an input" in refused.stderr


def test_without_r_show_works_and_doctor_says_what_to_install():
    summary = fit("--out", "fit.nc").stdout
    shown = without_r("show", "fit.nc", "--report", "fit.html")
    assert (shown.returncode, shown.stdout) == (0, summary)
    page = Path("fit.html").read_text("utf-8")
    assert "LOOIC" in page and "Install R" in page and "need Graphviz" in page
    doctor = without_r("doctor")
    assert doctor.returncode == 4 and "Traceback" not in doctor.stderr
    assert "Install R" in doctor.stdout and "CmdStan, which was not found" in doctor.stdout


def test_doctor_finds_the_programs():
    result = run("doctor")
    assert result.exit_code == 0
    assert [line.split()[0] for line in result.stdout.splitlines()[1:4]] == ["ok"] * 3


def test_the_demo_fits_both_examples():
    result = run("demo")
    assert result.exit_code == 0 and result.stdout.count("posterior: converged") == 2
    assert "lavaan_est" in result.stdout and "normal(0,0.28)" in result.stdout


def test_the_demo_says_what_its_second_example_needs(monkeypatch):
    demo = sys.modules["lavbridge.cli.demo"]
    monkeypatch.setattr(demo, "_abilities", lambda: None)
    monkeypatch.setattr(demo, "dataset", lambda name, package: lb.dataset(name, "base"))
    result = run("demo")
    assert result.exit_code == 0 and 'install.packages("sirt")' in result.stdout
