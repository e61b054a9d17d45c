# Times blavaan or INLAvaan on one case file, and prints the case's entry for it as JSON.
#   Rscript peers.R blavaan|INLAvaan CASE.json [R_LIBRARY]
arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
if (length(arguments) > 2) .libPaths(c(arguments[3], .libPaths()))
suppressMessages(library(peer, character.only = TRUE))

case <- jsonlite::fromJSON(arguments[2])
data <- utils::read.csv(file.path(dirname(arguments[2]), "data", case$data))
options <- as.list(case$options)
names(options) <- gsub("_", ".", names(options))
common <- c(list(model = case$syntax, data = data, meanstructure = TRUE, test = "none"), options)

timed <- function(name, arguments) {
  utils::capture.output(
    seconds <- system.time(fit <- suppressMessages(do.call(name, arguments)))[["elapsed"]]
  )
  list(seconds = seconds, fit = fit)
}

if (peer == "blavaan") {
  settings <- list(
    dp = do.call(dpriors, as.list(case$priors)), n.chains = 4, burnin = 500, sample = 1000,
    seed = 1, bcontrol = list(cores = parallel::detectCores(), refresh = 0)
  )
  run <- timed(paste0("b", case$kind), c(common, settings))
  draws <- simplify2array(lapply(blavInspect(run$fit, "mcmc"), as.matrix))
  table <- run$fit@ParTable
  level <- if (is.null(table$level)) 1 else match(table$level, unique(table$level))
  rows <- data.frame(
    lhs = table$lhs, op = table$op, rhs = table$rhs, group = table$group, level = level,
    mean = table$est, sd = table$se
  )
  result <- list(
    seconds = run$seconds, min_ess = min(apply(draws, 2, posterior::ess_bulk)),
    max_rhat = max(apply(draws, 2, posterior::rhat)), parameters = rows[table$free > 0, ]
  )
} else {
  settings <- list(dp = do.call(priors_for, as.list(case$priors)), verbose = FALSE)
  if (anyNA(data[intersect(names(data), all.names(str2expression(gsub("=~", "~", case$syntax))))])) {
    settings$missing <- "ml"
  }
  timed("acfa", list("f =~ x1 + x2 + x3", lavaan::HolzingerSwineford1939, verbose = FALSE))
  result <- list(seconds = timed(paste0("a", case$kind), c(common, settings))$seconds)
}
cat(jsonlite::toJSON(result, auto_unbox = TRUE, digits = 6), "\n")
