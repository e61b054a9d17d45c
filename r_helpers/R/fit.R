# A fit is an environment. It holds Python's fit, the same as bytes (which outlive saveRDS), and
# whatever has been computed so far.
#
# To lavaan and semTools it is a lavaan object. Building a real one can take longer than sampling,
# and lavaan refuses some data that we can fit, so `@` builds it when a slot is first read. R
# dispatches `@` only on S3 objects, which is why a fit is one although it has an S4 class.
lavaan_stand_in <- function(class) {
  # Through the parent, readRDS() loads this package and so finds the methods.
  object <- new.env(parent = topenv())
  # lavaan looks for this slot with .hasSlot(), which does not dispatch.
  structure(object, class = c(class, "lavaan"), version = unname(getNamespaceVersion("lavaan")))
}

new_fit <- function(handle, call = NULL, dp = NULL, levels = list()) {
  parts <- list(packed = python("pack", fit = handle), call = call, dp = dp, levels = levels)
  with_handle(list2env(parts, lavaan_stand_in("lavbridge")), handle)
}

with_handle <- function(object, handle) {
  about <- python("about", fit = handle)
  list2env(list(handle = handle, about = about, cache = new.env(parent = emptyenv())), object)
}

# After readRDS(), only the bytes count: what was computed before may be another version's.
check_fit <- function(object) {
  if (!inherits(object, "lavbridge")) {
    fail("This needs a fit from bcfa(), bsem(), bgrowth(), blavaan(), bcdm() or lb_load().")
  }
  r_front()
  if (reticulate::py_is_null_xptr(object$handle)) {
    with_handle(object, python("unpack", packed = object$packed))
  }
  object
}

as_python <- function(object) check_fit(object)$handle

ask <- function(.object, .name, ...) python(.name, fit = as_python(.object), ...)

remembered <- function(object, key, value) {
  cache <- check_fit(object)$cache
  if (is.null(cache[[key]])) cache[[key]] <- value
  cache[[key]]
}

as_lavaan <- function(object) {
  if (inherits(object, "lavbridge_draw")) return(object$whole)
  if (isS4(object) && is(object, "lavaan")) return(object)
  remembered(object, "lavaan", {
    on.exit(exchange$value <- NULL)
    ask(object, "give_lavaan")
    exchange$value
  })
}

`@.lavbridge` <- function(object, name) {
  if (name == "call" && !is.null(object$call)) object$call else slot(as_lavaan(object), name)
}

# Whatever changes a slot goes on with a plain lavaan object, and leaves the fit as it was.
`@<-.lavbridge` <- function(object, name, value) {
  object <- as_lavaan(object)
  slot(object, name) <- value
  object
}

# For callers that have stats' generics rather than lavaan's.
fitted.lavbridge <- function(object, ...) lavaan::fitted(as_lavaan(object), ...)
residuals.lavbridge <- function(object, ...) lavaan::residuals(as_lavaan(object), ...)
# At the means of the standard form, like fitMeasures(), so that no choice of marker changes it.
logLik.lavbridge <- function(object, ...) {
  replace(lavaan::logLik(as_lavaan(object), ...), 1, fitMeasures(object, "logl"))
}
nobs.lavbridge <- function(object, ...) object$about$n_cases

n_draws <- function(object) object$about$n_chains * object$about$n_iterations

# Why no lavaan object stands for the fit, be it for the model or for the data; "" if one does.
why_not_lavaan <- function(object) {
  tryCatch({as_lavaan(object); ""}, lavbridge_error = conditionMessage)
}

suits_lavaan <- function(object) !nzchar(why_not_lavaan(object))

lb_imputations <- function(object) {
  lapply(ask(object, "imputations"), new_fit, dp = object$dp, levels = object$levels)
}

lb_load <- function(path) new_fit(python("load", path = path.expand(path)))

lb_save <- function(object, path, include.data = TRUE) {
  write_file(object, "save", path, include_data = flag(include.data))
}

lb_to_rds <- function(object, path) write_file(object, "to_rds", path)

lb_report <- function(object, path) write_file(object, "report", path)

write_file <- function(object, method, path, ...) {
  ask(object, "write", method = method, path = path.expand(path), ...)
  invisible(path)
}
