test_that("groups are in lavaan's order, whatever the column's type", {
  code <- ifelse(holzinger$school == "Pasteur", 7L, 2L)
  columns <- list(
    code, as.double(code), as.character(code), factor(code, c(2, 5, 7)), ordered(code),
    haven::labelled(code, c(Pasteur = 7L, Grant = 2L))
  )
  fits <- lapply(columns, function(x) {
    data <- holzinger
    data$g <- x
    quick(bcfa, visual, data, group = "g")
  })
  labels <- lavaan::lavInspect(lavaan::cfa(visual, cbind(holzinger, g = code), group = "g"), "group.label")
  for (fit in fits) {
    expect_same_draws(fit, fits[[1]])
    expect_match(printed(fit), sprintf("group %s +156\n.*group %s +145", labels[1], labels[2]))
  }
  reordered <- quick(bcfa, visual, cbind(holzinger, g = code), group = "g", group.label = c(2, 7))
  expect_identical(blavInspect(reordered, "nobs"), c(145L, 156L))
})

test_that("tibbles, data.tables, labelled columns and integer NA are as the plain frame", {
  plain <- round(10 * holzinger[c("x1", "x2", "x3")])
  plain$x2[c(2, 40)] <- NA
  integers <- as.data.frame(lapply(plain, as.integer))
  labelled <- plain
  labelled$x1 <- haven::labelled(plain$x1, c(lowest = 0), label = "Visual perception")
  labelled$x2 <- haven::labelled_spss(replace(plain$x2, c(2, 40), -99), na_values = -99)
  odd <- plain
  odd$x1 <- as.matrix(plain$x1)
  odd$x3 <- bit64::as.integer64(plain$x3)
  odd[c("item 1", "x", "when")] <- list("text", as.list(seq_len(301)), Sys.Date())
  expected <- quick(bcfa, visual, plain)
  others <- list(
    tibble::as_tibble(plain), data.table::as.data.table(integers), integers, labelled, odd, as.matrix(plain)
  )
  for (data in others) expect_same_draws(quick(bcfa, visual, data), expected)
  expect_error(bcfa("f =~ x1 + x2 + x", odd), "list or matrix", class = "lavbridge_data_error")
})

test_that("a factor of two levels is 0 and 1, and an ordinal one keeps its order", {
  numbers <- transform(holzinger, school = as.integer(school) - 1)
  expect_same_draws(quick(bsem, "x1 ~ school", holzinger), quick(bsem, "x1 ~ school", numbers))
  codes <- as.data.frame(lapply(items, as.integer))
  expect_same_draws(quick(bcfa, "f =~ x4 + x5 + x6", codes, ordered = names(codes), std.lv = TRUE), ordinal)
  nominal <- transform(holzinger, ageyr = factor(ageyr))
  expect_error(bsem("ageyr ~ x1", nominal), "unordered factor", class = "lavbridge_data_error")
})

test_that("factors, text and labelled codes that predict are dummies", {
  code <- rep_len(1:3, 301)
  words <- c("east", "north", "west")
  by_hand <- transform(holzinger, r.north = +(code == 2), r.west = +(code == 3))
  expected <- quick(bsem, "x1 ~ r.north + r.west", by_hand)
  with_r <- function(x) `[[<-`(holzinger, "r", value = x)
  for (x in list(words[code], factor(words[code]), haven::labelled(code, setNames(1:3, words)))) {
    fit <- quick(bsem, "x1 ~ r", with_r(x))
    expect_same_draws(fit, expected)
    expect_equal(dim(blavPredict(fit, with_r(x)[2:3, ], "yhat")[[1]]), c(2, 3))
  }
  expect_match(printed(summary(fit)), "Reference level of r +east")
  expect_true("x1~r.east" %in% names(coef(quick(bsem, "x1 ~ r", with_r(factor(words[code], rev(words)))))))
  rated <- haven::labelled(code, c(never = 1, sometimes = 2, always = 3))
  expect_same_draws(quick(bsem, "x1 ~ r", with_r(rated)), quick(bsem, "x1 ~ r", with_r(code)))
  fit <- quick(bsem, "x4 ~ r", cbind(items, r = factor(words[code])), ordered = TRUE)
  expect_true("x4~r.west" %in% names(coef(fit)))
})

test_that("an undeclared code for a missing value is refused until it is accepted", {
  data <- transform(holzinger, x1 = replace(x1, 1:5, -99))
  expect_error(bcfa(visual, data), "data == -99", class = "lavbridge_data_error")
  expect_s3_class(quick(bsem, "x1 ~ x2", data, accept.codes = -99), "lavbridge")
})

test_that("new data keep the fit's coding of a factor", {
  fit <- quick(bsem, "visual =~ x1 + x2 + x3 \n visual ~ school", holzinger)
  means <- function(data) blavPredict(fit, data, "lvmeans")
  expect_equal(means(droplevels(holzinger[1:2, ])), means(NULL)[1:2, , drop = FALSE])
  expect_error(means(transform(holzinger, school = "Other")), "Other")
})

decimal_model <- "visual =~ 0.5*x1 + prior('normal(0.25,0.125)')*x2 + a*x3 \n half := a/2.5"

expect_decimals_kept <- function(fit, expected) {
  expect_same_draws(fit, expected)
  expect_identical(unname(coef(as_lavaan(fit), type = "user")[1]), 0.5)
}

test_that("OutDec changes no number", {
  expected <- quick(bcfa, decimal_model, holzinger, dp = dpriors(nu = "normal(4.5,1.5)"))
  withr::local_options(OutDec = ",")
  fit <- quick(bcfa, decimal_model, holzinger, dp = dpriors(nu = "normal(4.5,1.5)"))
  expect_decimals_kept(fit, expected)
  expect_match(printed(summary(fit)), "normal(0.25,0.125)", fixed = TRUE)
  expect_identical(getOption("OutDec"), ",")
})

# Few Linux machines have such a locale installed, but all can compile one.
local_comma_locale <- function(frame = parent.frame()) {
  set <- function(locale) nzchar(suppressWarnings(Sys.setlocale("LC_NUMERIC", locale)))
  withr::defer(set("C"), frame)
  if (set("de_DE.UTF-8")) return(invisible())
  folder <- withr::local_tempdir(.local_envir = frame)
  source <- file.path(folder, "source")
  writeLines(c("LC_NUMERIC", 'decimal_point ","', 'thousands_sep ""', "grouping -1", "END LC_NUMERIC"), source)
  system2("localedef", c("-c", "-i", source, file.path(folder, "comma")), stdout = FALSE, stderr = FALSE)
  withr::with_envvar(c(LOCPATH = folder), set("comma"))
  withr::local_envvar(LOCPATH = folder, .local_envir = frame)
}

test_that("a locale with decimal commas changes no number", {
  expected <- quick(bcfa, decimal_model, holzinger)
  local_comma_locale()
  expect_identical(Sys.localeconv()[["decimal_point"]], ",")
  expect_decimals_kept(quick(bcfa, decimal_model, holzinger), expected)
  expect_identical(Sys.localeconv()[["decimal_point"]], ",")
})
