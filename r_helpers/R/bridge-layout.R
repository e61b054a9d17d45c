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
  table <- if (!is.null(options$cluster) && length(n_categories)) {
    ordinal_two_level_table(syntax, kind, options, n_categories, n_groups)
  } else {
    unfitted_table(syntax, kind, options, names, n_categories, n_groups)
  }
  lapply(lavaan::lavMatrixRepresentation(table), as.vector)
}

unfitted_table <- function(syntax, kind, options, names, n_categories, n_groups) {
  per_cluster <- if (!is.null(options$cluster)) {
    setdiff(names, names_at_level(lavaan::lavParseModelString(syntax), "1"))
  }
  options$data <- stand_in_data(names, n_categories, n_groups, per_cluster)
  # Under "em", lavaan would move each variance that is fixed at zero to a small number.
  nothing_fitted <- list(
    do.fit = FALSE, samplestats = FALSE, h1 = FALSE, implied = FALSE, loglik = FALSE,
    baseline = FALSE, se = "none", test = "none", check.start = FALSE, optim.method = "nlminb"
  )
  lavaan::parTable(call_lavaan(kind, syntax, c(options, nothing_fitted)))
}

# Here sem() computes polychoric correlations even with do.fit = FALSE, and refuses models that its
# estimator cannot fit. So we go straight to the function that it calls, with its defaults.
ordinal_two_level_table <- function(syntax, kind, options, n_categories, n_groups) {
  automatic <- kind != "lavaan"
  switches <- c(
    "auto.fix.single", "auto.var", "auto.cov.lv.x", "auto.cov.y", "auto.th", "auto.delta"
  )
  arguments <- c(
    sapply(switches, function(name) automatic, simplify = FALSE),
    auto.fix.first = automatic && !isTRUE(options$std.lv),
    int.ov.free = kind %in% c("cfa", "sem"), int.lv.free = kind == "growth", fixed.x = TRUE
  )
  about_data <- c("group", "cluster", "estimator", "bad.marker.crit")
  arguments <- utils::modifyList(arguments, options[!names(options) %in% about_data])
  names(arguments) <- gsub(".", "_", names(arguments), fixed = TRUE)
  thresholds <- unlist(n_categories) - 1
  do.call(lavaan::lavParTable, c(syntax, arguments, ngroups = n_groups, list(nthresholds = thresholds)))
}
