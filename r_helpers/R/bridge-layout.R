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

# The rows with a modifier that has a value for each group, as in c(a, b)*x.
rows_by_group <- function(syntax) {
  register_prior_modifier()
  flat <- lavaan::lavParseModelString(syntax)
  longest <- vapply(attr(flat, "modifiers"), function(given) max(0, lengths(given)), numeric(1))
  rows <- flat$mod.idx %in% which(longest > 1)
  lapply(flat[c("lhs", "op", "rhs")], function(column) as.list(column[rows]))
}

names_at_level <- function(flat, level) {
  blocks <- flat$block[flat$op == ":" & flat$lhs == "level" & flat$rhs == level]
  rows <- flat$block %in% blocks & flat$op != ":"
  unique(c(flat$lhs[rows], flat$rhs[rows & flat$op != "|"]))
}

# The table of cfa(), sem(), growth() or lavaan() with do.fit = FALSE, from the function that they
# call for it. It needs no data, so it is quick, and it escapes their refusal of data that we can fit.
model_layout <- function(syntax, kind, options, n_categories, n_groups) {
  register_prior_modifier()
  arguments <- c(table_options(kind, options), model = syntax, ngroups = n_groups)
  if (length(n_categories)) arguments$nthresholds <- unlist(n_categories) - 1
  table <- do.call(lavaan::lavParTable, arguments)
  lapply(lavaan::lavMatrixRepresentation(table), as.vector)
}

# The defaults of each kind of model, and the options that others imply.
table_options <- function(kind, given) {
  automatic <- c(
    "auto_fix_first", "auto_fix_single", "auto_var", "auto_cov_lv_x", "auto_cov_y", "auto_th",
    "auto_delta"
  )
  defaults <- c(
    sapply(automatic, function(name) kind != "lavaan", simplify = FALSE),
    int_ov_free = kind %in% c("cfa", "sem"), int_lv_free = kind == "growth", fixed_x = TRUE
  )
  options <- utils::modifyList(defaults, given)
  if (is.logical(options$effect_coding)) {
    options$effect_coding <- if (options$effect_coding) c("loadings", "intercepts") else ""
  }
  if (isTRUE(options$std_lv) || "loadings" %in% options$effect_coding) options$auto_fix_first <- FALSE
  if (isTRUE(options$marker_int_zero)) options$int_ov_free <- TRUE
  options
}
