"""The families that lavaan cannot hold, from one R process."""

import json

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from tests.support.fronts import CASES, in_python, write_files

SCRIPT = """
suppressMessages(library(lavbridge))
people <- read.csv("people.csv")
imputed <- lapply(c("imputed1.csv", "imputed2.csv"), read.csv)
q <- as.matrix(read.csv("q.csv", row.names = 1))
quick <- function(fitting, ...) suppressWarnings(
  fitting(..., n.chains = 2, sample = 20, seed = 1, cores = 1), classes = "lavbridge_convergence_warning"
)
options(warn = 2)
fits <- list(%s)
refusal <- function(code) tryCatch({code; ""}, lavbridge_error = conditionMessage)
describe <- function(fit, name) {
  lb_save(fit, paste0(name, ".nc"))
  lb_to_rds(fit, "plain.rds")
  plain <- readRDS("plain.rds")
  fit <- unserialize(serialize(fit, NULL))
  means <- function(at) colMeans(at@Data@X[[1]], na.rm = TRUE)
  check <- ppmc(fit, thin = 10, discFUN = means)
  list(
    summary = paste(capture.output(summary(fit, standardized = name != "cdm")), collapse = "\\n"),
    estimates = parameterEstimates(fit)$est, plain = plain$parameters$mean, lavaan = is.null(plain$lavaan),
    people = blavPredict(fit, type = if (name == "classes") "classes" else "lvmeans"),
    scores = if (name != "classes") length(blavPredict(fit, people[1:2, ])) else 0,
    observed = do.call(rbind, check@obsDist[[1]]), n_sets = length(sampleData(fit, 2)),
    refusals = c(refusal(as_lavaan(fit)), refusal(ppmc(fit)), refusal(ppmc(fit, discFUN = function(x) x@Model)))
  )
}
found <- Map(describe, fits, names(fits))
found$imputed$parts <- vapply(lb_imputations(fits$imputed), function(fit) as_lavaan(fit)@Data@X[[1]][4, 1], 0)
found$criteria <- suppressWarnings(lapply(fits, function(fit) {
  c(loo::waic(fit)$estimates["waic", ], loo::loo(fit)$estimates["looic", ])
}))
found$pooled_weights <- refusal(loo::loo(fits$imputed, save_psis = TRUE))

interrupted <- function(code) tryCatch({code; FALSE}, interrupt = function(condition) TRUE)
found$ctrl_c <- interrupted({tools::pskill(Sys.getpid(), 2); for (i in 1:1e7) sum(i)})
reticulate::py_run_string("import os, threading; threading.Timer(0.5, os.kill, [os.getpid(), 2]).start()")
found$ctrl_c[2] <- interrupted(bsem("y1 ~ y2", people, sample = 5e5, cores = 1))
found$next_fit <- coef(quick(bsem, "f =~ y1 + y2 + y3", imputed))[[1]] == coef(fits$imputed)[[1]]
jsonlite::write_json(found, "found.json", digits = NA, auto_unbox = TRUE)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("families")


@pytest.fixture(scope="module")
def found(rscript, folder):
    write_files(folder)
    calls = [
        f"{name} = quick({f'bsem, {json.dumps(case.syntax)}' if case.syntax else 'bcdm'}, {case.in_r})"
        for name, case in CASES.items()
    ]
    rscript(SCRIPT % ",\n".join(calls), folder)
    return json.loads((folder / "found.json").read_text())


@pytest.mark.parametrize("name", CASES)
def test_the_draws_and_results_are_pythons(found, folder, name):
    fit, theirs = in_python(name), found[name]
    saved = lb.load(folder / f"{name}.nc")
    pd.testing.assert_frame_equal(saved.draws(), fit.draws(), check_exact=True)
    for table in ("estimates", "plain"):
        np.testing.assert_allclose(theirs[table], fit.parameters()["mean"])
    people = fit.classes() if name == "classes" else fit.scores().iloc[:, ::2]
    np.testing.assert_allclose(theirs["people"], people)
    assert theirs["scores"] in (0, len(fit.draws())) and theirs["n_sets"] == 2


@pytest.mark.parametrize("name", CASES)
def test_lavaan_never_gets_a_model_that_it_would_misread(found, name):
    assert found[name]["lavaan"]
    assert all("A lavaan object is not available" in text for text in found[name]["refusals"])


def test_summaries_have_each_familys_own_rows(found):
    assert "Class 2, " in found["classes"]["summary"] and "class~x" in found["classes"]["summary"]
    assert "slip" in found["cdm"]["summary"].lower() and "beta(2,8)" in found["cdm"]["summary"]
    assert "Thresholds" in found["logit"]["summary"] and "Std.all" in found["tails"]["summary"]


def test_each_imputations_draws_meet_its_own_data(found):
    means = np.array(found["imputed"]["observed"])[:, 0]
    np.testing.assert_allclose(means - means[0], np.repeat([0, 2 * 2.5 / 120], 4), atol=1e-12)
    assert found["imputed"]["parts"] == [0.5, 3]


@pytest.mark.filterwarnings("ignore::lavbridge.LavbridgeWarning")
@pytest.mark.parametrize("name", CASES)
def test_the_package_loo_gets_pythons_criteria(found, name):
    """Imputations count by their mean, not as more draws of one posterior."""
    expected = in_python(name).fit_measures(["waic", "se_waic", "looic", "se_loo"])
    np.testing.assert_allclose(found["criteria"][name], expected)
    assert "not available for imputed data" in found["pooled_weights"]


def test_ctrl_c_reaches_r_and_the_sampler_and_the_next_fit_works(found):
    assert found["ctrl_c"] == [True, True] and found["next_fit"]
