bcdm <- function(data, q, rule = "dina", hierarchy = NULL, ..., missing = "fiml", dp = NULL,
                 n.chains = 4, burnin = NULL, sample = NULL, seed = NULL, prisamp = FALSE,
                 target = "auto", bcontrol = list()) {
  direct <- lavaan_options(list(...))
  for (name in setdiff(names(direct), sampler_controls)) fail("bcdm() has no argument ", name, ".")
  sampling <- sampling_settings(target, n.chains, burnin, sample, seed, c(bcontrol, direct))
  refuse_na(c(sampling, list(missing = missing, hierarchy = hierarchy)))
  if (!is.matrix(q) && !is.data.frame(q)) {
    fail("q must be a matrix or a data frame, with a row for each item.", kind = "data")
  }
  named <- if (is.matrix(q)) !is.null(rownames(q)) else .row_names_info(q) > 0
  handle <- python(
    "diagnose", frame = describe_whole(data, "item"), q = describe_whole(q, "A"),
    items = if (named) as.list(enc2utf8(rownames(q))), rule = one_of(rule, c("dina", "dino", "lcdm")),
    hierarchy = prerequisites(hierarchy), missing = missing, priors = priors_by_class(dp),
    sampling = sampling, prior_only = flag(prisamp)
  )
  new_fit(handle, call = match.call(), dp = dp)
}

# A matrix without column names gets those that Python gives to an array's.
describe_whole <- function(x, prefix) {
  if (is.matrix(x) && is.null(colnames(x))) colnames(x) <- paste0(prefix, seq_len(ncol(x)))
  describe_frame(x, colnames(x))
}

# c("a", "b") is one pair, where c("a -> b", "b -> c") is two.
prerequisites <- function(hierarchy) {
  if (is.null(hierarchy) || is.matrix(hierarchy)) return(hierarchy)
  if (is.list(hierarchy)) return(unname(hierarchy))
  if (any(grepl(">", hierarchy, fixed = TRUE))) paste(hierarchy, collapse = "\n") else list(hierarchy)
}
