standardizations <- c("std.all", "std.lv", "std.nox")

standardizedSolution <- function(object, ...) {
  if (!inherits(object, "lavbridge")) return(lavaan::standardizedSolution(object, ...))
  call_dotted(posterior_solution, object, ...)
}

standardizedsolution <- standardizedSolution

posterior_solution <- function(object, type = "std.all", se = TRUE, ..., ci = TRUE, level = 0.95,
                               cov.std = TRUE, remove.def = FALSE) {
  no_other_arguments("standardizedSolution", ..., .fixed = table_conventions)
  table <- if (python_standardizes(type, cov.std)) {
    posterior_table(object, TRUE, level)
  } else {
    as_table(python("summarize", draws = standardized_draws(object, type, cov.std), prob = level))
  }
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
  draws <- standardized_draws(object, type, cov.std)
  colnames(draws) <- paste0(
    rows$lhs, rows$op, rows$rhs, if (max(rows$group) > 1) paste0(".g", rows$group),
    ifelse(rows$level > 1, ".l2", "")
  )
  draws[, rows$op != ":=" | !flag(remove.def), drop = FALSE]
}

python_standardizes <- function(type, cov.std) {
  one_of(type, standardizations) == "std.all" && flag(cov.std)
}

standardized_draws <- function(object, type, cov.std) {
  if (python_standardizes(type, cov.std)) return(row_draws(object, TRUE))
  remembered(object, paste("draws", tolower(type), cov.std), {
    rows <- table_rows(object)
    move <- lavaan_mover(object)
    one <- function(values) standardized_by_lavaan(move(values), rows, type, cov.std)
    t(apply(row_draws(object), 1, one))
  })
}

standardized_by_lavaan <- function(fit, rows, type, cov.std = TRUE) {
  # lavaan's warnings here are about the model's labels, and would come once a draw.
  solution <- suppressWarnings(lavaan::standardizedSolution(
    fit, type = type, se = FALSE, cov.std = cov.std, remove.eq = FALSE, remove.ineq = FALSE
  ))
  solution$est.std[match(row_key(rows), row_key(fit@ParTable))]
}
