holzinger <- lavaan::HolzingerSwineford1939
visual <- "visual =~ x1 + x2 + x3"

# Most tests are about shapes and names, for which a few draws do.
quick <- function(fitting, ..., sample = 50, n.chains = 2, seed = 1) {
  suppressWarnings(
    fitting(..., sample = sample, n.chains = n.chains, seed = seed, cores = 1),
    classes = "lavbridge_convergence_warning"
  )
}

expect_same_draws <- function(fit, expected) expect_identical(as.matrix(fit), as.matrix(expected))

printed <- function(code) paste(utils::capture.output(code), collapse = "\n")

# Shared fits are made when first used.
delayedAssign("two_factors", bcfa(
  "visual =~ x1 + a*x2 + b*x3 \n textual =~ x4 + x5 + x6 \n ab := a*b", holzinger,
  seed = 1, cores = 1
))

delayedAssign("one_factor", quick(bcfa, visual, holzinger))

# The schools alternate, row 3 has a hole, and row 5 is dropped.
ragged <- holzinger[c(rbind(1:60, 201:260)), ]
ragged$x2[3] <- NA
ragged[5, c("x1", "x2", "x3")] <- NA
delayedAssign("two_groups", quick(
  bcfa, visual, ragged, group = "school", group.equal = c("loadings", "intercepts")
))

items <- as.data.frame(lapply(holzinger[c("x4", "x5", "x6")], function(x) {
  cut(x, c(-Inf, stats::quantile(x, c(0.3, 0.7)), Inf), c("low", "mid", "high"))
}))
delayedAssign("ordinal", quick(bcfa, "f =~ x4 + x5 + x6", items, ordered = TRUE, std.lv = TRUE))

clustered <- lavaan::Demo.twolevel[lavaan::Demo.twolevel$cluster <= 30, ]
delayedAssign("two_levels", quick(
  bsem, "level: 1 \n fw =~ y1 + y2 + y3 \n level: 2 \n fb =~ y1 + y2 + y3", clustered, cluster = "cluster"
))
