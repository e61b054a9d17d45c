test_that("each function has lavaan's defaults and options", {
  free_names <- function(fit) names(coef(fit))
  growth <- "i =~ 1*t1 + 1*t2 + 1*t3 \n s =~ 0*t1 + 1*t2 + 2*t3"
  expect_identical(
    free_names(quick(bgrowth, growth, lavaan::Demo.growth)),
    free_names(lavaan::growth(growth, lavaan::Demo.growth))
  )
  options <- list(visual, holzinger, auto.var = TRUE, std.lv = TRUE, int.ov.free = TRUE)
  expect_identical(
    free_names(do.call(quick, c(blavaan, options))),
    free_names(do.call(lavaan::lavaan, c(options, meanstructure = TRUE)))
  )
  expect_identical(free_names(two_groups), free_names(as_lavaan(two_groups)))
})

test_that("dpriors() gives blavaan's priors, and no dp gives those that follow the units", {
  expect_named(dpriors(), c("nu", "alpha", "lambda", "beta", "theta", "psi", "rho", "ibpsi", "tau"))
  priors <- function(...) {
    printed(table <- summary(quick(bcfa, visual, holzinger, prisamp = TRUE, ...)))
    table$prior[table$op == "~1"][1]
  }
  expect_identical(priors(dp = dpriors(lambda = "normal(1,.5)")), "normal(0,32)")
  expect_match(priors(), "^normal\\(4.9")
  expect_identical(priors(dp = c(lambda = "normal(1,.5)")), priors())
  expect_error(dpriors(lamda = "normal(0,1)"), "Did you mean 'lambda'")
  expect_error(dpriors("normal(0,1)"), "named")
  expect_error(dpriors(ibpsi = "wishart(5,iden)"), "ibpsi")
})

test_that("prisamp draws from the prior", {
  fit <- bcfa(visual, holzinger, dp = dpriors(lambda = "normal(3,.1)"), prisamp = TRUE, seed = 1)
  loading <- as.matrix(fit)[, "visual=~x2"]
  expect_equal(c(mean(loading), sd(loading)), c(3, 0.1), tolerance = 0.005)
  expect_match(printed(summary(fit)), "Pri.SD")
})

test_that("sampling arguments are honoured", {
  fit <- quick(
    bcfa, visual, holzinger,
    n.chains = 3, burnin = 70, sample = 20, target = "gibbs", save.lvs = TRUE, test = "none",
    bcontrol = list(refresh = 0)
  )
  expect_identical(dim(as.array(fit)), c(20L, 3L, 9L))
  expect_match(printed(fit), "Gibbs.*after 70 of warm-up")
})

test_that("set.seed() fixes a fit that has no seed", {
  draw <- function(seed) withr::with_seed(seed, as.matrix(quick(bcfa, visual, holzinger, seed = NULL)))
  expect_identical(draw(1), draw(1))
  expect_false(identical(draw(1), draw(2)))
})

test_that("an argument that would not be honoured is an error that names it", {
  refused <- list(
    wiggle = "loadings", wiggle.sd = 0.2, mcmcextra = list(), inits = "prior", adapt = 10,
    target = "jags", target = "vb", test = "bootstrap", estimator = "ML", std.ov = TRUE,
    std.lv = NA, do.fit = FALSE, thin = 2, kind = "sem", backend = "nuts", prisamp = "yes"
  )
  for (i in seq_along(refused)) {
    call <- c(list(visual, holzinger), refused[i])
    expect_error(do.call(bcfa, call), names(refused)[i], class = "lavbridge_model_error")
  }
  expect_error(bcfa(visual, holzinger, bcontrol = list(adapt_delta = 0.9)), "bcontrol\\$adapt_delta")
  expect_error(bcfa(visual, holzinger, TRUE), "must be named")
  expect_error(bcfa(visual, holzinger, std.lv = TRUE, std_lv = FALSE), "twice")
  expect_error(bcfa(holzinger, visual), "lavaan syntax")
})

test_that("Python's errors and warnings are plain R conditions", {
  error <- expect_error(bcfa("f =~ X1 + x2 + x3", holzinger), class = "lavbridge_data_error")
  expect_match(conditionMessage(error), "^The model names 'X1'.*Did you mean 'x1'\\?$")
  expect_warning(
    fit <- bcfa(visual, holzinger, sample = 10, seed = 1, cores = 1),
    "did not converge", class = "lavbridge_convergence_warning"
  )
  expect_false(blavInspect(fit, "converged"))
  expect_match(printed(summary(fit, header = FALSE)), "NOT CONVERGED")
})

test_that("a lavaan object, a table or lines stand in for syntax", {
  ml <- lavaan::cfa(
    visual, ragged[-5, ],
    group = "school", group.equal = c("loadings", "intercepts"), missing = "ml"
  )
  from_object <- quick(bcfa, ml, ragged)
  expect_equal(as.matrix(from_object), as.matrix(two_groups), tolerance = 1e-6)
  expect_same_draws(quick(bcfa, ml), from_object)
  expect_same_draws(quick(bcfa, lavaan::parTable(ml), ragged, group = "school"), from_object)
  expect_same_draws(quick(bcfa, c("visual =~ x1 +", "x2 + x3"), holzinger), one_factor)
})

test_that("sample moments stand in for the rows", {
  groups <- split(holzinger[c("x1", "x2", "x3")], holzinger$school)[c("Pasteur", "Grant-White")]
  fit <- quick(
    bcfa, visual,
    sample.cov = lapply(groups, cov), sample.mean = lapply(groups, colMeans), sample.nobs = sapply(groups, nrow)
  )
  expect_equal(coef(fit), coef(quick(bcfa, visual, holzinger, group = "school")), tolerance = 0.05)
  expect_match(printed(summary(fit)), "Group 2 \\[Grant-White\\]")
  expect_length(coef(quick(bcfa, visual, sample.cov = cov(groups[[1]]), sample.nobs = 156)), 6)
  expect_error(bcfa(visual, sample.cov = diag(3), sample.nobs = 50), "dimnames")
})

test_that("a fit inside a function finds its arguments and leaves the workspace as it was", {
  state <- function() list(as.list(globalenv(), all.names = TRUE), search(), options("OutDec", "warn"))
  before <- state()
  fits <- lapply(c(TRUE, FALSE), function(scaled) {
    rows <- holzinger
    fit <- suppressWarnings(bcfa(visual, rows, std.lv = scaled, sample = 50, n.chains = 2, seed = 1))
    suppressWarnings(update(fit, std.lv = !scaled))
  })
  expect_same_draws(fits[[1]], one_factor)
  expect_true("visual=~x1" %in% names(coef(fits[[2]])))
  expect_identical(state(), before)
})
