quoted <- function(x) paste0('"', x, '"', collapse = ", ")

# The choice that `value` names, in any case. As with match.arg(), all of them means the first.
one_of <- function(value, choices, name = deparse(substitute(value))) {
  if (identical(value, choices)) return(choices[1])
  found <- if (is.character(value) && length(value) == 1) match(tolower(value), tolower(choices))
  if (!length(found) || is.na(found)) {
    fail(name, " cannot be ", deparse1(value), ". Use one of ", quoted(choices), ".")
  }
  choices[found]
}

flag <- function(value, name = deparse(substitute(value))) {
  if (!isTRUE(value) && !isFALSE(value)) fail(name, " must be TRUE or FALSE.")
  value
}

whole_count <- function(value, most, name = deparse(substitute(value))) {
  if (!is.numeric(value) || length(value) != 1 || !isTRUE(value >= 1 && value <= most) ||
      value %% 1 != 0) {
    fail(name, " must be a whole number from 1 to ", most, ".")
  }
  as.integer(value)
}

argument_names <- function(arguments) names(arguments) %||% character(length(arguments))

# Refuses what is left in `...`, but for arguments at the one value that describes what we do.
no_other_arguments <- function(.function, ..., .fixed = list()) {
  arguments <- list(...)
  for (i in seq_along(arguments)) {
    name <- argument_names(arguments)[i]
    if (!nzchar(name)) fail(.function, "() has an unnamed argument that it cannot use.")
    if (!name %in% names(.fixed) || !identical(arguments[[i]], .fixed[[name]])) {
      fail(.function, "() does not support the argument ", name, " for a lavbridge fit.")
    }
  }
}

# lavaan takes both remove_def and remove.def.
call_dotted <- function(.fun, .object, ...) {
  arguments <- list(...)
  names(arguments) <- chartr("_", ".", argument_names(arguments))
  do.call(function(...) .fun(.object, ...), arguments, quote = TRUE)
}
