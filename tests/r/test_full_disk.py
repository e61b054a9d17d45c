"""R's session and the earlier file outlive a disk that fills."""

SCRIPT = """
library(lavbridge)
fit <- bsem("dist ~ speed", cars, seed = 1)
signal <- reticulate::import("signal", convert = FALSE)
signal$signal(signal$SIGXFSZ, signal$SIG_IGN) # a real disk sends no signal
resource <- reticulate::import("resource", convert = FALSE)
limits <- resource$getrlimit(resource$RLIMIT_FSIZE)
for (write in c(lb_save, lb_to_rds)) {
  write(fit, "fit")
  earlier <- tools::md5sum("fit")
  for (room in as.integer(c(0, 0.5, 0.99) * file.size("fit"))) {
    resource$setrlimit(resource$RLIMIT_FSIZE, reticulate::tuple(room, limits[1]))
    said <- tryCatch(write(fit, "fit"), lavbridge_error = conditionMessage)
    resource$setrlimit(resource$RLIMIT_FSIZE, limits)
    stopifnot(grepl("Free some space", said), tools::md5sum("fit") == earlier)
  }
}
"""


def test_a_full_disk_is_an_error_that_r_can_catch(rscript, tmp_path):
    rscript(SCRIPT, tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"fit", "script.R"}
