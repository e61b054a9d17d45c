python_session <- new.env(parent = emptyenv())

# See bridge-package.R.
exchange <- new.env(parent = emptyenv())

r_front <- function() {
  if (is.null(python_session$module)) python_session$module <- import_r_front()
  python_session$module
}

import_r_front <- function() {
  # See inst/python/sitecustomize.py.
  before <- Sys.getenv("PYTHONPATH")
  on.exit(if (nzchar(before)) Sys.setenv(PYTHONPATH = before) else Sys.unsetenv("PYTHONPATH"))
  folders <- c(system.file("python", package = "lavbridge"), before[nzchar(before)])
  Sys.setenv(PYTHONPATH = paste(folders, collapse = .Platform$path.sep))
  module <- tryCatch(reticulate::import("lavbridge.r_front"), error = function(error) {
    fail(
      "The Python package lavbridge could not be loaded. Install it, then restart R with ",
      "RETICULATE_PYTHON set to the Python that has it.\n", conditionMessage(error),
      kind = "setup"
    )
  })
  ours <- unname(getNamespaceVersion("lavbridge"))
  if (module$version() != ours) {
    fail(
      "The R package lavbridge is version ", ours, ", but the Python package is version ",
      module$version(), ". Install both from the same release.",
      kind = "setup"
    )
  }
  module
}

# Calls a function of lavbridge/r_front/, and raises its warnings and errors as R's own.
python <- function(.name, ...) {
  arguments <- list(...)
  reply <- keeping_random_state(r_front()$call(.name, arguments))
  for (raised in reply$warnings) warn(raised$message, kind = raised$kind)
  if (!is.null(reply$error)) fail(reply$error$message, kind = reply$error$kind)
  plain_vectors(reply$value)
}

# lavaan takes numbers from R's generator even when it fits nothing.
keeping_random_state <- function(code) {
  before <- globalenv()$.Random.seed
  on.exit(if (!is.null(before)) {
    assign(".Random.seed", before, envir = globalenv())
  } else if (!is.null(globalenv()$.Random.seed)) {
    rm(".Random.seed", envir = globalenv())
  })
  code
}

# reticulate turns a numpy vector into an array with one dimension.
plain_vectors <- function(x) {
  if (is.list(x) && !is.object(x)) return(lapply(x, plain_vectors))
  if (is.atomic(x) && length(dim(x)) == 1) as.vector(x) else x
}

# Frames come from Python as lists of columns.
as_table <- function(columns) {
  list2DF(lapply(columns, function(x) if (is.double(x)) replace(x, is.nan(x), NA) else x))
}

condition_classes <- function(kind, type) {
  c(if (nzchar(kind)) paste("lavbridge", kind, type, sep = "_"), paste0("lavbridge_", type))
}

fail <- function(..., kind = "model") {
  stop(errorCondition(paste0(...), class = condition_classes(kind, "error")))
}

warn <- function(..., kind = "") {
  warning(warningCondition(paste0(...), class = condition_classes(kind, "warning")))
}

needs_package <- function(name, user) {
  if (!requireNamespace(name, quietly = TRUE)) {
    fail(user, " needs the package ", name, ': install.packages("', name, '").', kind = "setup")
  }
}

# Without this method, reticulate makes a corrupt data frame of one with pandas 3's text columns.
py_to_r_text <- function(x) {
  text <- reticulate::r_to_py(x)$to_numpy(dtype = "object", na_value = NULL)$tolist()
  vapply(reticulate::py_to_r(text), function(item) item %||% NA_character_, "", USE.NAMES = FALSE)
}
