predict.lavbridge <- function(object, newdata = NULL, ...) blavPredict(object, newdata, ...)

blavPredict <- function(object, newdata = NULL, type = "lv", level = 1L) {
  type <- one_of(type, c("lv", "lvmeans", "yhat", "ov", "ypred", "ydist", "ymis", "ovmis", "classes"))
  if (!startsWith(type, "lv") && whole_count(level, 2) != 1) {
    fail('level applies only to type = "lv" and "lvmeans".')
  }
  switch(type,
    lv = score_draws(object, newdata, level),
    lvmeans = score_means(object, newdata, level),
    classes = with_case_names(ask(object, "classes", frame = new_frame(object, newdata))),
    yhat = , ov = responses(object, newdata, noise = FALSE),
    ypred = , ydist = responses(object, newdata, noise = TRUE),
    ymis = , ovmis = missing_cells(object, newdata)
  )
}

new_frame <- function(object, newdata) {
  about <- check_fit(object)$about
  if (is.null(newdata)) return(NULL)
  options <- list(group = if (about$text_groups) about$group)
  parts <- unlist(strsplit(about$variables, ":", fixed = TRUE))
  used <- c(parts, unlist(about$nominal), about$group, about$cluster)
  describe_frame(newdata, used, options, object$levels)
}

# Python's `values` are a matrix (case, variable), or a list with one for each draw.
with_case_names <- function(found) {
  named <- function(x) `dimnames<-`(x, list(found$cases, found$names))
  if (is.list(found$values)) lapply(found$values, named) else named(found$values)
}

score_draws <- function(object, newdata, level) {
  frame <- new_frame(object, newdata)
  with_case_names(ask(object, "score_draws", frame = frame, level = whole_count(level, 2)))
}

score_means <- function(object, newdata, level) {
  frame <- new_frame(object, newdata)
  with_case_names(ask(object, "score_means", frame = frame, level = whole_count(level, 2)))
}

responses <- function(object, newdata, noise) {
  with_case_names(ask(object, "responses", frame = new_frame(object, newdata), noise = noise))
}

score_chains <- function(object, level) {
  scores <- score_draws(object, NULL, level)
  draws <- matrix(unlist(scores), length(scores), byrow = TRUE)
  cells <- expand.grid(case = seq_len(nrow(scores[[1]])), factor = seq_len(ncol(scores[[1]])))
  colnames(draws) <- sprintf("%s[%d,%d]", c("eta", "eta_b")[level], cells$case, cells$factor)
  as_mcmc_list(draws, object$about$n_chains)
}

missing_cells <- function(object, newdata) {
  found <- ask(object, "missing_cells", frame = new_frame(object, newdata))
  structure(found$values, dimnames = list(NULL, found$names))
}

sampleData <- function(object, nrep = NULL, conditional = FALSE, type = "response",
                       simplify = FALSE, ...) {
  no_other_arguments(
    "sampleData", conditional = conditional, ..., .fixed = list(conditional = FALSE, parallel = FALSE)
  )
  about <- check_fit(object)$about
  nrep <- whole_count(nrep %||% n_draws(object), n_draws(object), "nrep")
  found <- ask(object, "sample_data", n_sets = nrep, scale = one_of(type, c("response", "link")))
  cases <- split(seq_along(found$group), found$group)
  one_group <- flag(simplify) && length(cases) == 1
  lapply(found$sets, function(values) {
    colnames(values) <- about$variables
    if (one_group) values else unname(lapply(cases, function(i) values[i, , drop = FALSE]))
  })
}
