# A fitted lavaan object, or a parameter table, as the plain parts from which a model is made.
model_parts <- function(model, with_data) {
  fitted <- isS4(model) && methods::is(model, "lavaan")
  if (!fitted && !is.data.frame(model)) stop("it is neither a lavaan fit nor a parameter table")
  plain <- function(x) as.list(if (is.numeric(x)) as.numeric(x) else as.character(x))
  table <- lapply(if (fitted) lavaan::parTable(model) else model, plain)
  options <- list(group = NULL)
  if (!fitted) return(list(table = table, options = options, data = NULL))
  if (length(model@Data@sampling.weights)) stop("sampling weights are not supported")

  ask <- function(what) lavaan::lavInspect(model, what, drop.list.single.group = FALSE)
  has_rows <- model@Data@data.type == "full"
  if (has_rows) {
    options <- list(
      group = ask("group"), group_label = as.list(ask("group.label")), cluster = ask("cluster")
    )
  }
  if (ask("categorical")) options$parameterization <- ask("options")$parameterization
  parts <- list(table = table, options = options, data = NULL)
  if (with_data && has_rows) {
    parts$data <- fitted_rows(model, ask("data"))
    parts$case <- as.numeric(unlist(ask("case.idx")))
  }
  parts
}

fitted_rows <- function(model, by_group) {
  about <- model@Data
  names <- unique(unlist(lapply(by_group, colnames)))
  columns <- lapply(stats::setNames(nm = names), function(name) {
    as.numeric(unlist(lapply(by_group, function(x) x[, match(name, colnames(x))])))
  })
  if (length(about@group)) columns[[about@group]] <- rep(about@group.label, sapply(by_group, nrow))
  if (length(about@cluster)) {
    labels <- lapply(about@Lp, function(x) x$cluster.id[[2]][x$cluster.idx[[2]]])
    columns[[about@cluster]] <- as.character(unlist(labels))
  }
  columns
}
