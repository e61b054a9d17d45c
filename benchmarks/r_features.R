# Each feature through R and through Python, at the usual number of rows and at ten times that.
#   ./run Rscript benchmarks/r_features.R
# Peak memory is the rise in the process's resident size, and needs Linux.
suppressMessages(library(lavbridge))
invisible(dpriors())
main <- reticulate::py_run_string("import lavbridge as lb, time", convert = FALSE)

resident <- function(field) {
  line <- grep(field, readLines("/proc/self/status"), value = TRUE)
  as.numeric(gsub("\\D", "", line)) / 1024
}

measured <- function(code) {
  gc()
  writeLines("5", "/proc/self/clear_refs")
  before <- resident("VmRSS")
  seconds <- system.time(suppressWarnings(utils::capture.output(invisible(code))), gcFirst = FALSE)
  c(seconds = seconds[["elapsed"]], megabytes = resident("VmHWM") - before)
}

file <- tempfile()
cfa <- "visual =~ x1 + x2 + x3 \n textual =~ x4 + x5 + x6 \n speed =~ x7 + x8 + x9"
main$file <- file
main$cfa <- cfa

# In R and in Python. The first makes the fit that the others use.
features <- list(
  fit = list(quote(fit <- bcfa(cfa, data, seed = 1, sample = draws)), "fit = lb.cfa(cfa, data, seed=1, draws=draws)"),
  summary = list(quote(summary(fit)), "fit.summary()"),
  standardized = list(quote(standardizedSolution(fit)), "fit.parameters(True)"),
  draws = list(quote(as.matrix(fit)), "fit.draws()"),
  measures = list(quote(fitMeasures(fit)), "fit.fit_measures()"),
  indices = list(quote(blavFitIndices(fit, pD = "dic")), "fit.fit_indices()"),
  `score means` = list(quote(blavPredict(fit, type = "lvmeans")), "fit.scores()"),
  `score draws` = list(quote(blavPredict(fit)), "fit.score_draws()"),
  simulate = list(quote(sampleData(fit, 100)), "fit.simulate(100)"),
  ppmc = list(
    quote(ppmc(fit, thin = 10, discFUN = function(at) colMeans(at@Data@X[[1]]))),
    "fit.ppmc(lambda d: d.mean(), len(fit.draws()) // 10)"
  ),
  loo = list(quote(loo::loo(fit)), "fit.loo()"),
  save = list(quote(lb_save(fit, file)), "fit.save(file)"),
  load = list(quote(lb_load(file)), "lb.load(file)")
)

run <- function(times, draws, show) {
  rows <- HolzingerSwineford1939[rep(1:301, times), paste0("x", 1:9)]
  set.seed(1)
  scope <- list2env(list(data = rows + rnorm(9 * nrow(rows), 0, 0.1), draws = draws))
  main$data <- scope$data
  main$draws <- draws
  for (name in names(features)) {
    in_r <- measured(eval(features[[name]][[1]], scope))
    in_python <- measured(reticulate::py_run_string(features[[name]][[2]], convert = FALSE))
    if (show) cat(sprintf(
      "%-13s N = %4d: R %6.2f s, %5.0f MB; Python %6.2f s, %5.0f MB\n",
      name, nrow(rows), in_r[1], in_r[2], in_python[1], in_python[2]
    ))
  }
}

run(1, 30L, show = FALSE)
run(1, 1000L, show = TRUE)
run(10, 1000L, show = TRUE)
