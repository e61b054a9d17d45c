"""Plain R reads what `to_rds` writes."""

import subprocess

import numpy as np
import pandas as pd

import lavbridge as lb
from tests.support.examples import HS, holzinger
from tests.support.r import r
from tests.support.saved import small_fit

KINDS = ("groups", "ordinal", "levels", "moments")
SCRIPT = """
for (path in commandArgs(TRUE)) {
  fit <- readRDS(path)
  stopifnot(identical(fit$converged, FALSE), fit$seed == "1", posterior::nchains(fit$draws) == 2)
  write.csv(posterior::as_draws_df(fit$draws), paste0(path, ".draws"), row.names = FALSE)
  theirs <- lavaan::parameterEstimates(fit$lavaan)
  keys <- intersect(c("lhs", "op", "rhs", "group", "level"), names(theirs))
  both <- merge(fit$parameters, theirs, by = keys)
  write.csv(both[both$free, c("mean", "est", "sd", "se")], paste0(path, ".table"))
}
stopifnot(!any(c("lavbridge", "reticulate") %in% loadedNamespaces()))
"""


def test_the_three_parts_agree_with_the_fit_in_a_fresh_r(tmp_path):
    for kind in KINDS:
        small_fit(kind).to_rds(tmp_path / f"{kind}.rds")
    (tmp_path / "read.R").write_text(SCRIPT)
    subprocess.run(["Rscript", "read.R", *(f"{k}.rds" for k in KINDS)], cwd=tmp_path, check=True)
    for kind in KINDS:
        ours, theirs = small_fit(kind).draws(), pd.read_csv(tmp_path / f"{kind}.rds.draws")
        np.testing.assert_allclose(theirs[ours.columns], ours, rtol=1e-12)
        assert (theirs[".chain"] - 1).tolist() == ours.index.get_level_values("chain").tolist()
        table = pd.read_csv(tmp_path / f"{kind}.rds.table")
        assert len(table) == small_fit(kind).parameters()["free"].sum()
        np.testing.assert_allclose(table[["est", "se"]], table[["mean", "sd"]], rtol=1e-8)


def test_data_that_lavaan_refuses_still_give_the_table_and_the_draws(tmp_path):
    fit = lb.Model(HS, holzinger().head(7)).sample_prior(draws=10, seed=1)
    fit.to_rds(tmp_path / "fit.rds")
    found = r("readRDS(path)[c('lavaan', 'not_lavaan', 'parameters')]", path=f"{tmp_path}/fit.rds")
    assert found["lavaan"] is None and "lavaan cannot build" in found["not_lavaan"]
    np.testing.assert_allclose(found["parameters"]["mean"], fit.parameters()["mean"])
