test_that("fitMeasures agrees with lavaan's likelihood", {
  measures <- fitMeasures(two_factors)
  expect_named(measures, c(
    "npar", "logl", "ppp", "bic", "dic", "p_dic", "waic", "p_waic", "se_waic", "looic", "p_loo",
    "se_loo", "margloglik"
  ))
  expect_equal(measures[["logl"]], as.numeric(logLik(two_factors)))
  expect_lt(abs(measures[["logl"]] - lavaan::logLik(as_lavaan(two_factors))), 0.5)
  expect_equal(unclass(fitmeasures(two_factors, fit.measures = c("BIC", "npar"))), measures[c("bic", "npar")])
  expect_error(fitMeasures(two_factors, "rmsea"), "rmsea", class = "lavbridge_error")
  expect_error(fitMeasures(two_factors, baseline.model = one_factor), "baseline.model")
})

test_that("loo and waic give what the package loo computes from the log-likelihoods", {
  values <- ask(two_factors, "log_likelihood")
  ours <- loo::loo(two_factors)
  theirs <- loo::loo(two_factors, r_eff = 1)
  expect_identical(attributes(ours)[names(attributes(theirs))], attributes(theirs))
  expect_equal(ours$estimates, theirs$estimates, tolerance = 1e-5)
  expect_equal(ours$estimates[["looic", 1]], fitMeasures(two_factors, "looic")[[1]])
  expect_equal(ours$pointwise[, -c(2, 5)], theirs$pointwise[, -c(2, 5)], tolerance = 1e-4)
  expect_gt(cor(loo::pareto_k_values(ours), loo::pareto_k_values(theirs)), 0.8)
  expect_match(printed(ours), "4000 by 301.*All Pareto k estimates are good")
  expect_identical(dim(loo::loo(two_factors, draws = 500)), c(500L, 301L))
  expect_warning(waic <- loo::waic(two_factors), "p_waic", class = "lavbridge_warning")
  expect_equal(waic, suppressWarnings(loo::waic(values)))
})

delayedAssign("independence", quick(
  blavaan, paste0("x", 1:6, " ~~ x", 1:6), holzinger, int.ov.free = TRUE, sample = 500, n.chains = 4
))

test_that("blavCompare prefers the better model, and refuses other data", {
  # loo has doubts about WAIC for a few pupils.
  text <- printed(result <- suppressWarnings(blavCompare(independence, two_factors, bf = TRUE)))
  expect_match(text, "in favor of object2")
  expect_named(result, c("bf", "loo", "diff_loo", "waic", "diff_waic"))
  expect_named(result$bf, c("bf", "mll1", "mll2"))
  expect_lt(result$bf[["bf"]], -100)
  expect_identical(rownames(result$diff_loo), c("model2", "model1"))
  text <- printed(result <- suppressWarnings(blavCompare(independence, two_factors)))
  expect_match(text, "No Bayes factor")
  expect_true(all(is.na(result$bf)))
  expect_error(blavCompare(one_factor, two_factors), class = "lavbridge_error")
})

test_that("fit indices are near lavaan's, and are Python's", {
  expect_named(blavFitIndices(two_factors)@indices, c("BRMSEA", "BGammaHat", "adjBGammaHat", "BMc"))
  # p_dic is near the number of parameters, which lavaan uses. p_loo is larger under misfit.
  indices <- blavFitIndices(two_factors, pD = "dic", baseline.model = independence)
  table <- summary(indices)
  expect_named(table, c("EAP", "Median", "MAP", "SD", "lower", "upper"))
  ml <- lavaan::cfa("visual =~ x1 + x2 + x3 \n textual =~ x4 + x5 + x6", holzinger, meanstructure = TRUE)
  theirs <- c(fitMeasures(ml, c("rmsea", "mfi", "cfi", "tli", "nfi")), semTools::moreFitIndices(ml, "gammaHat"))
  ours <- table[c("BRMSEA", "BMc", "BCFI", "BTLI", "BNFI", "BGammaHat"), "EAP"]
  expect_lt(max(abs(ours - theirs)), 0.01)
  python_draws <- as.matrix(as_python(two_factors)$fit_indices(draws = TRUE))
  own_baseline <- blavFitIndices(two_factors, pD = "dic", fit.measures = c("BRMSEA", "BCFI", "BTLI"))
  expect_equal(do.call(cbind, own_baseline@indices), python_draws[, 1:3], ignore_attr = TRUE)
  by_loo <- blavFitIndices(two_factors, thin = 10)
  expect_length(by_loo@indices$BMc, 400)
  expect_equal(by_loo@details$pD, fitMeasures(two_factors, "p_loo")[[1]])
  expect_match(printed(indices), "BRMSEA")
  expect_error(blavFitIndices(two_factors, rescale = "mcmc"), "rescale")
})
