test_that("lavaan and semTools take a fit for the lavaan object at its means", {
  real <- as_lavaan(two_factors)
  expect_true(isS4(real) && is(two_factors, "lavaan") && inherits(two_factors, "lavaan"))
  expect_equal(coef(real), coef(two_factors))
  expect_identical(fitted(two_factors), fitted(real))
  expect_identical(stats::residuals(two_factors), residuals(real))
  expect_identical(lavaan::lavPredict(two_factors), lavaan::lavPredict(real))
  expect_identical(lavaan::lavResiduals(two_factors)$cov, lavaan::lavResiduals(real)$cov)
  expect_identical(semTools::compRelSEM(two_factors), semTools::compRelSEM(real))
  expect_identical(semTools::AVE(ordinal), semTools::AVE(as_lavaan(ordinal)))
  expect_identical(semTools::nullRMSEA(two_factors, silent = TRUE), semTools::nullRMSEA(real, silent = TRUE))
  # lavaan's own table would have normal-theory intervals, so it must come without any.
  expect_false("ci.lower" %in% names(lavaan::parameterEstimates(two_factors)))
  expect_error(anova(two_factors, one_factor), "blavCompare")
})

test_that("changing a slot leaves the fit as it was", {
  copy <- one_factor
  copy@Options$se <- "none"
  expect_identical(c(copy@Options$se, one_factor@Options$se == "none"), c("none", "FALSE"))
})

test_that("data that lavaan refuses are fitted", {
  model <- paste("f =~", paste0("x", 1:9, collapse = " + "))
  fit <- suppressWarnings(quick(bcfa, model, holzinger[1:7, ], dp = dpriors(lambda = "normal(1,.5)")))
  expect_match(printed(summary(fit, standardized = TRUE)), "Std.all.*x9")
  expect_length(ppmc(fit, thin = 25, discFUN = function(at) colMeans(at@Data@X[[1]]))@PPP[[1]], 9)
  expect_error(as_lavaan(fit), class = "lavbridge_data_error")
})

test_that("posterior and bayesplot take a fit", {
  draws <- posterior::as_draws(two_groups)
  expect_identical(dim(draws), c(50L, 2L, length(coef(two_groups))))
  expect_equal(posterior::summarise_draws(two_groups, "mean")$mean, as.vector(coef(two_groups)), ignore_attr = TRUE)
  expect_identical(posterior::as_draws_df(two_groups)[["x1~~x1.g2"]], as.data.frame(two_groups)[["x1~~x1.g2"]])
  expect_identical(
    as.vector(draws[, 2, "x1~~x1"]), as.vector(blavInspect(two_groups, "mcmc")[[2]][, "x1~~x1"])
  )
  expect_equal(bayesplot::mcmc_intervals_data(one_factor, point_est = "mean")$m, as.vector(coef(one_factor)))
  expect_equal(bayesplot::rhat(one_factor), blavInspect(one_factor, "rhat"))
  picture <- plot(two_factors, pars = 1:2, showplot = FALSE)
  expect_identical(levels(picture$data$parameter), c("visual=~x2", "visual=~x3"))
  expect_identical(nrow(plot(two_factors, c("a", "ab"), "intervals", showplot = FALSE)$data), 2L)
  expect_error(plot(two_factors, 99), "99")
})

test_that("a fit comes back from saveRDS and from lb_save", {
  path <- withr::local_tempfile()
  saveRDS(ordinal, path)
  restored <- readRDS(path)
  restored$about <- list() # as if another version had kept other facts
  lb_save(ordinal, path)
  for (fit in list(restored, lb_load(path))) {
    expect_same_draws(fit, ordinal)
    expect_identical(sampleData(fit, 1), sampleData(ordinal, 1))
    expect_equal(fitted(fit), fitted(ordinal))
  }
  lb_to_rds(one_factor, path)
  expect_equal(coef(readRDS(path)$lavaan), coef(one_factor))
  expect_error(lb_load(path), class = "lavbridge_data_error")
})

test_that("the rest of the Python API gives data frames", {
  table <- as_python(ordinal)$irt()
  expect_type(table$item, "character")
  expect_setequal(table$item, names(items))
  expect_identical(rownames(as_python(one_factor)$scores()), as.character(1:301))
  expect_identical(rownames(as_python(two_groups)$scores()), as.character(seq_len(120)[-5]))
  study <- reticulate::import("lavbridge")$power("y ~ 0.3*x", "y ~ x", n = 50L, replications = 2L, seed = 1L, cores = 1L)
  expect_identical(study$table$parameter[1], "y~x")
})

test_that("lavaan's warnings come with its object", {
  blank <- cbind(items, age = seq_len(nrow(items)) %% 5)
  blank[3, names(items)] <- NA
  fit <- quick(bsem, paste("f =~", paste(names(items), collapse = " + "), "\n f ~ age"), blank, ordered = TRUE)
  expect_warning(as_lavaan(fit), "lavaan: some cases are empty", class = "lavbridge_warning")
})
