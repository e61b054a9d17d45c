# Every row of the table, as (draw, row), one chain after another.
row_draws <- function(object, standardized = FALSE, cov.std = TRUE) {
  ask(object, "row_draws", standardized = standardized, cov_std = cov.std)
}

table_rows <- function(object) remembered(object, "rows", as_table(ask(object, "rows")))

# lavaan's order: the free parameters, then the defined ones.
reported_rows <- function(rows) c(which(rows$free), which(rows$op == ":="))

# lavaan's names: a label where there is one, so tied parameters share theirs.
coefficient_names <- function(rows) ifelse(nzchar(rows$label), rows$label, rows$name)

as_mcmc_list <- function(draws, n_chains) {
  chain <- rep(seq_len(n_chains), each = nrow(draws) / n_chains)
  coda::mcmc.list(lapply(seq_len(n_chains), function(i) {
    coda::mcmc(draws[chain == i, , drop = FALSE])
  }))
}

as.matrix.lavbridge <- function(x, standardized = FALSE, ...) {
  no_other_arguments("as.matrix", ...)
  rows <- table_rows(x)
  standardized <- standardization(standardized)
  drawn <- unlist(ask(x, "drawn_rows", standardized = standardized))
  kept <- drawn[order(rows$op[drawn] == ":=")]
  draws <- row_draws(x, standardized)[, kept, drop = FALSE]
  structure(draws, dimnames = list(NULL, rows$name[kept]))
}

as.array.lavbridge <- function(x, ...) {
  draws <- as.matrix(x, ...)
  array(
    draws, c(x$about$n_iterations, x$about$n_chains, ncol(draws)),
    list(iterations = NULL, chains = NULL, parameters = colnames(draws))
  )
}

as.data.frame.lavbridge <- function(x, row.names = NULL, optional = FALSE, ...) {
  as.data.frame(as.matrix(x), row.names, optional, ...)
}

as_draws.lavbridge <- function(x, ...) posterior::as_draws_array(as.array(x, ...))

reported_column <- function(object, column) {
  table <- posterior_table(object)[reported_rows(table_rows(object)), ]
  stats::setNames(table[[column]], table$name)
}

rhat.lavbridge <- function(object, ...) {
  no_other_arguments("rhat", ...)
  reported_column(object, "rhat")
}

neff_ratio.lavbridge <- function(object, ...) {
  no_other_arguments("neff_ratio", ...)
  reported_column(object, "ess_bulk") / n_draws(object)
}

plot.lavbridge <- function(x, pars = NULL, plot.type = "trace", showplot = TRUE, ...) {
  needs_package("bayesplot", "plot()")
  types <- sub("^mcmc_", "", grep("^mcmc_", getNamespaceExports("bayesplot"), value = TRUE))
  plot.type <- one_of(plot.type, sort(grep("^(nuts|recover)", types, value = TRUE, invert = TRUE)))
  pars <- parameter_numbers(x, pars)
  shown <- if (startsWith(plot.type, "rhat")) {
    rhat.lavbridge(x)[pars]
  } else if (startsWith(plot.type, "neff")) {
    neff_ratio.lavbridge(x)[pars]
  } else {
    as.array(x)[, , pars, drop = FALSE]
  }
  picture <- getExportedValue("bayesplot", paste0("mcmc_", plot.type))(shown, ...)
  if (flag(showplot)) print(picture)
  invisible(picture)
}

parameter_numbers <- function(object, pars) {
  rows <- table_rows(object)
  rows <- rows[reported_rows(rows), ]
  if (is.null(pars)) return(which(rows$free))
  found <- match(pars, if (is.numeric(pars)) seq_len(nrow(rows)) else rows$name)
  if (is.character(pars)) found[is.na(found)] <- match(pars[is.na(found)], rows$label)
  for (name in pars[is.na(found)]) fail("pars names ", name, ", which is not in coef() or a :=.")
  found
}
