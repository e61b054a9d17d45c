ppmc <- function(object, thin = NULL, fit.measures = c("srmr", "chisq"), discFUN = NULL,
                 conditional = FALSE) {
  no_other_arguments("ppmc", conditional = conditional, .fixed = list(conditional = FALSE))
  about <- check_fit(object)$about
  if (is.null(discFUN) && !suits_lavaan(object)) {
    fail("ppmc() needs a discFUN of the data here, as lavaan's fit measures do not apply. ", why_not_lavaan(object))
  }
  functions <- discrepancy_functions(discFUN, fit.measures)
  # lavaan's measures take two calls to it a draw, and 1,000 draws give a p-value to within 0.03.
  thin <- thin %||% if (is.null(discFUN)) max(1, about$n_iterations %/% ceiling(1000 / about$n_chains)) else 1
  kept <- seq(1L, about$n_iterations, by = whole_count(thin, about$n_iterations))
  draws <- as.vector(outer(kept, (seq_len(about$n_chains) - 1L) * about$n_iterations, "+"))
  values <- discrepancies(object, functions, draws)
  each <- function(side) {
    sapply(names(functions), function(name) lapply(values, function(x) x[[side]][[name]]), simplify = FALSE)
  }
  observed <- each("observed")
  replicated <- each("replicated")
  new(
    "blavPPMC",
    discFUN = functions, dims = lapply(observed, function(x) dim(x[[1]]) %||% length(x[[1]])),
    PPP = Map(predictive_p_values, observed, replicated), obsDist = observed, simDist = replicated
  )
}

discrepancy_functions <- function(functions, fit.measures) {
  if (is.null(functions)) return(list(fit.indices = lavaan_measures(fit.measures)))
  if (is.function(functions)) functions <- list(functions)
  if (!is.list(functions) || !length(functions) || !all(vapply(functions, is.function, NA))) {
    fail("discFUN must be a function or a list of functions.")
  }
  given <- argument_names(functions)
  stats::setNames(functions, make.unique(ifelse(nzchar(given), given, paste0("discFUN", seq_along(given)))))
}

lavaan_measures <- function(names) {
  force(names)
  function(fit) {
    found <- lavaan::fitMeasures(as_lavaan(fit), names)
    for (name in setdiff(tolower(names), names(found))) fail("lavaan has no fit measure ", name, ".")
    found
  }
}

# For each draw, the functions' values on the data, with any holes filled, and on one replicate.
discrepancies <- function(object, functions, draws) {
  pair_at <- if (suits_lavaan(object)) lavaan_pairs(object) else data_pairs(object)
  apply_all <- function(at) lapply(functions, function(fun) numeric_result(fun(at)))
  replicates <- ask(object, "start_replicates", draws = as.list(draws - 1L))
  lapply(draws, function(draw) {
    sets <- lapply(reticulate::iter_next(replicates), `colnames<-`, object$about$variables)
    lapply(pair_at(draw, sets$completed, sets$replicated), apply_all)
  })
}

numeric_result <- function(value) {
  if (is.data.frame(value)) value <- as.matrix(value)
  if (!is.numeric(value) || !length(value)) fail("discFUN must return a numeric vector or array.")
  value
}

# A list with an array for each draw, as (draw, element).
stacked <- function(values) {
  if (length(unique(lengths(values))) > 1) fail("discFUN must always return as many numbers.")
  matrix(
    as.double(unlist(values, use.names = FALSE)), length(values),
    byrow = TRUE, dimnames = list(NULL, names(values[[1]]))
  )
}

shaped_like <- function(values, example) `attributes<-`(values, attributes(example))

predictive_p_values <- function(observed, replicated) {
  both <- stacked(c(observed, replicated))
  first <- seq_along(observed)
  shares <- python(
    "shares_above", observed = both[first, , drop = FALSE], replicated = both[-first, , drop = FALSE]
  )
  shaped_like(shares, observed[[1]])
}
