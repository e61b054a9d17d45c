posterior_fit_measures <- function(object, wanted = "all", ..., fit.measures = wanted) {
  no_other_arguments("fitMeasures", ..., .fixed = list(baseline.model = NULL))
  if (!is.character(fit.measures)) fail("fit.measures must be names, or \"all\".")
  names <- if (!"all" %in% fit.measures) as.list(tolower(fit.measures))
  measure_vector(ask(object, "fit_measures", names = names))
}

measure_vector <- function(found) {
  for (note in found$notes) message(note)
  values <- unlist(found$values)
  lavaan_vector(replace(values, is.nan(values), NA))
}

blavCompare <- function(object1, object2, ..., bf = NULL) {
  needs_package("loo", "blavCompare()")
  found <- ask(object1, "compare", other = as_python(object2), bayes_factors = if (!is.null(bf)) flag(bf))
  marginal <- if (length(found$marginal)) vapply(found$marginal, measure_vector, 0) else rep(NA_real_, 2)
  order <- found$order + 1
  loos <- list(loo_of(object1, ...), loo_of(object2, ..., cases = order))
  waics <- list(waic_of(object1, list(...)$draws), waic_of(object2, list(...)$draws, order))
  result <- list(
    bf = c(bf = marginal[[1]] - marginal[[2]], mll1 = marginal[[1]], mll2 = marginal[[2]]),
    loo = loos, diff_loo = loo::loo_compare(loos[[1]], loos[[2]]),
    waic = waics, diff_waic = loo::loo_compare(waics[[1]], waics[[2]])
  )
  print_criterion("WAIC", "waic", waics, result$diff_waic)
  print_criterion("LOO", "looic", loos, result$diff_loo)
  if (length(found$marginal)) {
    cat(sprintf("Log Bayes factor (positive favors object1): %.3f\n", result$bf[["bf"]]))
  } else if (is.null(bf)) {
    cat("No Bayes factor, as it would rest on default priors. State the priors, or use bf = TRUE.\n")
  }
  invisible(result)
}

print_criterion <- function(title, name, results, difference) {
  estimates <- vapply(results, function(x) x$estimates[name, "Estimate"], 0)
  cat(sprintf(
    "%s: object1 %.3f, object2 %.3f\n  ELPD difference %.3f (SE %.3f), in favor of object%d\n",
    title, estimates[1], estimates[2], abs(difference[2, "elpd_diff"]), difference[2, "se_diff"],
    which.min(estimates)
  ))
}
