# See fit.R and at-draw.R. These make is() and lavaan's S4 generics take both for lavaan objects.
setClass("lavbridge", contains = "lavaan")
setClass("lavbridge_draw", contains = "lavaan")

setClass("blavFitIndices", slots = c(details = "list", indices = "list"))
setClass(
  "blavPPMC",
  slots = c(discFUN = "list", dims = "list", PPP = "list", obsDist = "list", simDist = "list")
)

setMethod("show", "lavbridge", function(object) print.lavbridge(object))
setMethod("summary", "lavbridge", function(object, ...) summary.lavbridge(object, ...))
setMethod("coef", "lavbridge", function(object, ...) coef.lavbridge(object, ...))
setMethod("vcov", "lavbridge", function(object, ...) vcov.lavbridge(object, ...))
setMethod("logLik", "lavbridge", function(object, ...) logLik.lavbridge(object, ...))
setMethod("predict", "lavbridge", function(object, ...) predict.lavbridge(object, ...))

setMethod("update", "lavbridge", function(object, ...) {
  caller <- parent.frame()
  # semTools means a refit by lavaan, as for a baseline model, and passes lavaan's own arguments.
  if (environmentName(topenv(caller)) == "semTools") {
    call <- sys.call()
    call[[2]] <- as_lavaan(object)
    return(eval(call, caller))
  }
  request <- match.call(update.lavbridge, sys.call(), expand.dots = FALSE, envir = caller)
  update_call(object, request, eval(request$evaluate %||% TRUE, caller), caller)
})

setMethod("anova", "lavbridge", function(object, ...) {
  fail("A likelihood ratio test does not apply to posterior means. Use blavCompare().")
})

invisible(lapply(c("fitMeasures", "fitmeasures"), function(generic, where) {
  setMethod(generic, "lavbridge", where = where, function(
      object, fit_measures = "all", baseline_model = NULL, h1_model = NULL, fm_args,
      output = "vector", level = NULL, ...) {
    no_other_arguments(
      "fitMeasures", baseline.model = baseline_model, h1.model = h1_model, output = output,
      level = level, fm.args = !missing(fm_args),
      .fixed = list(
        baseline.model = NULL, h1.model = NULL, output = "vector", level = NULL, fm.args = FALSE
      )
    )
    posterior_fit_measures(object, fit_measures, ...)
  })
}, where = topenv()))

setMethod("show", "blavFitIndices", function(object) show_fit_indices(object))
setMethod("summary", "blavFitIndices", function(object, ...) summary.blavFitIndices(object, ...))
setMethod("show", "blavPPMC", function(object) show_ppmc(object))
setMethod("summary", "blavPPMC", function(object, ...) summary.blavPPMC(object, ...))
