# lavaan objects at one draw, for ppmc().

# A function from one draw of our rows to the lavaan object with those in its table and model.
# Its other slots still describe the posterior means.
lavaan_mover <- function(object) {
  fit <- as_lavaan(object)
  source <- match(row_key(fit@ParTable), row_key(table_rows(object)))
  moved <- which(!is.na(source) & (fit@ParTable$free > 0 | fit@ParTable$op == ":="))
  free <- parameter_rows(fit, fit@ParTable)
  function(values) {
    fit@ParTable$start[moved] <- fit@ParTable$est[moved] <- values[source[moved]]
    fit@Model <- lavaan::lav_model_set_parameters(fit@Model, fit@ParTable$est[free])
    fit
  }
}

# A function from a draw's number, completed data and replicate to the two objects that a discrepancy
# compares. Data without holes have NULL for `completed`.
lavaan_pairs <- function(object) {
  fit <- as_lavaan(object)
  move <- lavaan_mover(object)
  parameters <- ask(object, "replicating_draws")
  function(draw, completed, replicated) {
    delayedAssign("moved", move(parameters[draw, ]))
    list(observed = lavaan_at_draw(fit, moved, completed), replicated = lavaan_at_draw(fit, moved, replicated))
  }
}

# The same for a fit that lavaan cannot hold. The objects have the data and the table, and no more.
data_pairs <- function(object) {
  about <- object$about
  found <- ask(object, "observed_data")
  cases <- unname(split(seq_along(found$group), found$group))
  rows <- as.list(table_rows(object)[c("lhs", "op", "rhs", "block", "group", "level", "label")])
  parameters <- ask(object, "replicating_draws")
  data <- new(
    getClass("lavData", where = asNamespace("lavaan")),
    data.type = "full", ngroups = length(cases), nlevels = 1L, case.idx = cases,
    group.label = if (length(cases) > 1) about$group_labels else character(),
    ov.names = rep(list(about$variables), length(cases)), nobs = as.list(lengths(cases))
  )
  at <- function(values, draw) {
    data@X <- lapply(cases, function(i) unname(values[i, , drop = FALSE]))
    stand_in <- lavaan_stand_in("lavbridge_draw")
    delayedAssign("whole", fail("This discFUN needs more than fit@Data and fit@ParTable. ", why_not_lavaan(object)),
                  assign.env = stand_in)
    table <- c(rows, list(est = parameters[draw, ]))
    list2env(list(Data = data, ParTable = table, version = attr(stand_in, "version")), stand_in)
  }
  function(draw, completed, replicated) {
    imputation <- ceiling(draw * length(found$sets) / nrow(parameters))
    list(observed = at(completed %||% found$sets[[imputation]], draw), replicated = at(replicated, draw))
  }
}

# What a discrepancy function receives. Most read only the data or the parameters, and sample
# statistics for each of thousands of replicates take minutes, so each slot is built when first read.
# `moved` is left unevaluated until then, too.
lavaan_at_draw <- function(fit, moved, values = NULL) {
  draw <- lavaan_stand_in("lavbridge_draw")
  delayedAssign("Data", assign.env = draw, {
    if (is.null(values)) fit@Data else with_values(fit, values)
  })
  delayedAssign("Model", moved@Model, assign.env = draw)
  delayedAssign("ParTable", moved@ParTable, assign.env = draw)
  delayedAssign("implied", lavaan::lav_model_implied(draw$Model), assign.env = draw)
  delayedAssign("whole", evaluated_at(moved, draw$Data, is.null(values)), assign.env = draw)
  list2env(list(version = fit@version, Options = fit@Options, pta = fit@pta), draw)
}

# `values` has a row for each case and a named column for each variable. Its clusters are those of
# the data, which leaves the patterns of holes and of responses to update. Counting the latter is slow
# and seldom needed, so they too are built when first read.
with_values <- function(fit, values) {
  data <- fit@Data
  by_group <- Map(function(cases, names) {
    unname(values[cases, names, drop = FALSE])
  }, data@case.idx, data@ov.names)
  delayedAssign("updated", lavaan::lav_data_update(fit@Data, by_group, lavoptions = fit@Options))
  data@X <- by_group
  if (!anyNA(by_group, recursive = TRUE)) {
    data@missing <- "listwise"
    data@Mp <- vector("list", data@ngroups)
  }
  data@Rp <- Map(function(old, group) {
    if (is.null(old)) return(NULL)
    patterns <- new.env(parent = emptyenv())
    lapply(names(old), function(name) delayedAssign(name, updated@Rp[[group]][[name]], assign.env = patterns))
    patterns
  }, data@Rp, seq_along(data@Rp))
  data
}

evaluated_at <- function(moved, data, same_data) {
  options <- utils::modifyList(moved@Options, list(
    optim.method = "none", optim.force.converged = TRUE, check.gradient = FALSE,
    check.start = FALSE, check.post = FALSE, se = "none", baseline = FALSE, missing = data@missing
  ))
  lavaan::lavaan(
    slot_options = options, slot_par_table = moved@ParTable, slot_model = moved@Model,
    slot_data = data, slot_sample_stats = if (same_data) moved@SampleStats,
    sloth1 = if (same_data) moved@h1
  )
}

`@.lavbridge_draw` <- function(object, name) object[[name]] %||% slot(object$whole, name)

`@<-.lavbridge_draw` <- function(object, name, value) `@<-.lavbridge`(object, name, value)

print.lavbridge_draw <- function(x, ...) {
  show(as_lavaan(x))
  invisible(x)
}
