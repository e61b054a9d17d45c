show_ppmc <- function(object) {
  shapes <- vapply(object@dims, paste, "", collapse = " x ")
  writeLines(c(
    sprintf("Posterior predictive checks on %d draws, of:", length(object@obsDist[[1]])),
    sprintf("  %s (%s)", names(shapes), shapes),
    "See summary(), plot(), hist() and pairs(), where discFUN picks one."
  ))
}

discrepancy_name <- function(object, discFUN) {
  names <- names(object@discFUN)
  if (is.numeric(discFUN)) names[whole_count(discFUN, length(names))] else one_of(discFUN, names)
}

summary.blavPPMC <- function(object, discFUN = 1, dist = c("obs", "sim"),
                             central.tendency = c("mean", "median", "mode"), hpd = TRUE,
                             prob = 0.95, to.data.frame = FALSE, diag = TRUE, sort.by = NULL,
                             decreasing = FALSE, ...) {
  no_other_arguments("summary", ...)
  name <- discrepancy_name(object, discFUN)
  dist <- one_of(dist, c("obs", "sim"))
  values <- slot(object, paste0(dist, "Dist"))[[name]]
  example <- values[[1]]
  table <- summarize_draws_as_blavaan(stacked(values), central.tendency, hpd, prob)
  ppp <- as.vector(object@PPP[[name]])
  symmetric <- is.matrix(example) && isSymmetric(unname(unclass(example)))
  one_table <- length(example) > 1 && (length(dim(example)) < 2 || (symmetric && flag(to.data.frame)))
  if (!one_table) {
    table[c("PPP_sim>obs", "PPP_sim<obs")] <- list(ppp, 1 - ppp)
    if (length(example) == 1) return(lavaan_vector(unlist(table)))
    parts <- lapply(table, shaped_like, example)
    if (!is.matrix(example) || !flag(to.data.frame)) return(parts)
    return(lapply(parts, function(x) sorted(as.data.frame(unclass(x)), sort.by, decreasing)))
  }
  table[c("PPP_sim_GreaterThan_obs", "PPP_sim_LessThan_obs")] <- list(ppp, 1 - ppp)
  if (symmetric) {
    names <- rownames(example) %||% seq_len(nrow(example))
    moment <- paste0(names[col(example)], "~~", names[row(example)])
    table <- cbind(moment, table)[as.vector(lower.tri(example, diag)), ]
  }
  data <- c(obs = "observed", sim = "replicated")[[dist]]
  lavaan_frame(sorted(table, sort.by, decreasing), sprintf(
    "%s on the %s data%s, and the share of replicates above and below the observed:", name, data,
    if (hpd) sprintf(", with %g%% highest density intervals", 100 * prob) else ""
  ))
}

sorted <- function(table, sort.by, decreasing) {
  if (is.null(sort.by)) return(table)
  table[order(table[[one_of(sort.by, names(table))]], decreasing = decreasing), , drop = FALSE]
}

# One number of a discrepancy, by its position or name in each dimension.
ppmc_element <- function(x, discFUN, element) {
  name <- discrepancy_name(x, discFUN)
  ppp <- unclass(x@PPP[[name]])
  position <- tryCatch(
    shaped_like(seq_along(ppp), ppp)[if (length(element) > 1) t(element) else element],
    error = function(error) NA
  )
  if (length(position) != 1 || is.na(position)) {
    fail("element must pick one of the numbers that ", name, " returns.")
  }
  pick <- function(values) vapply(values[[name]], function(v) as.double(v[[position]]), 0)
  list(
    observed = pick(x@obsDist), replicated = pick(x@simDist), ppp = ppp[[position]],
    label = sprintf("%s[%s]", name, paste(element, collapse = ", "))
  )
}

ppp_title <- function(found, nd) paste("PPP =", formatC(found$ppp, digits = nd, format = "f"))

draw_with <- function(fun, defaults, ...) do.call(fun, utils::modifyList(defaults, list(...)))

# Marks the observed discrepancy's centres with solid lines, and its interval with dashed ones.
mark_observed <- function(found, central.tendency, hpd, prob) {
  centres <- central.tendency[nzchar(central.tendency)]
  marks <- summarize_draws_as_blavaan(cbind(found$observed), centres, hpd, prob)
  marks <- unlist(marks[names(marks) != "SD"])
  if (length(marks)) {
    graphics::abline(v = marks, lty = ifelse(names(marks) %in% c("lower", "upper"), 2, 1), col = "firebrick")
  }
}

plot.blavPPMC <- function(x, ..., discFUN = 1, element = 1, central.tendency = "", hpd = TRUE,
                          prob = 0.95, nd = 3) {
  found <- ppmc_element(x, discFUN, element)
  limits <- range(found$observed, found$replicated, finite = TRUE)
  draw_with(graphics::plot.default, list(
    x = found$observed, y = found$replicated, xlim = limits, ylim = limits,
    xlab = paste("Observed", found$label), ylab = "Replicated", main = ppp_title(found, nd)
  ), ...)
  graphics::abline(0, 1)
  mark_observed(found, central.tendency, hpd, prob)
  invisible()
}

hist.blavPPMC <- function(x, ..., discFUN = 1, element = 1, hpd = TRUE, prob = 0.95,
                          printLegend = TRUE, legendArgs = list(x = "topleft"),
                          densityArgs = list(), nd = 3) {
  found <- ppmc_element(x, discFUN, element)
  curve <- function(values) do.call(stats::density, c(list(values[is.finite(values)]), densityArgs))
  # A function of the data alone has one observed value, which is drawn as a line.
  varies <- length(unique(found$observed)) > 1
  curves <- c(list(curve(found$replicated)), if (varies) list(curve(found$observed)))
  draw_with(graphics::plot.default, list(
    x = curves[[1]]$x, y = curves[[1]]$y, type = "l", xlab = found$label, ylab = "Density",
    xlim = range(found$observed, sapply(curves, `[[`, "x"), finite = TRUE),
    ylim = c(0, max(sapply(curves, `[[`, "y"))), main = ppp_title(found, nd)
  ), ...)
  if (varies) graphics::lines(curves[[2]], col = "firebrick")
  mark_observed(found, if (varies) "" else "mean", hpd && varies, prob)
  if (flag(printLegend)) {
    do.call(graphics::legend, utils::modifyList(list(
      x = "topleft", legend = c("Replicated", "Observed"), col = c("black", "firebrick"), lty = 1, bty = "n"
    ), legendArgs))
  }
  invisible()
}

pairs.blavPPMC <- function(x, discFUN = 1, horInd = NULL, verInd = NULL, printLegend = FALSE, ...) {
  shape <- x@dims[[discrepancy_name(x, discFUN)]]
  if (length(shape) != 2) fail("pairs() needs a discFUN that returns a matrix.")
  rows <- horInd %||% seq_len(shape[1])
  columns <- verInd %||% seq_len(shape[2])
  old <- graphics::par(mfrow = c(length(rows), length(columns)), mar = c(3, 3, 1.5, 0.5), mgp = c(1.8, 0.6, 0))
  on.exit(graphics::par(old))
  above_is_mirror <- identical(rows, columns)
  for (i in seq_along(rows)) {
    for (j in seq_along(columns)) {
      element <- c(rows[i], columns[j])
      if (above_is_mirror && j > i) {
        hist(x, ..., discFUN = discFUN, element = element, printLegend = printLegend)
      } else {
        plot(x, ..., discFUN = discFUN, element = element)
      }
    }
  }
  invisible()
}
