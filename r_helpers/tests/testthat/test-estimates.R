test_that("coef, vcov and the tables describe the same draws", {
  draws <- as.matrix(blavInspect(two_factors, "mcmc"))
  free <- draws[, colnames(draws) != "ab"]
  expect_equal(unclass(coef(two_factors)), colMeans(free))
  expect_equal(unclass(vcov(two_factors)), cov(free))
  expect_equal(stats::coef(two_factors), coef(two_factors))
  table <- parameterEstimates(two_factors, level = 0.9)
  expect_named(table, c("lhs", "op", "rhs", "label", "est", "se", "ci.lower", "ci.upper"))
  product <- draws[, "a"] * draws[, "b"]
  expect_equal(
    unlist(table[table$op == ":=", 5:8], use.names = FALSE),
    c(mean(product), sd(product), quantile(product, c(0.05, 0.95), names = FALSE))
  )
  expect_identical(nrow(parameterEstimates(two_factors, remove_def = TRUE, remove.nonfree = TRUE)), 19L)
  expect_error(parameterEstimates(two_factors, boot.ci.type = "bca"), "boot.ci.type")
  expect_error(parameterEstimates(two_factors, level = 95), "between 0 and 1")
})

test_that("tables have lavaan's rows and identifying columns", {
  for (fit in list(two_groups, two_levels, ordinal)) {
    ours <- parameterEstimates(fit)
    theirs <- parameterEstimates(as_lavaan(fit))
    expect_named(ours, setdiff(names(theirs), c("z", "pvalue")))
    expect_identical(paste(ours$lhs, ours$op, ours$rhs), paste(theirs$lhs, theirs$op, theirs$rhs))
    expect_equal(ours$est[ours$op != "~*~"], theirs$est[ours$op != "~*~"])
  }
  # lavaan takes a scale at the means, where ours is a mean over the draws.
  loadings <- as.matrix(ordinal)[, paste0("f=~", names(items))]
  scales <- subset(parameterEstimates(ordinal), op == "~*~")$est
  expect_equal(scales, unname(colMeans(1 / sqrt(1 + loadings^2))))
})

test_that("standardized draws are lavaan's solution at each draw", {
  draws <- standardizedPosterior(two_groups)
  expect_identical(colnames(draws)[c(1, ncol(draws))], c("visual=~x1.g1", "visual~1.g2"))
  raw <- as.matrix(two_groups)
  by_factor <- standardizedPosterior(two_groups, type = "std.lv")
  expect_equal(by_factor[, "visual=~x2.g2"], raw[, "visual=~x2.g2"] * sqrt(raw[, "visual~~visual.g2"]))
  total <- by_factor[, "visual=~x2.g2"]^2 + raw[, "x2~~x2.g2"]
  expect_equal(draws[, "visual=~x2.g2"], by_factor[, "visual=~x2.g2"] / sqrt(total))
  for (type in c("std.all", "std.lv")) {
    table <- standardizedSolution(two_groups, type = type)
    expect_named(table, c("lhs", "op", "rhs", "group", "label", "est.std", "se", "ci.lower", "ci.upper"))
    expected <- apply(standardizedPosterior(two_groups, type = type), 2, quantile, 0.975, names = FALSE)
    expect_equal(table$ci.upper, unname(expected))
  }
})

test_that("summary prints blavaan's columns and returns its table", {
  summary_table <- function(...) summary(two_factors, header = FALSE, estimates = FALSE, ...)
  text <- printed(table <- summary(
    two_factors,
    standardized = TRUE, rsquare = TRUE, neff = TRUE, postmedian = TRUE, postmode = TRUE, hpd = TRUE
  ))
  expect_match(text, "^lavbridge posterior: converged")
  expect_match(text, "Estimate +Post.SD +pi.lower +pi.upper +Std.lv +Std.all +std.lower +std.upper +Rhat +neff +Prior")
  expect_no_match(text, "NA")
  solution <- standardizedSolution(two_factors)
  expect_equal(summary_table(standardized = TRUE)$std.lower[1:6], solution$ci.lower[1:6])
  marker <- as.matrix(two_factors, standardized = "std.lv")[, "visual=~x1"]
  expect_equal(marker, sqrt(as.matrix(two_factors)[, "visual~~visual"]))
  expect_equal(summary_table(standardized = "std.lv")$std.upper[1], quantile(marker, 0.975, names = FALSE))
  expect_error(summary(two_factors, standardized = "std"), "std.nox")
  expect_equal(table$pi.lower[2], blavInspect(two_factors, "hpd")[["a", "lower"]])
  expect_equal(table$Post.Mode[2], table$est[2], tolerance = 0.1)
  r2 <- table[table$op == "r2", ]
  expect_equal(r2$est, unname(lavaan::lavInspect(two_factors, "rsquare")[r2$lhs]), tolerance = 0.02)
  expect_match(printed(base::summary(two_levels, rsquare = TRUE)), "Level 2 \\[between\\]")
  # A hundred draws are too few for the measures themselves.
  text <- suppressWarnings(printed(summary(ordinal, fit.measures = TRUE)), classes = "lavbridge_warning")
  expect_match(text, "looic.*Thresholds")
  expect_error(summary(two_factors, bf = TRUE), "bf")
})

test_that("blavInspect has blavaan's shapes, with the values of coda and posterior", {
  chains <- blavInspect(two_factors, "mcmc")
  names <- c(names(coef(two_factors)), "ab")
  expect_s3_class(chains, "mcmc.list")
  expect_identical(c(coda::nchain(chains), coda::niter(chains)), c(4L, 1000L))
  expect_identical(coda::varnames(chains), names)
  each <- function(fun) stats::setNames(apply(as.array(two_factors), 3, fun), names)
  expect_equal(blavInspect(two_factors, "postmean"), each(mean))
  expect_equal(blavInspect(two_factors, "Rhat"), each(posterior::rhat), tolerance = 1e-3)
  expect_equal(blavInspect(two_factors, "neff"), suppressWarnings(each(posterior::ess_bulk)), tolerance = 0.02)
  expect_equal(
    blavInspect(two_factors, "hpd", prob = 0.8),
    coda::HPDinterval(coda::mcmc(as.matrix(chains)), 0.8)
  )
  expect_identical(blavInspect(two_groups, "ngroups"), 2L)
  expect_error(blavInspect(two_factors, "mcobj"), "not supported")
  expect_error(blavInspect(two_factors, "rhat", level = 2), "level")
})

test_that("blavInspect gives lavaan's matrices, also where no lavaan object stands for the fit", {
  plain <- function(blocks) lapply(unname(blocks), lapply, unclass)
  for (what in c("free", "est")) {
    expect_equal(lavbridge:::model_matrices(two_groups, what), plain(blavInspect(two_groups, what)))
  }
  logistic <- quick(bcfa, "f =~ x4 + x5 + x6", items, ordered = TRUE, link = "logit")
  expect_equal(blavInspect(logistic, "est")$lambda[["x5", "f"]], coef(logistic)[["f=~x5"]])
  expect_equal(blavInspect(logistic, "free")$lambda[, "f"], c(x4 = 0, x5 = 1, x6 = 2))
})

test_that("the summary shows medians under a weak marker, and says so", {
  set.seed(1)
  data <- transform(holzinger, noise = rnorm(nrow(holzinger)))
  fit <- quick(bcfa, "f =~ noise + x4 + x5 + x6", data, sample = 1000, n.chains = 4)
  text <- printed(result <- summary(fit, header = FALSE, postmedian = TRUE))
  expect_match(text, "marker of f is weak")
  expect_equal(result$est[2:4], result$Post.Med[2:4])
})
