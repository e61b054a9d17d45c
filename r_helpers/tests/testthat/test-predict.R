test_that("scores are on their own rows, in every shape", {
  means <- blavInspect(two_groups, "lvmeans")
  expect_identical(dimnames(means), list(as.character(seq_len(120)[-5]), "visual"))
  theirs <- lavaan::lavPredict(two_groups, assemble = TRUE)
  expect_gt(cor(means[, 1], theirs$visual), 0.995)
  chains <- blavInspect(two_groups, "lvs")
  expect_identical(coda::varnames(chains)[c(1, 119)], c("eta[1,1]", "eta[119,1]"))
  expect_gt(cor(colMeans(as.matrix(chains)), means[, 1]), 0.98)
  expect_equal(predict(two_groups)[[53]][, 1], chains[[2]][3, ], ignore_attr = TRUE)
  expect_equal(blavPredict(two_groups, ragged[c(2, 1), ], "lvmeans")[, 1], means[2:1, 1], ignore_attr = TRUE)
})

test_that("scores of several factors run over the cases first", {
  one_draw <- blavPredict(two_factors)[[1]]
  expect_identical(dimnames(one_draw), list(NULL, c("visual", "textual")))
  expect_identical(blavInspect(two_factors, "lvs")[[1]][[1, "eta[7,2]"]], one_draw[[7, "textual"]])
})

test_that("clusters are scored at level 2", {
  expect_identical(dimnames(blavInspect(two_levels, "lvmeans", level = 2)), list(as.character(1:30), "fb"))
  expect_identical(coda::varnames(blavInspect(two_levels, "lvs", level = 2))[30], "eta_b[30,1]")
  expect_error(blavPredict(two_levels, type = "yhat"), "two-level")
})

test_that("yhat follows from the draw's scores, and ypred adds its residuals", {
  fit <- quick(bsem, "visual =~ x1 + x2 + x3 \n x2 ~ ageyr \n x1 ~~ 0.2*x3", holzinger)
  draws <- as.matrix(fit)
  yhat <- blavPredict(fit, type = "yhat")
  scores <- blavPredict(fit)[[9]][, 1]
  expected <- draws[9, "x2~1"] + draws[9, "visual=~x2"] * scores + draws[9, "x2~ageyr"] * holzinger$ageyr
  expect_equal(yhat[[9]][, "x2"], expected)
  expect_equal(yhat[[9]][, "ageyr"], holzinger$ageyr)
  residuals <- do.call(rbind, Map("-", blavPredict(fit, type = "ypred"), yhat))
  expect_equal(var(residuals[, "x2"]), mean(draws[, "x2~~x2"]), tolerance = 0.03)
  expect_equal(cov(residuals)["x1", "x3"], 0.2, tolerance = 0.1)
})

test_that("ymis draws the holes", {
  expect_identical(dimnames(blavPredict(two_groups, type = "ymis")), list(NULL, "x2[3]"))
  new <- items[c(which(items$x4 == "high" & items$x5 == "high")[1], 2), ]
  new$x6[1] <- NA
  cells <- blavPredict(ordinal, new, "ymis")
  expect_true(all(cells %in% 1:3) && mean(cells) > 2.3)
  expect_error(blavPredict(one_factor, type = "ymis"), "no missing")
})

test_that("sampleData gives a list of groups for each set, with the data's holes", {
  sets <- sampleData(two_groups, simplify = TRUE)
  expect_length(sets, 100)
  expect_identical(lapply(sets[[1]], function(x) unname(is.na(x))), lapply(two_groups@Data@X, is.na))
  expect_length(sampleData(ordinal, 2)[[1]], 1)
  expect_setequal(sampleData(ordinal, 1, simplify = TRUE)[[1]], 1:3)
  link <- sampleData(ordinal, 1, type = "link", simplify = TRUE)[[1]]
  expect_true(identical(dim(link), c(301L, 3L)) && all(link %% 1 != 0))
  expect_error(sampleData(ordinal, 101), "nrep")
  expect_error(sampleData(ordinal, conditional = TRUE), "conditional")
})
