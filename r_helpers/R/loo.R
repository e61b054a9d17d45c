# The package loo's results, from Python's values by case. loo itself would need every case's
# log-likelihood at every draw in memory, and would take imputations for more draws of one posterior.
loo.lavbridge <- function(x, ...) loo_of(x, ...)

waic.lavbridge <- function(x, ..., draws = NULL) {
  no_other_arguments("waic", ...)
  waic_of(x, draws)
}

# `cases` puts them in another order. Any of loo's arguments, but for cores, leaves the work to it.
loo_of <- function(object, ..., draws = NULL, cores = 1, cases = TRUE) {
  if (...length()) {
    if (!is.null(draws)) fail("draws cannot be combined with the arguments of loo::loo.")
    return(loo::loo(ask(object, "log_likelihood")[, cases, drop = FALSE], ..., cores = cores))
  }
  found <- ask(object, "pointwise_loo", draws = draws)
  pointwise <- cbind(
    elpd_loo = found$elpd, mcse_elpd_loo = NA, p_loo = found$lppd - found$elpd,
    looic = -2 * found$elpd, influence_pareto_k = found$pareto_k
  )
  loo_result(
    c("psis_loo", "importance_sampling_loo"), pointwise[cases, , drop = FALSE], found$n_draws,
    diagnostics = list(
      pareto_k = found$pareto_k[cases], n_eff = rep(NA_real_, nrow(pointwise)), r_eff = found$r_eff[cases]
    ),
    psis_object = NULL
  )
}

waic_of <- function(object, draws, cases = TRUE) {
  found <- ask(object, "pointwise_waic", draws = draws)
  if (n_high <- sum(found$variance > 0.4)) {
    warn("WAIC is unreliable for ", n_high, " case(s) with a p_waic above 0.4. Use loo().")
  }
  elpd <- found$lppd - found$variance
  pointwise <- cbind(elpd_waic = elpd, p_waic = found$variance, waic = -2 * elpd)
  loo_result("waic", pointwise[cases, , drop = FALSE], found$n_draws)
}

loo_result <- function(class, pointwise, n_draws, ...) {
  summed <- setdiff(colnames(pointwise), c("mcse_elpd_loo", "influence_pareto_k"))
  estimates <- t(apply(pointwise[, summed, drop = FALSE], 2, function(x) {
    c(Estimate = sum(x), SE = sqrt(length(x) * stats::var(x)))
  }))
  by_name <- stats::setNames(as.list(estimates), c(summed, paste0("se_", summed)))
  structure(
    c(list(estimates = estimates, pointwise = pointwise, ...), by_name),
    dims = c(n_draws, nrow(pointwise)), class = c(class, "loo")
  )
}
