standardizations <- c("std.all", "std.lv", "std.nox")

standardizedSolution <- function(object, ...) {
  if (!inherits(object, "lavbridge")) return(lavaan::standardizedSolution(object, ...))
  call_dotted(posterior_solution, object, ...)
}

standardizedsolution <- standardizedSolution

posterior_solution <- function(object, type = "std.all", se = TRUE, ..., ci = TRUE, level = 0.95,
                               cov.std = TRUE, remove.def = FALSE) {
  no_other_arguments("standardizedSolution", ..., .fixed = table_conventions)
  table <- posterior_table(object, one_of(type, standardizations), level, cov.std = flag(cov.std))
  rows <- table_rows(object)
  result <- cbind(identifying_columns(rows, block = FALSE), est.std = table$mean)
  lavaan_frame(with_spread(result, table, se, ci)[rows$op != ":=" | !flag(remove.def), ])
}

standardizedPosterior <- function(object, ...) call_dotted(named_standardized_draws, object, ...)

standardizedposterior <- standardizedPosterior

named_standardized_draws <- function(object, type = "std.all", ..., cov.std = TRUE,
                                     remove.def = FALSE) {
  no_other_arguments("standardizedPosterior", ..., .fixed = table_conventions)
  rows <- table_rows(object)
  draws <- row_draws(object, one_of(type, standardizations), flag(cov.std))
  colnames(draws) <- paste0(
    rows$lhs, rows$op, rows$rhs, if (max(rows$group) > 1) paste0(".g", rows$group),
    ifelse(rows$level > 1, ".l2", "")
  )
  draws[, rows$op != ":=" | !flag(remove.def), drop = FALSE]
}

# The argument `standardized`, where it asks for one solution.
standardization <- function(standardized) {
  if (is.character(standardized)) one_of(standardized, standardizations) else flag(standardized)
}
