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

# Over stacked imputations, a case's other values would pass for uncertainty about the parameters.
# As in Python, each imputation has its own result, and a case gets the mean and the worst diagnostic.
criterion_of <- function(object, values, criterion, ...) {
  m <- object$about$n_imputations %||% 1
  if (m == 1) return(criterion(values, ...))
  chains <- split(seq_len(ncol(values)), rep(seq_len(m), each = ncol(values) / m))
  each <- lapply(chains, function(own) criterion(values[, own, , drop = FALSE], ...))
  over <- function(join, path) Reduce(join, lapply(each, `[[`, path))
  result <- each[[1]]
  result$pointwise <- over(`+`, "pointwise") / m
  for (name in rownames(result$estimates)) {
    cases <- result$pointwise[, name]
    result$estimates[name, ] <- c(sum(cases), sqrt(length(cases) * stats::var(cases)))
    result[paste0(c("", "se_"), name)] <- as.list(result$estimates[name, ])
  }
  if (!is.null(result[["diagnostics"]])) {
    result$diagnostics$n_eff <- over(pmin, c("diagnostics", "n_eff"))
    result$diagnostics$pareto_k <- over(pmax, c("diagnostics", "pareto_k"))
    result$pointwise[, "influence_pareto_k"] <- result$diagnostics$pareto_k
    result["psis_object"] <- list(NULL)
  }
  result
}

loo.lavbridge <- function(x, ...) criterion_of(x, log_likelihood_array(x), loo_of, ...)

waic.lavbridge <- function(x, ...) criterion_of(x, log_likelihood_array(x), loo::waic, ...)

blavCompare <- function(object1, object2, ...) {
  found <- ask(object1, "compare", other = as_python(object2))
  objects <- list(object1, object2)
  marginal <- vapply(found$marginal, measure_vector, 0)
  values <- lapply(objects, log_likelihood_array)
  values[[2]] <- values[[2]][, , found$order + 1, drop = FALSE]
  loos <- Map(function(object, x) criterion_of(object, x, loo_of, ...), objects, values)
  waics <- Map(function(object, x) criterion_of(object, x, loo::waic), objects, values)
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
