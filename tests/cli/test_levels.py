"""Which predictors of a file are categorical."""

import pandas as pd
import pyreadstat
import pytest
from click.testing import CliRunner

from lavbridge import DataError
from lavbridge.cli.fit import fit
from lavbridge.cli.reading import read_data
from lavbridge.cli.reading.request import Request
from tests.support.r import r

CODES = pd.DataFrame({"y": [1.5, 2, 0, 4], "x": [3.0, 1, 2, 1]})
REGIONS = {1: "west", 2: "north", 3: "east"}
RATINGS = {1: "Disagree", 2: "Neutral", 3: "Agree"}


def read(path, **settings):
    return read_data(path, Request(("y", "x"), covariates=("x",), **settings))["x"]


def levels(series):
    return series.cat.categories.tolist() if series.dtype == "category" else None


@pytest.mark.parametrize(
    ("labels", "measure", "expected"),
    [
        (REGIONS, "nominal", ["west", "north", "east"]),
        ({}, "nominal", ["1", "2", "3"]),
        (REGIONS, "ordinal", None),
        (REGIONS, "scale", None),
        (REGIONS, "unknown", ["west", "north", "east"]),
        (RATINGS, "unknown", None),
        ({1: "left", 3: "right"}, "unknown", None),
    ],
)
def test_spss_s_measure_decides_and_else_the_labels(tmp_path, labels, measure, expected):
    about = {"variable_value_labels": {"x": labels, "y": {}}}
    path = tmp_path / "data.sav"
    pyreadstat.write_sav(CODES, path, variable_measure={"x": measure}, **about)
    assert levels(read(path)) == expected
    assert read(path, numeric=("x",)).tolist() == [3, 1, 2, 1]
    assert len(levels(read(path, nominal=("x",), na=("3",)))) == 2
    if measure == "unknown":
        pyreadstat.write_dta(CODES, tmp_path / "data.dta", **about)
        assert levels(read(tmp_path / "data.dta")) == expected


@pytest.mark.parametrize(
    "column",
    [
        'factor(c("c", "a", "b", "a"), c("b", "c", "a"))',
        "haven::labelled(c(2, 3, 1, 3), c(b = 1, c = 2, a = 3))",
    ],
)
def test_r_s_factors_and_labels_keep_their_order(tmp_path, column):
    r(f"saveRDS(tibble::tibble(y = 1:4, x = {column}), path)", path=str(tmp_path / "data.rds"))
    found = read(tmp_path / "data.rds")
    assert (levels(found), found.tolist()) == (["b", "c", "a"], ["c", "a", "b", "a"])


def test_words_are_levels_and_words_among_numbers_are_not(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("y,x\n1, b \n2,NA\n3,None\n4,-99\n")
    assert read(path, na=("-99",)).fillna("?").tolist() == ["b", "?", "None", "?"]
    with pytest.raises(DataError, match=r"'b ?' is not a number.*--nominal"):
        read(path)
    assert levels(read(path, nominal=("x",))) == ["-99", "None", "b"]


def test_the_command_names_a_dummy_and_accepts_a_code(tmp_path):
    frame = pd.DataFrame({"y": [99, 99, *[1, 2, 3, 4, 5] * 8], "x": [1, 2, 3] * 14})
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    flags = "--nominal x --accept-codes 99 --chains 2 --cores 1 --seed 1".split()
    result = CliRunner().invoke(fit, ["y ~ x + b*x.2", str(path), *flags])
    assert "Reference level of x 1" in " ".join(result.output.split()), result.exception
    assert "x.3" in result.output
