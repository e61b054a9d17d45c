# One data frame, or one for each imputation.
data_sets <- function(data) {
  if (inherits(data, "mids")) {
    fail('Pass the imputed data sets themselves: mice::complete(imp, "all").', kind = "data")
  }
  is_table <- function(x) is.data.frame(x) || is.matrix(x)
  several <- is.list(data) && !is_table(data) && length(data) && all(vapply(data, is_table, NA))
  if (several) unname(unclass(data)) else list(data)
}

# What Python makes a DataFrame of. Only the `used` columns are converted; the others' names serve
# to suggest spellings. `levels` are those of the factors that a fit saved by 0.2.0 counts as 1 and 2.
describe_frame <- function(data, used, options = list(), levels = list()) {
  if (is.matrix(data)) data <- as.data.frame(data)
  if (!is.data.frame(data)) {
    fail("The data must be a data frame, not of class ", class(data)[1], ".", kind = "data")
  }
  columns <- Map(function(x, name) {
    if (!name %in% used) return(list(name = name))
    if (!is.atomic(x) || length(x) != nrow(data)) return(list(name = name, unusable = TRUE))
    if (name %in% names(levels)) x <- level_numbers(x, name, levels[[name]])
    describe_column(x, name, options)
  }, unclass(data), enc2utf8(names(data)))
  list(n = nrow(data), columns = unname(columns))
}

# As in lavaan, the levels of a factor that is declared ordinal give its order. Python takes that
# order back from a `nominal` one that only predicts.
describe_column <- function(x, name, options) {
  if (name %in% options[["group"]]) x <- group_factor(x)
  nominal <- is.factor(x) && !is.ordered(x)
  all_ordinal <- isTRUE(options[["ordered"]]) && !name %in% options[["class_covariates"]]
  ordinal <- all_ordinal || name %in% options[["ordered"]]
  if (nominal && ordinal) x <- ordered(x)
  c(plain_column(x, name, FALSE), list(nominal = nominal))
}

# lavaan's group labels are text, whatever the column holds.
group_factor <- function(x) {
  factor(if (inherits(x, "haven_labelled")) unlabelled(x, FALSE) else x, ordered = FALSE)
}

level_numbers <- function(x, name, levels) {
  unknown <- setdiff(as.character(x[!is.na(x)]), levels)
  if (length(unknown)) {
    fail(
      "Column '", name, "' holds ", quoted(unknown[1]), ", but the fit's data had only ",
      quoted(levels), ".",
      kind = "data"
    )
  }
  match(as.character(x), levels)
}

# The columns that a model may name. A few too many do no harm.
mentioned_columns <- function(model, names, options) {
  if (inherits(model, "lavaan")) model <- model@ParTable
  text <- paste(if (is.list(model)) c(model$lhs, model$rhs) else model, collapse = " ")
  found <- vapply(names, function(name) grepl(name, text, fixed = TRUE), NA)
  c(names[found], unlist(options, use.names = FALSE))
}

# The options that say what a column is for. A lavaan object brings its own.
column_roles <- function(model, options) {
  own <- if (inherits(model, "lavaan")) {
    list(group = model@Data@group, cluster = model@Data@cluster, ordered = model@Data@ordered)
  } else if (is.list(model)) {
    list(ordered = unique(model$lhs[model$op == "|"]))
  }
  roles <- c("group", "cluster", "ordered", "class_covariates")
  utils::modifyList(as.list(own), options[names(options) %in% roles])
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
