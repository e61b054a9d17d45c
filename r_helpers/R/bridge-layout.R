model_variables <- function(syntax) {
  register_prior_modifier()
  flat <- lavaan::lavParseModelString(syntax)
  list(
    observed = as.list(unique(lavaan::lavNames(flat, "ov"))),
    endogenous = as.list(unique(lavaan::lavNames(flat, "ov.nox"))),
    latent = as.list(unique(lavaan::lavNames(flat, "lv"))),
    operators = as.list(unique(flat$op)),
    columns = as.list(names(flat)),
    blocks = as.list(unique(flat$lhs[flat$op == ":"])),
    thresholded = as.list(unique(flat$lhs[flat$op == "|"])),
    within = as.list(names_at_level(flat, "1")),
    between = as.list(names_at_level(flat, "2"))
  )
}

names_at_level <- function(flat, level) {
  blocks <- flat$block[flat$op == ":" & flat$lhs == "level" & flat$rhs == level]
  rows <- flat$block %in% blocks & flat$op != ":"
  unique(c(flat$lhs[rows], flat$rhs[rows & flat$op != "|"]))
}

# A table depends on the data only through its names, groups and numbers of categories. Laying it
# out on a small made-up frame is quick, and avoids lavaan's refusal of data that we can fit.
stand_in_data <- function(names, n_categories, n_groups, per_cluster) {
  n <- 4 * max(5, length(names), unlist(n_categories))
  row <- seq_len(n * n_groups)
  cluster <- (row - 1) %/% 4 + 1
  columns <- lapply(seq_along(names), function(j) {
    unit <- if (names[j] %in% per_cluster) cluster else row
    if (names[j] %in% names(n_categories)) {
      ordered((unit + j) %% n_categories[[names[j]]])
    } else {
      sin(unit * j + j^2)
    }
  })
  names(columns) <- names
  list2DF(c(columns, list(.group = (row - 1) %/% n + 1, .cluster = cluster)))
}

model_layout <- function(syntax, kind, options, names, n_categories, n_groups) {
  register_prior_modifier()
  per_cluster <- if (!is.null(options$cluster)) {
    setdiff(names, names_at_level(lavaan::lavParseModelString(syntax), "1"))
  }
  options$data <- stand_in_data(names, n_categories, n_groups, per_cluster)
  nothing_fitted <- list(
    do.fit = FALSE, samplestats = FALSE, h1 = FALSE, implied = FALSE, loglik = FALSE,
    baseline = FALSE, se = "none", test = "none", check.start = FALSE
  )
  fit <- call_lavaan(kind, syntax, c(options, nothing_fitted))
  table <- lavaan::lavMatrixRepresentation(lavaan::parTable(fit))
  lapply(table, as.vector)
}
