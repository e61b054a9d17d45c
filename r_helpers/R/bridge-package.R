# reticulate cannot convert what rpy2 holds. Both drive the same R, so an R object passes between
# the R package and Python by being left in the package's namespace.
package_exchange <- function() get("exchange", envir = asNamespace("lavbridge"))

give_to_package <- function(value) {
  assign("value", value, envir = package_exchange())
  NULL
}

take_from_package <- function() get("value", envir = package_exchange())
