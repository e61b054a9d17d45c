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

# lavaan takes at most 100 group labels. Without any, it orders groups by their first rows.
# `rows` says where each row of the data then comes from.
lavaan_arguments <- function(options, data) {
  arguments <- c(options, data_arguments(data))
  if (length(options$group.label) <= 100) return(arguments)
  group <- match(arguments$data$.group, options$group.label)
  rows <- if (is.unsorted(unique(group))) order(group) else seq_along(group)
  arguments$data <- arguments$data[rows, , drop = FALSE]
  arguments$group.label <- NULL
  structure(arguments, rows = rows)
}

# Python's table has only doubles, NaN for NA, and says whether a row is free, not its number.
lavaan_table <- function(table) {
  whole <- intersect(c("user", "block", "group", "level", "exo"), names(table))
  table[whole] <- lapply(table[whole], as.integer)
  table$free <- cumsum(table$free) * table$free
  table$ustart[is.na(table$ustart)] <- NA
  list2DF(table)
}

lavaan_estimates <- function(table, options, data, point) {
  arguments <- c(lavaan_arguments(options, data), test = "none", baseline = FALSE)
  fit <- call_lavaan("lavaan", lavaan_table(table), arguments)
  ours <- if (fit@Model@categorical) fit else at_estimates(fit, arguments, point)
  list(
    converged = lavaan::lavInspect(fit, "converged"),
    table = lapply(lavaan::parTable(fit), as.vector),
    evaluation = lavaan_evaluation(ours, point)
  )
}

row_key <- function(table) {
  paste(table$lhs, table$op, ifelse(table$op == ":=", "", table$rhs), table$block)
}

# The model and data of `fit` at other estimates, which have lhs, op, rhs, block and est.
at_estimates <- function(fit, arguments, estimates) {
  table <- lavaan::parTable(fit)
  source <- match(row_key(table), row_key(estimates))
  moved <- table$free > 0 | (table$exo == 1 & !is.na(source))
  table$start[moved] <- table$est[moved] <- estimates$est[source[moved]]
  call_lavaan("lavaan", table, utils::modifyList(arguments, list(
    optim.method = "none", optim.force.converged = TRUE, check.gradient = FALSE,
    check.start = FALSE, se = "none",
    slot_data = fit@Data, slot_sample_stats = fit@SampleStats, sloth1 = fit@h1
  )))
}

# Where each of lavaan's parameters is among the rows of `estimates`.
parameter_rows <- function(fit, estimates) {
  first <- match(seq_len(max(fit@ParTable$free)), fit@ParTable$free)
  match(row_key(fit@ParTable)[first], row_key(estimates))
}

# A lavaan object at the given estimates. `covariance` is the matrix among their rows.
lavaan_at <- function(table, options, data, estimates, covariance) {
  arguments <- lavaan_arguments(options, data)
  unfitted <- call_lavaan("lavaan", lavaan_table(table), c(arguments, do.fit = FALSE))
  # For ordinal items at two levels, lavaan cannot compute its test on such an object.
  untested <- unfitted@Model@categorical && unfitted@Data@nlevels > 1
  fit <- at_estimates(unfitted, c(arguments, if (untested) list(test = "none")), estimates)
  rows <- attr(arguments, "rows")
  if (!is.null(rows)) fit@Data@case.idx <- lapply(fit@Data@case.idx, function(i) rows[i])

  source <- match(row_key(fit@ParTable), row_key(estimates))
  in_order <- parameter_rows(fit, estimates)
  defined <- fit@ParTable$op == ":="
  # update() and semTools run the call again, so it must hold its values. Given an unbound name for
  # the model, they take the object's table.
  fit@call <- as.call(c(quote(lavaan::lavaan), model = quote(.its_table), arguments))
  fit@vcov$vcov <- covariance[in_order, in_order, drop = FALSE]
  fit@vcov$se <- fit@Options$se <- "standard"
  fit@ParTable$se <- ifelse(is.na(source), 0, sqrt(diag(covariance))[source])
  fit@ParTable$est[defined] <- estimates$est[source[defined]]
  fit
}

# What shows whether `fit` has our model and rows. Without ordinal items, it must stand at `point`.
lavaan_evaluation <- function(fit, point) {
  table <- lavaan::parTable(fit)
  ordinal <- fit@Model@categorical
  list(
    free = lapply(table[table$free > 0, c("lhs", "op", "rhs", "block")], as.list),
    n_cases = as.list(lavaan::lavInspect(fit, "nobs")),
    log_likelihood = if (ordinal) NA_real_ else as.numeric(lavaan::logLik(fit)),
    implied = if (ordinal) lavaan_moments(fit, point)
  )
}

# For each block, named moments given the covariates. Those of an item are in units of its y*'s SD.
lavaan_moments <- function(fit, point) {
  model <- lavaan::lav_model_set_parameters(fit@Model, point$est[parameter_rows(fit, point)])
  implied <- lavaan::lav_model_implied(model)
  part <- function(name, block) implied[[paste0(if (model@conditional.x) "res.", name)]][[block]]
  lapply(seq_len(model@nblocks), function(block) {
    names <- function(type) as.list(fit@pta$vnames[[type]][[block]])
    list(
      variables = names(if (model@conditional.x) "ov.nox" else "ov"),
      covariates = if (model@conditional.x) names("ov.x") else list(),
      cov = as.list(part("cov", block)),
      mean = as.list(part(if (model@conditional.x) "int" else "mean", block)),
      slopes = if (model@conditional.x) as.list(part("slopes", block)) else list(),
      thresholds = as.list(part("th", block)),
      threshold_of = as.list(model@th.idx[[block]])
    )
  })
}
