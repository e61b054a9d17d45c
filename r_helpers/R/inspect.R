# For each of blavaan's values of `what`: a function of the fit and of that value's own arguments.
inspectors <- list(
  mcmc = function(object) {
    draws <- as.matrix(object)
    colnames(draws) <- rownames(reported_table(object))
    as_mcmc_list(draws, object$about$n_chains)
  },
  rhat = function(object) reported_table(object)[, "rhat"],
  neff = function(object) reported_table(object)[, "ess_bulk"],
  postmean = function(object) reported_table(object)[, "mean"],
  postmedian = function(object) reported_table(object)[, "median"],
  postmode = function(object) {
    stats::setNames(python("modes", draws = as.matrix(object)), rownames(reported_table(object)))
  },
  hpd = function(object, prob = level, level = 0.95) intervals(object, prob, "hdi"),
  ci = function(object, prob = level, level = 0.95) intervals(object, prob, "eti"),
  lvs = function(object, level = 1L) score_chains(object, level),
  lvmeans = function(object, level = 1L) score_means(object, NULL, level),
  n.chains = function(object) object$about$n_chains,
  converged = function(object) object$about$converged,
  dp = function(object) object$dp
)

inspect_aliases <- c(
  draws = "mcmc", samples = "mcmc", psrf = "rhat", n.eff = "neff", fs = "lvs", fsmeans = "lvmeans",
  nchains = "n.chains", nchain = "n.chains"
)

blavInspect <- function(blavobject, what, ...) inspect_with(lavaan::lavInspect, blavobject, what, ...)

blavTech <- function(blavobject, what, ...) inspect_with(lavaan::lavTech, blavobject, what, ...)

inspect_with <- function(.otherwise, .object, .what, ...) {
  check_fit(.object)
  if (!is.character(.what) || length(.what) != 1) fail("what must be one string.")
  what <- tolower(.what)
  if (what %in% c("mcobj", "start", "starting.values", "inits", "cp", "ac.10")) {
    fail('blavInspect(fit, "', what, '") is not supported. "mcmc" gives the draws.')
  }
  if (what %in% names(inspect_aliases)) what <- inspect_aliases[[what]]
  inspector <- inspectors[[what]]
  if (what %in% c("free", "est") && !suits_lavaan(.object)) {
    inspector <- function(object) model_matrices(object, what)
  }
  if (is.null(inspector)) return(.otherwise(as_lavaan(.object), what, ...))
  for (name in setdiff(...names(), c("", names(formals(inspector))))) {
    fail('blavInspect(fit, "', what, '") does not support the argument ', name, ".")
  }
  inspector(.object, ...)
}

# lavaan's matrices for a fit that no lavaan object stands for, such as a mixture.
model_matrices <- function(object, what) {
  blocks <- lapply(ask(object, "matrices", what = what), lapply, function(x) {
    labels <- lapply(x$labels, as.character)
    array(as.numeric(x$cells), lengths(labels), labels)
  })
  if (length(blocks) > 1) blocks else blocks[[1]]
}

# A matrix, as tied parameters share a name.
reported_table <- function(object, ...) {
  table <- posterior_table(object, ...)
  table <- table[reported_rows(table), ]
  columns <- c("mean", "median", "lower", "upper", "rhat", "ess_bulk")
  structure(as.matrix(table[columns]), dimnames = list(coefficient_names(table), columns))
}

intervals <- function(object, prob, interval) {
  table <- reported_table(object, prob = prob, interval = interval)
  structure(table[, c("lower", "upper"), drop = FALSE], Probability = prob)
}
