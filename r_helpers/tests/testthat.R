library(testthat)
library(lavbridge)

test_check("lavbridge")
