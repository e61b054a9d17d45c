# Python's parameters(), with each row's name and block.
posterior_table <- function(object, standardized = FALSE, prob = 0.95, interval = "eti",
                            cov.std = TRUE) {
  key <- paste("table", standardized, deparse1(prob), interval, cov.std)
  remembered(object, key, as_table(ask(
    object, "parameters", standardized = standardized, prob = prob, interval = interval,
    cov_std = cov.std
  )))
}

lavaan_vector <- function(x) structure(x, class = c("lavaan.vector", "numeric"))

lavaan_frame <- function(x, header = NULL) {
  rownames(x) <- if (!is.null(header)) rownames(x)
  structure(x, class = c("lavaan.data.frame", "data.frame"), header = header)
}

coef.lavbridge <- function(object, type = "free", labels = TRUE, ...) {
  no_other_arguments("coef", ...)
  table <- posterior_table(object)
  if (one_of(type, c("free", "user", "all")) == "free") table <- table[table$free, ]
  lavaan_vector(stats::setNames(table$mean, if (flag(labels)) coefficient_names(table)))
}

vcov.lavbridge <- function(object, labels = TRUE, ...) {
  no_other_arguments("vcov", ..., .fixed = list(type = "free", remove.duplicated = FALSE))
  rows <- table_rows(object)
  names <- if (flag(labels)) coefficient_names(rows)[rows$free]
  structure(
    ask(object, "covariance"),
    dimnames = list(names, names), class = c("lavaan.matrix.symmetric", "matrix")
  )
}

# The columns that say which parameter a row is, where lavaan would show them.
identifying_columns <- function(table, block = TRUE) {
  groups <- max(table$group) > 1
  levels <- max(table$level) > 1
  table[c(
    "lhs", "op", "rhs", if (block && (groups || levels)) "block", if (levels) "level",
    if (groups) "group", if (any(nzchar(table$label))) "label"
  )]
}

with_spread <- function(result, table, se, ci) {
  if (flag(se)) result$se <- table$sd
  if (flag(ci) && se) result[c("ci.lower", "ci.upper")] <- table[c("lower", "upper")]
  result
}

# The values of lavaan's arguments that describe these tables.
table_conventions <- list(
  zstat = FALSE, pvalue = FALSE, remove.eq = TRUE, remove.ineq = TRUE, remove.system.eq = TRUE,
  output = "data.frame", fmi = FALSE
)

parameterEstimates <- function(object, ...) {
  if (!inherits(object, "lavbridge")) return(lavaan::parameterEstimates(object, ...))
  call_dotted(posterior_estimates, object, ...)
}

parameterestimates <- parameterEstimates

posterior_estimates <- function(object, se = TRUE, ..., ci = TRUE, level = 0.95,
                                standardized = FALSE, rsquare = FALSE, remove.def = FALSE,
                                remove.nonfree = FALSE) {
  no_other_arguments("parameterEstimates", ..., .fixed = c(table_conventions, cov.std = TRUE))
  table <- posterior_table(object, prob = level)
  result <- with_spread(cbind(identifying_columns(table), est = table$mean), table, se, ci)
  result <- with_standardized(result, object, standardized)
  defined <- table$op == ":="
  kept <- ifelse(defined, !flag(remove.def), table$free | !flag(remove.nonfree))
  lavaan_frame(rbind(result[kept, ], if (flag(rsquare)) r_square_rows(result, object, level)))
}

# A column of posterior means for each type.
with_standardized <- function(result, object, types) {
  if (!is.character(types)) {
    usual <- c("std.lv", "std.all", if (any(table_rows(object)$exogenous)) "std.nox")
    types <- if (flag(types, "standardized")) usual
  }
  for (type in types) {
    type <- one_of(type, standardizations, "standardized")
    result[[type]] <- posterior_table(object, type)$mean
  }
  result
}

# A row for each dependent variable, in the columns of `like`.
r_square_rows <- function(like, object, prob, interval = "eti") {
  found <- lapply(ask(object, "r_squared", prob = prob, interval = interval), unlist)
  rows <- like[as.integer(found$row), ]
  blank <- setdiff(names(rows), c("lhs", "rhs", "block", "group", "level"))
  rows[blank] <- lapply(rows[blank], function(x) {
    rep(if (is.character(x)) "" else NA, length(x))
  })
  rows$op[] <- "r2"
  columns <- c(est = "mean", se = "sd", Post.SD = "sd", Pri.SD = "sd", ci.lower = "lower",
               pi.lower = "lower", ci.upper = "upper", pi.upper = "upper")
  for (name in intersect(names(columns), names(rows))) rows[[name]] <- as.numeric(found[[columns[[name]]]])
  rows
}
