test_that("discFUN gets a lavaan object with the draw and with the data or a replicate", {
  checks <- ppmc(two_groups, discFUN = list(
    second = function(fit) fit@Data@X[[2]],
    loading = function(fit) if (is(fit, "lavaan")) fit@Model@GLIST$lambda[2, 1]
  ))
  expect_identical(checks@dims, list(second = c(60L, 3L), loading = 1L))
  expect_identical(checks@obsDist$second[[7]], unname(as.matrix(ragged[c(FALSE, TRUE), c("x1", "x2", "x3")])))
  expect_equal(unlist(checks@simDist$loading), as.matrix(two_groups)[, "visual=~x2"])
  above <- Reduce("+", Map(">", checks@simDist$second, checks@obsDist$second))
  expect_equal(checks@PPP$second, above / 100)
})

test_that("complete data have the replicates of sampleData()", {
  checks <- ppmc(one_factor, discFUN = function(fit) fit@Data@X[[1]])
  expect_identical(checks@simDist[[1]][[7]], unname(sampleData(one_factor)[[7]][[1]]))
})

test_that("dropout that depends on earlier answers is no misfit", {
  left <- holzinger[c("x4", "x5", "x6")]
  left[left$x4 > stats::median(left$x4), c("x5", "x6")] <- NA
  coarse <- items
  coarse[coarse$x4 == "high", "x6"] <- NA
  nested <- clustered
  nested$y3[nested$y1 > 0] <- NA
  fits <- list(
    quick(bcfa, "f =~ x4 + x5 + x6", left),
    quick(bcfa, "f =~ x4 + x5 + x6", coarse, ordered = TRUE, std.lv = TRUE),
    quick(bsem, "level: 1 \n fw =~ y1 + y2 + y3 \n level: 2 \n fb =~ y1 + y2 + y3", nested, cluster = "cluster")
  )
  for (fit in fits) {
    means <- ppmc(fit, discFUN = function(at) colMeans(at@Data@X[[1]]))@PPP[[1]]
    expect_true(all(means > 0.2 & means < 0.8))
    moments <- ppmc(fit, thin = 25, discFUN = function(at) {
      c(fitMeasures(at, c("chisq", "srmr")), unlist(lavaan::lavTech(at, "sampstat"))[3])
    })
    observed <- do.call(rbind, moments@obsDist[[1]])
    expect_true(all(is.finite(observed)))
    expect_length(unique(observed[, 3]), 4)
  }
})

test_that("lavaan's measures are those of each draw and data set", {
  discrepancy <- function(fit) {
    x <- fit@Data@X[[1]]
    implied <- fitted(fit)
    spread <- cov(x) * 300 / 301
    ratio <- solve(implied$cov, spread + tcrossprod(colMeans(x) - implied$mean))
    by_hand <- 301 * (sum(diag(ratio)) - log(det(spread) / det(implied$cov)) - 6)
    c(fitMeasures(fit, "chisq"), by_hand = by_hand)
  }
  checks <- ppmc(two_factors, thin = 250, discFUN = discrepancy)
  values <- do.call(rbind, c(checks@obsDist$discFUN1, checks@simDist$discFUN1))
  expect_equal(values[, "chisq"], values[, "by_hand"], tolerance = 1e-6)
  expect_length(unique(values[, "chisq"]), 32)
  default <- ppmc(two_factors, thin = 250)
  expect_equal(sapply(default@simDist$fit.indices, "[[", "chisq"), values[17:32, "chisq"])
  expect_identical(rownames(summary(default)), c("srmr", "chisq"))
})

test_that("only lavaan's measures are thinned by default", {
  local_mocked_bindings(discrepancies = function(object, functions, draws) stop(length(draws), " draws"))
  expect_error(ppmc(two_factors), "^1000 draws")
  expect_error(ppmc(one_factor), "^100 draws")
  expect_error(ppmc(two_factors, discFUN = coef), "^4000 draws")
})

test_that("ordinal, incomplete and two-level replicates get their own sample statistics", {
  for (fit in list(ordinal, two_groups, two_levels)) {
    checks <- ppmc(fit, thin = 50, discFUN = function(at) {
      c(unlist(lavaan::lavTech(at, "sampstat"))[2], coef(at)[1], fitMeasures(at, "chisq"))
    })
    observed <- do.call(rbind, checks@obsDist[[1]])
    replicated <- do.call(rbind, checks@simDist[[1]])
    expect_identical(observed[[1, 1]] == observed[[2, 1]], !anyNA(fit@Data@X, recursive = TRUE))
    expect_true(all(observed[, 1] != replicated[, 1]) && all(is.finite(replicated)))
    expect_equal(replicated[, 2], as.array(fit)[1, , 1], ignore_attr = TRUE)
  }
})

test_that("summaries and plots have blavaan's shapes", {
  data <- function(fit) structure(fit@Data@X[[1]], dimnames = list(NULL, c("x1", "x2", "x3")))
  checks <- ppmc(one_factor, discFUN = list(
    vector = function(fit) colMeans(data(fit)), scalar = function(fit) max(data(fit)),
    matrix = function(fit) cov(data(fit))
  ))
  centre <- c("EAP", "Median", "MAP", "SD", "lower", "upper")
  expect_named(summary(checks), c(centre, "PPP_sim_GreaterThan_obs", "PPP_sim_LessThan_obs"))
  expect_equal(summary(checks)$MAP, unname(colMeans(holzinger[c("x1", "x2", "x3")])))
  expect_named(summary(checks, "scalar"), c(centre, "PPP_sim>obs", "PPP_sim<obs"))
  expect_equal(summary(checks, 3, dist = "sim")$EAP, Reduce("+", checks@simDist$matrix) / 100)
  table <- summary(checks, "matrix", to.data.frame = TRUE, diag = FALSE, sort.by = "EAP")
  expect_identical(table$moment, c("x1~~x2", "x2~~x3", "x1~~x3"))
  expect_match(printed(checks), "matrix \\(3 x 3\\)")
  withr::local_pdf(NULL)
  expect_no_error({
    plot(checks, element = "x2", central.tendency = "mean")
    hist(checks, discFUN = "matrix", element = c("x1", "x3"))
    pairs(checks, "matrix", 1:2, 1:2)
  })
  expect_error(plot(checks, element = "x9"), "element")
  expect_error(ppmc(one_factor, discFUN = function(fit) "text"), "numeric")
})

test_that("a replicate has its own response patterns", {
  checks <- ppmc(ordinal, thin = 50, discFUN = function(fit) {
    c(nrow(fit@Data@Rp[[1]]$pat), nrow(unique(fit@Data@X[[1]])), max(as.numeric(rownames(fit@Data@Rp[[1]]$pat))),
      max(table(fit@Data@X[[1]] %*% c(1, 10, 100))))
  })
  for (counts in checks@simDist[[1]]) expect_equal(counts[c(1, 3)], counts[c(2, 4)])
})

test_that("discFUN gets each imputation's own draws, from which its replicates come", {
  frames <- lapply(c(0, 1, 2), function(shift) transform(holzinger, x1 = x1 + shift))
  pooled <- quick(bsem, "x1 ~ x2", frames, sample = 20)
  intercept <- function(fit) with(fit@ParTable, est[lhs == "x1" & op == "~1"])
  own <- lapply(lb_imputations(pooled), function(fit) as.matrix(fit)[, "x1~1"])
  expect_equal(unlist(ppmc(pooled, discFUN = intercept)@simDist, use.names = FALSE), unname(unlist(own)))
})
