# `data` holds either `columns`, with ordinal items as codes from 0, or sample moments by group.
data_arguments <- function(data) {
  if (is.null(data$columns)) {
    named <- function(x) structure(x, dimnames = list(data$names, data$names))
    arguments <- list(sample.cov = lapply(data$cov, named), sample.nobs = data$n)
    if (!is.null(data$mean)) arguments$sample.mean <- lapply(data$mean, stats::setNames, data$names)
    return(arguments)
  }
  frame <- list2DF(lapply(data$columns, function(x) replace(x, is.na(x), NA)))
  for (name in names(data$n_categories)) {
    frame[[name]] <- ordered(frame[[name]], levels = seq_len(data$n_categories[[name]]) - 1)
  }
  list(data = frame)
}

lavaan_fit <- function(syntax, kind, options, data) {
  register_prior_modifier()
  call_lavaan(kind, syntax, c(options, data_arguments(data)))
}

lavaan_estimates <- function(syntax, kind, options, data) {
  fit <- lavaan_fit(syntax, kind, c(options, list(test = "none", baseline = FALSE)), data)
  list(
    converged = lavaan::lavInspect(fit, "converged"),
    table = lapply(lavaan::parTable(fit), as.vector)
  )
}

row_key <- function(table) paste(table$lhs, table$op, table$rhs, table$block)

# A lavaan object at the given estimates. `estimates` has lhs, op, rhs, block, est and se, and
# `covariance` is the matrix among its rows.
lavaan_at <- function(syntax, kind, options, data, estimates, covariance) {
  table <- lavaan::parTable(lavaan_fit(syntax, kind, c(options, list(do.fit = FALSE)), data))
  source <- match(row_key(table), row_key(estimates))
  free <- table$free > 0
  table$start[free] <- table$est[free] <- estimates$est[source[free]]
  about_data <- c(
    "group", "group.label", "cluster", "missing", "fixed.x", "meanstructure", "estimator",
    "parameterization", "bad.marker.crit", "conditional.x"
  )
  unmoved <- list(
    optim.method = "none", optim.force.converged = TRUE, check.gradient = FALSE,
    check.start = FALSE, se = "none"
  )
  fit <- lavaan_fit(table, "lavaan", c(options[names(options) %in% about_data], unmoved), data)

  source <- match(row_key(fit@ParTable), row_key(estimates))
  in_order <- source[match(seq_len(max(fit@ParTable$free)), fit@ParTable$free)]
  defined <- fit@ParTable$op == ":="
  # update() and semTools run the call again, so it must hold its values. Given an unbound name for
  # the model, they take the object's table.
  refit <- c(model = quote(.its_table), options[names(options) %in% about_data], data_arguments(data))
  fit@call <- as.call(c(quote(lavaan::lavaan), refit))
  fit@vcov$vcov <- covariance[in_order, in_order, drop = FALSE]
  fit@vcov$se <- fit@Options$se <- "standard"
  fit@ParTable$se <- ifelse(is.na(source), 0, estimates$se[source])
  fit@ParTable$est[defined] <- estimates$est[source[defined]]
  fit
}
