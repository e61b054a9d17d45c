# The bridge-*.R files are what Python calls through rpy2. They use base R and lavaan's exports.

installed_versions <- function() {
  found <- suppressMessages(requireNamespace("lavaan", quietly = TRUE))
  list(
    r = as.character(getRversion()),
    lavaan = if (found) as.character(getNamespaceVersion("lavaan")) else NULL
  )
}

# Calls a function and returns its value with the conditions that Python would otherwise not see.
guarded <- function(fun, arguments) {
  warnings <- character()
  old <- options(OutDec = ".", warn = 0)
  locale <- use_plain_locale()
  on.exit({
    options(old)
    set_locale(locale)
  })
  outcome <- tryCatch(
    withCallingHandlers(
      list(value = do.call(fun, arguments, quote = TRUE)),
      warning = function(condition) {
        warnings <<- c(warnings, conditionMessage(condition))
        invokeRestart("muffleWarning")
      },
      message = function(condition) invokeRestart("muffleMessage")
    ),
    error = function(condition) list(error = conditionMessage(condition)),
    interrupt = function(condition) list(interrupted = TRUE)
  )
  c(outcome, list(warnings = as.list(unique(warnings))))
}

# lavaan reads names beyond ASCII only under UTF-8, and numbers only with a decimal point.
# Returns the settings that it changed, as they were.
use_plain_locale <- function() {
  wanted <- c(
    LC_CTYPE = if (!l10n_info()[["UTF-8"]]) if (.Platform$OS.type == "unix") "C.UTF-8" else ".UTF-8",
    LC_NUMERIC = if (Sys.getlocale("LC_NUMERIC") != "C") "C"
  )
  old <- vapply(names(wanted), Sys.getlocale, "")
  set_locale(wanted)
  old
}

set_locale <- function(settings) {
  for (name in names(settings)) suppressWarnings(Sys.setlocale(name, settings[[name]]))
}

# Without this, lavaan's parser rejects prior("...")*x.
register_prior_modifier <- function() {
  if ("prior" %in% lavaan::lav_parse_options()$modifiers$mod) return(invisible())
  modifier <- data.frame(mod = "prior", side = "r", expect = "char")
  invisible(lavaan::lav_parse_options("lavbridge", modifiers = modifier))
}

# lavaan's cfa() and its kin rewrite their own call, so they must be called by name.
call_lavaan <- function(kind, model, arguments) {
  arguments <- c(list(model = model), arguments)
  call <- as.call(c(call("::", quote(lavaan), as.name(kind)), sapply(names(arguments), as.name)))
  eval(call, list2env(arguments, parent = baseenv()))
}

# A data frame from an installed package, as plain columns. Some come as a `part` of a list.
package_data <- function(name, package, part = "data") {
  found <- new.env()
  utils::data(list = name, package = package, envir = found)
  value <- get(name, envir = found, inherits = FALSE)
  if (is.list(value) && !is.data.frame(value)) {
    value <- value[[part]] %||% stop("its parts are ", toString(names(value)), ".")
  } else if (part != "data") {
    stop("it is one table, without parts.")
  }
  plain <- function(x) if (is.numeric(x) || is.logical(x)) as.numeric(x) else as.character(x)
  lapply(as.data.frame(value), plain)
}
