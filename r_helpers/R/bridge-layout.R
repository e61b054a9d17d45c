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

# The table of cfa(), sem(), growth() or lavaan() with do.fit = FALSE, and each row's matrix and cell.
model_layout <- function(syntax, kind, options, n_categories, n_groups, n_rows) {
  register_prior_modifier()
  flat <- lavaan::lavParseModelString(syntax)
  names(options) <- chartr("_", ".", names(options))
  # The default, except that for ordinal items it goes off with conditional.x.
  options$fixed.x <- options$fixed.x %||% TRUE
  # In lavaan() this would turn on the means of data that have none.
  if (!options$meanstructure) options$int.ov.free <- NULL
  n_categories <- unlist(n_categories)
  table <- if (n_rows <= most_rows(options)) {
    tryCatch(unfitted_table(flat, kind, options, n_categories, n_groups), error = function(e) NULL)
  }
  table <- table %||% refused_table(flat, kind, options, n_categories, n_groups)
  lapply(lavaan::lavMatrixRepresentation(table), as.vector)
}

# ceq.simple spares lavaan a Jacobian for each tie. But effect coding then takes a tied loading for a
# fixed one and drops its constraint, and marker.int.zero passes a zero on to the rows tied to it.
has_simple_ties <- function(options) {
  !isTRUE(options$marker.int.zero) && isFALSE(options$effect.coding %||% FALSE)
}

# Beyond this, the dense matrices that cfa() makes of the ties take seconds, and then gigabytes.
most_rows <- function(options) if (has_simple_ties(options)) 2500 else 500

# Without sample statistics lavaan refuses no data, and takes no longer for more rows.
unfitted <- function(kind, model, arguments) {
  idle <- list(
    do.fit = FALSE, samplestats = FALSE, h1 = FALSE, implied = FALSE, loglik = FALSE,
    baseline = FALSE, check.start = FALSE, bad.marker.crit = 0, conditional.x = FALSE
  )
  # These concern the stand-in data, or Python gives them in its own words.
  idle_warnings <- paste(
    "small number of observations", "perfectly correlated", "more than 12 levels",
    "intercepts are set to zero",
    sep = "|"
  )
  withCallingHandlers(
    call_lavaan(kind, model, c(arguments, idle)),
    warning = function(condition) {
      text <- gsub("\\s+", " ", conditionMessage(condition))
      if (grepl(idle_warnings, text)) invokeRestart("muffleWarning")
    }
  )
}

unfitted_table <- function(flat, kind, options, n_categories, n_groups) {
  formulas <- structure(flat, constraints = NULL)
  data <- stand_in_data(flat, n_categories, n_groups)
  fit <- unfitted(kind, formulas, c(options, data, ceq.simple = has_simple_ties(options)))
  table <- as.list(lavaan::parTable(fit))
  with_statements(table[setdiff(names(table), c("start", "est", "se"))], attr(flat, "constraints"))
}

# All that the table takes from data is the number of groups and of each item's categories.
stand_in_data <- function(flat, n_categories, n_groups) {
  if (!length(n_categories)) return(list(sample.nobs = rep(0L, n_groups)))
  n <- max(n_categories)
  names <- unique(lavaan::lavNames(flat, "ov"))
  frame <- list2DF(sapply(names, function(name) rep(seq_len(n), n_groups), simplify = FALSE))
  frame[names(n_categories)] <- lapply(n_categories, function(k) ordered(pmin(seq_len(n), k)))
  frame[["the group"]] <- rep(seq_len(n_groups), each = n)
  c(list(data = frame), if (n_groups > 1) list(group = "the group"))
}

# The table as it is without ceq.simple: the user's constraints and definitions, then an == row for
# each tie, then the constraints that lavaan added. Each free row has a number of its own.
with_statements <- function(table, statements) {
  free <- table$free
  tied <- which(free > 0 & duplicated(free))
  tied <- tied[order(match(free[tied], free[tied]))]
  part <- function(name) vapply(statements, `[[`, "", name)
  added <- list(
    lhs = c(part("lhs"), table$plabel[match(free[tied], free)]),
    op = c(part("op"), rep("==", length(tied))),
    rhs = c(part("rhs"), table$plabel[tied]),
    user = rep(1:2, c(length(statements), length(tied)))
  )
  added$label <- ifelse(added$op == ":=", added$lhs, "")
  table$free[free > 0] <- seq_len(sum(free > 0))
  table <- Map(names(table), table, f = function(name, column) {
    blank <- if (is.character(column)) "" else if (is.double(column)) NA else 0L
    append(column, added[[name]] %||% rep(blank, length(added$op)), sum(table$block > 0))
  })
  table$id <- seq_along(table$id)
  table
}

# For a model that cfa() and its kin do not take, such as ordinal items at two levels: the function
# that they call for the table, with the options that they settle on for a small model.
refused_table <- function(flat, kind, options, n_categories, n_groups) {
  small <- suppressWarnings(unfitted(kind, "y ~ x", options))
  arguments <- lavaan::lavInspect(small, "options")
  names(arguments) <- chartr(".", "_", names(arguments))
  arguments <- arguments[names(arguments) %in% names(formals(lavaan::lavParTable))]
  if (length(n_categories)) arguments$nthresholds <- n_categories - 1
  do.call(lavaan::lavParTable, c(list(flat, ngroups = n_groups), arguments))
}

# The table with starting values, which do need the sample statistics.
lavaan_starts <- function(kind, table, options, data) {
  arguments <- c(lavaan_arguments(options, data), do.fit = FALSE, loglik = FALSE, model.type = kind)
  lapply(lavaan::parTable(call_lavaan("lavaan", lavaan_table(table), arguments)), as.vector)
}
