# R's side of features.py, which gives it the name of a job and a file.
suppressMessages(library(lavbridge))
name <- commandArgs(TRUE)[1]
path <- commandArgs(TRUE)[2]

fit_and_summarize <- function(job) {
  data <- lapply(job$files, read.csv)
  fit <- if (nzchar(job$model)) {
    do.call(bsem, c(list(job$model, data), job$options))
  } else {
    do.call(bcdm, c(list(data[[1]], read.csv("q.csv")), job$options))
  }
  summary(fit)
}

invisible(switch(name,
  fit = fit_and_summarize(jsonlite::fromJSON(path)),
  save = lb_save(lb_load(path), "again.nc"),
  measures = fitMeasures(lb_load(path)),
  loo = loo::loo(lb_load(path)),
  scores = write.csv(blavPredict(lb_load(path), type = "lvmeans"), "scores.csv"),
  # Every fourth draw makes about the 1,000 data sets of Python's check.
  check = ppmc(lb_load(path), thin = 4, discFUN = function(at) colMeans(at@Data@X[[1]])),
  report = lb_report(lb_load(path), "report.html")
))
