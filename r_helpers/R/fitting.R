fitting_function <- function(kind) {
  function(model = NULL, data = NULL, ..., dp = NULL, n.chains = 4, burnin = NULL, sample = NULL,
           seed = NULL, prisamp = FALSE, save.lvs = FALSE, target = "auto", test = "standard",
           bcontrol = list()) {
    # Scores and tests are computed when they are asked for, so these two have nothing to switch.
    flag(save.lvs)
    one_of(test, c("standard", "default", "none"))
    options <- lavaan_options(list(...))
    direct <- names(options) %in% sampler_controls
    controls <- c(bcontrol, options[direct])
    sampling <- sampling_settings(target, n.chains, burnin, sample, seed, controls)
    refuse_na(c(sampling, options))
    request <- describe_model(model, data, options[!direct])
    on.exit(exchange$value <- NULL)
    exchange$value <- request$object
    handle <- python(
      "fit", kind = kind, model = request$model, frames = as.list(request$frames),
      moments = request$moments, options = request$options, priors = priors_by_class(dp),
      sampling = sampling, prior_only = flag(prisamp)
    )
    new_fit(handle, call = match.call(), dp = dp)
  }
}

bcfa <- fitting_function("cfa")
bsem <- fitting_function("sem")
bgrowth <- fitting_function("growth")
blavaan <- fitting_function("lavaan")

sampler_controls <- c("cores", "refresh")

# blavaan's other arguments, and why none of them can be honoured.
not_supported <- local({
  tuning <- "The samplers tune themselves."
  jags <- "It concerns JAGS, which lavbridge does not use."
  wiggle <- "Give the parameters separate labels and priors, or tie them exactly."
  list(
    adapt = "burnin counts all of the warm-up.", adapt_delta = tuning, max_treedepth = tuning,
    control = tuning, inits = "Chains start around the posterior mode.", cp = jags, jags_ic = jags,
    convergence = "Without sample, sampling goes on until it has converged.",
    thin = "Every draw is kept; see posterior::thin_draws().",
    mcmcextra = "No Stan code is generated, and likelihoods set their own accuracy.",
    mcmcfile = "Python's Model.export_stan() writes a Stan program.",
    wiggle = wiggle, wiggle_sd = wiggle,
    do_fit = "prisamp = TRUE gives the table with its priors, and no posterior."
  )
})

refuse_argument <- function(name, label = name) {
  reason <- not_supported[[chartr(".", "_", name)]]
  fail(label, " is not supported.", if (!is.null(reason)) paste0(" ", reason))
}

# The options under Python's names.
lavaan_options <- function(options) {
  given <- argument_names(options)
  if (!all(nzchar(given))) fail("Every argument after the model and the data must be named.")
  names(options) <- chartr(".", "_", given)
  for (name in given[duplicated(names(options))]) fail("The argument ", name, " is given twice.")
  options <- Filter(Negate(is.null), options)
  for (name in given[chartr(".", "_", given) %in% intersect(names(options), names(not_supported))]) {
    refuse_argument(name)
  }
  options
}

# reticulate would pass a logical NA as True.
refuse_na <- function(arguments) {
  for (name in setdiff(names(arguments), c("sample_cov", "sample_mean"))) {
    value <- arguments[[name]]
    if (is.atomic(value) && anyNA(value)) fail(chartr("_", ".", name), " cannot be NA.")
  }
}

sampling_settings <- function(target, n.chains, burnin, sample, seed, controls) {
  c(
    list(
      backend = backend_for(target), chains = n.chains, warmup = burnin, draws = sample,
      seed = seed %||% sample.int(.Machine$integer.max, 1)
    ),
    control_settings(controls)
  )
}

backend_for <- function(target) {
  target <- one_of(target, c("auto", "gibbs", "nuts", "stan", "cmdstan"))
  if (target == "cmdstan") "stan" else target
}

control_settings <- function(controls) {
  given <- argument_names(controls)
  for (name in setdiff(given, sampler_controls)) refuse_argument(name, paste0("bcontrol$", name))
  for (name in given[duplicated(given)]) fail(name, " is given twice.")
  controls <- as.list(controls)
  refresh <- controls[["refresh"]]
  list(cores = controls[["cores"]], progress = if (!is.null(refresh)) refresh > 0)
}

describe_model <- function(model, data, options) {
  if (is.character(model)) {
    model <- enc2utf8(paste(model, collapse = "\n"))
  } else if (!inherits(model, "lavaan") && !(is.list(model) && !is.null(model[["op"]]))) {
    fail("The model must be lavaan syntax, a parameter table or a lavaan object.")
  }
  if (!is.null(options[["group_label"]])) {
    options[["group_label"]] <- as.character(options[["group_label"]])
  }
  if (!is.null(options[["latent_dist"]])) options[["latent_dist"]] <- by_factor(options[["latent_dist"]])
  moments <- options[c("sample_cov", "sample_mean", "sample_nobs")]
  request <- list(options = options[!names(options) %in% names(moments)])
  if (!all(vapply(moments, is.null, NA))) {
    if (is.null(moments[[1]])) fail("sample.mean and sample.nobs need sample.cov.", kind = "data")
    request$moments <- do.call(describe_moments, unname(moments))
  }
  if (!is.null(data)) {
    roles <- column_roles(model, options)
    sets <- data_sets(data)
    used <- mentioned_columns(model, as.character(colnames(sets[[1]])), roles)
    request$frames <- lapply(sets, describe_frame, used, roles)
  }
  if (inherits(model, "lavaan")) {
    request$object <- as_lavaan(model)
  } else {
    request$model <- if (is.list(model)) lapply(model, table_column) else model
  }
  request
}

by_factor <- function(distributions) {
  given <- argument_names(distributions)
  if (!all(nzchar(given)) || anyDuplicated(given)) {
    fail('latent.dist names each factor once, as in c(f = "student_t(4)").')
  }
  if (length(distributions)) as.list(distributions)
}

# reticulate would pass a missing string as "NA", and a column of one row as its value.
table_column <- function(x) {
  if (is.factor(x)) x <- as.character(x)
  as.list(if (is.character(x)) replace(x, is.na(x), "") else as.double(x))
}

# blavaan lists this prior, but only JAGS uses it.
jags_block_prior <- c(ibpsi = "wishart(3,iden)")

dpriors <- function(..., target = "stan") {
  backend_for(target)
  given <- priors_by_class(c(...))
  priors <- unlist(python("dpriors", priors = given))
  append(priors, jags_block_prior, after = match("rho", names(priors)))
}

priors_by_class <- function(dp) {
  dp <- unlist(dp)
  if (is.null(dp)) return(NULL)
  if (!is.character(dp) || !all(nzchar(argument_names(dp))) || anyDuplicated(names(dp))) {
    fail('Priors are strings, each named once by its class, as in lambda = "normal(1,.5)".')
  }
  dp <- dp[!(names(dp) == names(jags_block_prior) & dp == jags_block_prior)]
  if (length(dp)) as.list(dp)
}

update.lavbridge <- function(object, model, ..., evaluate = TRUE) {
  update_call(object, match.call(expand.dots = FALSE), evaluate, parent.frame())
}

update_call <- function(object, request, evaluate, caller) {
  call <- object$call %||% fail("A fit that was loaded from a file has no call to update.")
  changes <- c(as.list(request)[names(request) == "model"], request$...)
  if (!all(nzchar(argument_names(changes)))) fail("update() takes named arguments.")
  call <- as.call(utils::modifyList(as.list(call), changes))
  if (evaluate) eval(call, caller) else call
}
