# lavaan's standardized solution by ML, or WLSMV for ordered items; NULL if it does not converge.
function(syntax, data, kind, options) {
  options <- c(list(model = syntax, data = data), options)
  fit <- tryCatch(
    suppressWarnings(do.call(kind, options, envir = asNamespace("lavaan"))),
    error = function(error) NULL
  )
  if (is.null(fit) || !lavaan::lavInspect(fit, "converged")) {
    return(NULL)
  }
  solution <- suppressWarnings(lavaan::standardizedSolution(fit, remove.eq = FALSE))
  columns <- c("lhs", "op", "rhs", "est.std", "se", "ci.lower", "ci.upper")
  c(list(block = lavaan::parTable(fit)$block), as.list(solution)[columns])
}
