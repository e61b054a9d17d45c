absolute_indices <- c("BRMSEA", "BGammaHat", "adjBGammaHat", "BMc")
incremental_indices <- c("BCFI", "BTLI", "BNFI")

blavFitIndices <- function(object, thin = 1L, pD = c("loo", "waic", "dic"), rescale = "devM",
                           fit.measures = "all", baseline.model = NULL) {
  rescale <- one_of(rescale, "devM")
  known <- c(absolute_indices, incremental_indices)
  wanted <- vapply(fit.measures, one_of, "", c("all", known), "fit.measures")
  if ("all" %in% wanted) wanted <- c(absolute_indices, if (!is.null(baseline.model)) known)
  found <- ask(
    object, "fit_indices",
    criterion = one_of(pD, c("loo", "waic", "dic")),
    thin = whole_count(thin, check_fit(object)$about$n_iterations),
    baseline = if (!is.null(baseline.model)) as_python(baseline.model)
  )
  new(
    "blavFitIndices",
    details = list(
      chisq = lavaan_vector(found$chisq), df = lavaan_vector(found$df), pD = found$pD, rescale = rescale
    ),
    indices = lapply(found$indices[intersect(known, wanted)], lavaan_vector)
  )
}

summary.blavFitIndices <- function(object, central.tendency = c("mean", "median", "mode"),
                                   hpd = TRUE, prob = 0.9, ...) {
  no_other_arguments("summary", ...)
  draws <- do.call(cbind, lapply(object@indices, unclass))
  lavaan_frame(
    summarize_draws_as_blavaan(draws, central.tendency, hpd, prob),
    paste0("Bayesian fit indices", if (hpd) sprintf(", with %g%% highest density intervals", 100 * prob), ":")
  )
}

show_fit_indices <- function(object) {
  means <- summary.blavFitIndices(object, "mean", hpd = FALSE)
  cat("Posterior means of Bayesian fit indices:\n\n")
  print(lavaan_vector(stats::setNames(means$EAP, rownames(means))))
}
