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

needs_loo <- function() {
  if (!requireNamespace("loo", quietly = TRUE)) {
    fail('This needs the package loo: install.packages("loo").', kind = "setup")
  }
}

# (iteration, chain, case), as loo takes it.
log_likelihood_array <- function(object) {
  needs_loo()
  values <- ask(object, "log_likelihood")
  dim(values) <- c(nrow(values) / object$about$n_chains, object$about$n_chains, ncol(values))
  values
}

loo_of <- function(values, ..., r_eff = NULL) {
  r_eff <- r_eff %||% python("relative_efficiency", log_likelihood = values)
  loo::loo(values, ..., r_eff = r_eff)
}

loo.lavbridge <- function(x, ...) loo_of(log_likelihood_array(x), ...)

waic.lavbridge <- function(x, ...) loo::waic(log_likelihood_array(x), ...)

blavCompare <- function(object1, object2, ...) {
  found <- ask(object1, "compare", other = as_python(object2))
  marginal <- vapply(found$marginal, measure_vector, 0)
  values <- lapply(list(object1, object2), log_likelihood_array)
  values[[2]] <- values[[2]][, , found$order + 1, drop = FALSE]
  loos <- lapply(values, loo_of, ...)
  waics <- lapply(values, loo::waic)
  result <- list(
    bf = c(bf = marginal[[1]] - marginal[[2]], mll1 = marginal[[1]], mll2 = marginal[[2]]),
    loo = loos, diff_loo = loo::loo_compare(loos[[1]], loos[[2]]),
    waic = waics, diff_waic = loo::loo_compare(waics[[1]], waics[[2]])
  )
  print_criterion("WAIC", "waic", waics, result$diff_waic)
  print_criterion("LOO", "looic", loos, result$diff_loo)
  cat(sprintf("Log Bayes factor (positive favors object1): %.3f\n", result$bf[["bf"]]))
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
