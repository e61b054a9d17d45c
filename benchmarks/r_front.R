# What the R package adds to a warm fit, and how long the PISA page takes in a new process.
#   ./run Rscript benchmarks/r_front.R
suppressMessages(library(lavbridge))
lb <- reticulate::import("lavbridge", convert = FALSE)

median_seconds <- function(fit) {
  fit()
  median(replicate(7, system.time(fit(), gcFirst = FALSE)[["elapsed"]]))
}

# Python times itself, so that none of reticulate's cost counts on its side.
python <- reticulate::py_run_string(local = TRUE, convert = FALSE, "
def median_seconds(cfa, syntax, data, options):
    import statistics, timeit
    return statistics.median(timeit.repeat(lambda: cfa(syntax, data, **options), number=1, repeat=8)[1:])
")

compare <- function(name, syntax, data, python_data, ...) {
  in_r <- median_seconds(function() bcfa(syntax, data, ..., seed = 1))
  in_python <- reticulate::py_to_r(python$median_seconds(lb$cfa, syntax, python_data, list(..., seed = 1)))
  cat(sprintf(
    "%s: warm fit %.3f s from R, %.3f s from Python, difference %.3f s (at most 0.2)\n",
    name, in_r, in_python, in_r - in_python
  ))
}

holzinger <- "visual =~ x1 + x2 + x3 \n textual =~ x4 + x5 + x6 \n speed =~ x7 + x8 + x9"
compare("Holzinger", holzinger, HolzingerSwineford1939, lb$dataset("HolzingerSwineford1939"))

data("data.pisaMath", package = "sirt")
pisa <- "f1 =~ M192Q01 + M406Q01 + M423Q01 + M496Q01 + M564Q01 + M571Q01 + M603Q01"
compare("PISA", pisa, data.pisaMath$data, lb$dataset("data.pisaMath", "sirt"), ordered = TRUE, std_lv = TRUE)

here <- dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
page <- readLines(file.path(here, "..", "docs", "r-pisa.md"))
fence <- startsWith(page, "```")
script <- tempfile(fileext = ".R")
writeLines(c("pdf(NULL)", page[cumsum(fence) %% 2 == 1 & !fence]), script)
Sys.unsetenv("R_SESSION_INITIALIZED")
rscript <- file.path(R.home("bin"), "Rscript")
time <- system.time(status <- system2(rscript, script, stdout = FALSE, stderr = FALSE))
stopifnot(status == 0)
cat(sprintf(
  "PISA page: %.1f s, %.1f s of CPU (under 30)\n", time[["elapsed"]], time[["user.child"]] + time[["sys.child"]]
))
