# What Python makes a DataFrame of. Only the `used` columns are converted; the others' names serve
# to suggest spellings. `levels` are those of the fit's own factors, when these are new data.
describe_frame <- function(data, used, options = list(), levels = list()) {
  if (is.matrix(data)) data <- as.data.frame(data)
  if (!is.data.frame(data)) {
    fail("The data must be a data frame, not of class ", class(data)[1], ".", kind = "data")
  }
  columns <- Map(function(x, name) {
    if (!name %in% used) return(list(name = name))
    if (!is.atomic(x) || length(x) != nrow(data)) return(list(name = name, unusable = TRUE))
    if (name %in% names(levels)) x <- with_levels(x, name, levels[[name]])
    describe_column(x, name, options)
  }, unclass(data), enc2utf8(names(data)))
  list(n = nrow(data), columns = unname(columns))
}

# Factors are read as lavaan reads them: two levels count as 1 and 2, and those of an ordinal item
# give its order. With more levels and no order they are `nominal`, and cannot serve as numbers.
describe_column <- function(x, name, options) {
  if (name %in% options[["group"]]) return(plain_column(group_factor(x), name, FALSE))
  if (!is.factor(x) || is.ordered(x) || name %in% options[["cluster"]]) {
    return(plain_column(x, name, FALSE))
  }
  if (name %in% options[["ordered"]]) return(plain_column(as.ordered(x), name, FALSE))
  if (nlevels(x) <= 2) return(plain_column(as.integer(x), name, FALSE))
  if (isTRUE(options[["ordered"]])) x <- as.ordered(x)
  c(plain_column(x, name, FALSE), list(nominal = TRUE))
}

# lavaan's group labels are text, whatever the column holds.
group_factor <- function(x) {
  factor(if (inherits(x, "haven_labelled")) unlabelled(x, FALSE) else x, ordered = FALSE)
}

binary_levels <- function(data, used, options) {
  if (!is.data.frame(data)) return(list())
  used <- setdiff(used, c(options[["group"]], options[["cluster"]], options[["ordered"]]))
  columns <- unclass(data)[intersect(used, names(data))]
  lapply(Filter(function(x) is.factor(x) && !is.ordered(x) && nlevels(x) <= 2, columns), levels)
}

with_levels <- function(x, name, levels) {
  unknown <- setdiff(as.character(x[!is.na(x)]), levels)
  if (length(unknown)) {
    fail(
      "Column '", name, "' holds ", quoted(unknown[1]), ", but the fit's data had only ",
      quoted(levels), ".",
      kind = "data"
    )
  }
  factor(as.character(x), levels)
}

# The columns that a model may name. A few too many do no harm.
mentioned_columns <- function(model, names, options) {
  if (inherits(model, "lavaan")) {
    options <- list(group = model@Data@group, cluster = model@Data@cluster)
    model <- lavaan::parTable(model)
  }
  text <- paste(if (is.list(model)) c(model$lhs, model$rhs) else model, collapse = " ")
  found <- vapply(names, function(name) grepl(name, text, fixed = TRUE), NA)
  c(names[found], options[["group"]], options[["cluster"]], options[["ordered"]])
}

# sample.cov, sample.mean and sample.nobs, with an entry for each group.
describe_moments <- function(cov, mean, nobs) {
  by_group <- function(x) if (is.list(x) && !is.data.frame(x)) unname(x) else list(x)
  matrices <- lapply(by_group(cov), function(x) {
    names <- colnames(x) %||% rownames(x)
    if (is.null(names)) fail("sample.cov needs the variables' names as its dimnames.", kind = "data")
    list(values = unname(as.matrix(x)), names = as.list(names))
  })
  list(
    cov = matrices,
    mean = if (!is.null(mean)) lapply(by_group(mean), as.list),
    nobs = if (!is.null(nobs)) as.list(unname(unlist(nobs))),
    labels = if (length(matrices) > 1) as.list(names(cov) %||% paste("Group", seq_along(cov)))
  )
}
