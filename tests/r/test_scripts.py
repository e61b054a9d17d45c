"""Whole R scripts, each in a process of its own."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from tests.support.examples import HS, holzinger

PAGE = Path(__file__).parents[2] / "docs" / "r-pisa.md"
RESULTS = """
saveRDS(fit, "fit.rds")
jsonlite::write_json(path = "results.json", digits = NA, list(
  coef = as.vector(coef(fit)), slopes = colMeans(draws)[c("f1~female", "f1~hisei", "f1~female:hisei")],
  looic = measures[["looic"]], ppp = check@PPP[[1]], prior = median(prior_correlations),
  shapes = c(dim(abilities), ncol(scores), nrow(scores) - nrow(draws)),
  replicate = sum(sampleData(fit, 1)[[1]][[1]] * 1:565)
))
"""
AFTER_RESTART = """
fit <- readRDS("fit.rds")
table <- capture.output(summary(fit))
jsonlite::write_json(path = "restarted.json", digits = NA, list(
  coef = as.vector(coef(fit)), loadings = lavaan::lavInspect(fit, "est")$lambda[, 1], table = table[1],
  replicate = sum(lavbridge::sampleData(fit, 1)[[1]][[1]] * 1:565)
))

library(lavbridge)
lb_save(bcfa(readLines("model.txt"), HolzingerSwineford1939, std.lv = TRUE, seed = 5), "from_r.nc")
write.csv(as.matrix(lb_load("from_python.nc")), "from_python.csv", row.names = FALSE)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("scripts")


@pytest.fixture(scope="module")
def page(rscript, folder):
    blocks = re.findall(r"^```r\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)
    rscript("\n".join(["options(warn = 2)", *blocks, RESULTS]), folder)
    return json.loads((folder / "results.json").read_text())


@pytest.fixture(scope="module")
def in_python():
    return lb.cfa(HS, holzinger(), std_lv=True, seed=5)


@pytest.fixture(scope="module")
def restarted(page, in_python, rscript, folder):
    (folder / "model.txt").write_text(HS + "\n")
    in_python.save(folder / "from_python.nc")
    rscript(AFTER_RESTART, folder)
    return json.loads((folder / "restarted.json").read_text())


def test_pisa_page_gives_merkles_published_estimates(page):
    loadings = [0.774, 0.812, 0.328, 0.660, 0.486, 0.718, 0.700]
    thresholds = [0.139, 0.189, -0.648, -0.157, -0.039, -0.137, -0.164]
    np.testing.assert_allclose(page["coef"], loadings + thresholds, atol=0.015)
    np.testing.assert_allclose(page["slopes"], [-0.203, 0.442, -0.202], atol=0.02)
    assert page["looic"] == [pytest.approx(5010.4, abs=1)]


def test_pisa_page_checks_and_scores(page):
    # Loadings of .4 give a correlation of .16 / 1.16.
    assert page["prior"] == [pytest.approx(0.13, abs=0.03)]
    assert len(page["ppp"]) == 7 and all(0.01 < ppp < 0.99 for ppp in page["ppp"])
    assert page["shapes"] == [565, 1, 565, 0]


def test_a_fit_survives_a_restart_without_library(page, restarted):
    assert (restarted["coef"], restarted["replicate"]) == (page["coef"], page["replicate"])
    np.testing.assert_allclose(restarted["loadings"], page["coef"][:7])
    assert restarted["table"] == ["lavbridge posterior: converged"]


def test_one_seed_gives_the_same_draws_everywhere(restarted, in_python, folder, run):
    holzinger().to_parquet(folder / "data.parquet")
    flags = ["--kind", "cfa", "--std-lv", "--seed", "5", "--out", "from_shell.nc"]
    run([sys.executable, "-m", "lavbridge", "fit", "model.txt", "data.parquet", *flags], folder)
    for name in ("from_r.nc", "from_shell.nc"):
        pd.testing.assert_frame_equal(
            lb.load(folder / name).draws(), in_python.draws(), check_exact=True
        )


def test_r_opens_a_python_colleagues_file(restarted, in_python, folder):
    expected = in_python.draws().reset_index(drop=True)
    pd.testing.assert_frame_equal(pd.read_csv(folder / "from_python.csv"), expected)
