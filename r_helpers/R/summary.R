print.lavbridge <- function(x, ...) {
  header <- remembered(x, "header", ask(x, "header"))
  facts <- unlist(header$facts)
  writeLines(c(strwrap(header$verdict, exdent = 2), "", paste0("  ", format(names(facts)), "  ", facts)))
  invisible(x)
}

summary.lavbridge <- function(object, ...) call_dotted(print_summary, object, ...)

print_summary <- function(object, ..., header = TRUE, fit.measures = FALSE, estimates = TRUE,
                          ci = TRUE, standardized = FALSE, rsquare = FALSE, std.nox = FALSE,
                          psrf = TRUE, neff = FALSE, postmedian = FALSE, postmode = FALSE,
                          priors = TRUE, level = 0.95, hpd = FALSE, nd = 3L) {
  no_other_arguments("summary", ..., .fixed = list(bf = FALSE))
  interval <- if (flag(hpd)) "hdi" else "eti"
  table <- as_table(ask(object, "shown", prob = level, interval = interval))
  result <- cbind(table[c("lhs", "op", "rhs", "block", "group", "level", "label")],
                  exo = as.integer(table$exogenous), est = table$mean)
  result[[if (object$about$prior_only) "Pri.SD" else "Post.SD"]] <- table$sd
  if (flag(ci)) result[c("pi.lower", "pi.upper")] <- table[c("lower", "upper")]
  type <- standardization(standardized)
  if (flag(std.nox)) type <- "std.nox" else if (isTRUE(type)) type <- "std.all"
  if (is.character(type)) {
    result <- with_standardized(result, object, union("std.lv", type))
    ends <- posterior_table(object, type, level, interval)
    ends[ends$sd %in% 0, c("lower", "upper")] <- NA
    if (ci) result[c("std.lower", "std.upper")] <- ends[c("lower", "upper")]
  }
  if (flag(psrf)) result$Rhat <- table$rhat
  if (flag(neff)) result$neff <- table$ess_bulk
  if (flag(priors)) result$prior <- table$prior
  if (flag(postmedian)) result$Post.Med <- table$median
  if (flag(postmode)) result$Post.Mode <- python("modes", draws = row_draws(object))
  if (flag(rsquare)) result <- rbind(result, r_square_rows(result, object, level, interval))

  # Without the header, a fit must still say that it did not converge, or that it shows medians.
  if (flag(header) || !object$about$converged || object$about$has_ratios) print(object)
  if (flag(fit.measures)) {
    cat("\nFit Measures:\n\n")
    print(posterior_fit_measures(object), nd = nd)
  }
  if (flag(estimates)) {
    print_estimates(result, object, nd)
    print_derived(ask(object, "derived", prob = level, interval = interval), nd)
  }
  invisible(lavaan_frame(result))
}

# lavaan lays the table out. It would print NA, so the columns that have gaps go to it as text.
print_estimates <- function(result, object, nd) {
  constant <- result[[if (object$about$prior_only) "Pri.SD" else "Post.SD"]] %in% c(0, NA)
  spreads <- c("Post.SD", "Pri.SD", "pi.lower", "pi.upper", "Rhat", "neff", "Post.Med", "Post.Mode")
  for (name in intersect(names(result), c(spreads, "std.lower", "std.upper"))) {
    text <- formatC(result[[name]], digits = if (name == "neff") 0 else nd, format = "f")
    empty <- (constant & name %in% spreads) | is.na(result[[name]])
    result[[name]] <- formatC(ifelse(empty, "", text), width = max(8, nd + 5))
  }
  if (!is.null(result$prior)) result$prior <- format(paste0(" ", result$prior), justify = "right")
  # R would break each table in two at the console's width, away from the rows' names.
  old <- options(width = 10000)
  on.exit(options(old))
  cat("\nParameter Estimates:\n")
  if (!object$about$lavaans_rows) return(print_sections(result, object, nd))
  print(nd = nd, structure(
    result,
    class = c("lavaan.parameterEstimates", "lavaan.data.frame", "data.frame"), header = FALSE,
    group.label = object$about$group_labels, level.label = c("within", "between")
  ))
}

# For tables with rows that lavaan has no place for. Any rows beyond the fit's own are R-squares.
print_sections <- function(result, object, nd) {
  rows <- table_rows(object)
  more <- nrow(result) - nrow(rows)
  title <- c(rows$section, rep("R-Square", more))
  if (max(rows$group) > 1) {
    title <- ifelse(result$group > 0, paste0(object$about$group_kind, " ", result$group, ", ", title), title)
  }
  hidden <- !nzchar(rows$section) | rows$exogenous
  hidden <- c(hidden, logical(more)) | (result$op == "~1" & result$est %in% 0)
  name <- ifelse(result$op %in% c(":=", "r2"), result$lhs, paste0(result$lhs, result$op, result$rhs))
  labelled <- nzchar(result$label) & result$op != ":="
  name[labelled] <- paste0(name, " (", result$label, ")")[labelled]
  columns <- result[setdiff(names(result), c("lhs", "op", "rhs", "block", "group", "level", "label", "exo"))]
  in_order <- order(result$group == 0, result$group)
  for (section in unique(title[in_order][!hidden[in_order]])) {
    kept <- title == section & !hidden
    print_section(section, name[kept], columns[kept, , drop = FALSE], nd)
  }
}

print_derived <- function(tables, nd) {
  columns <- c(mean = "est", sd = "SD", lower = "pi.lower", upper = "pi.upper", rhat = "Rhat")
  for (title in names(tables)) {
    table <- as_table(tables[[title]])
    print_section(title, table$name, stats::setNames(table[names(columns)], columns), nd)
  }
}

print_section <- function(title, names, columns, nd) {
  text <- lapply(columns, function(x) {
    if (is.numeric(x)) ifelse(is.na(x), "", formatC(x, digits = nd, format = "f")) else x
  })
  cells <- do.call(cbind, text)
  dimnames(cells) <- list(paste0("  ", names), sub("^est$", "Estimate", names(columns)))
  cat("\n", title, ":\n", sep = "")
  print(cells, quote = FALSE, right = TRUE, max = length(cells))
}

# blavaan's summaries of any draws, shaped (draw, quantity).
summarize_draws_as_blavaan <- function(draws, central.tendency, hpd, prob) {
  columns <- c(mean = "EAP", eap = "EAP", median = "Median", mode = "MAP", map = "MAP")
  wanted <- columns[vapply(central.tendency, one_of, "", names(columns), "central.tendency")]
  storage.mode(draws) <- "double"
  table <- as_table(python("summarize", draws = unname(draws), prob = prob, interval = "hdi"))
  result <- data.frame(
    EAP = table$mean, Median = table$median, MAP = NA, SD = table$sd, table[c("lower", "upper")]
  )
  if ("MAP" %in% wanted) result$MAP <- python("modes", draws = unname(draws))
  if (!is.null(colnames(draws))) rownames(result) <- make.unique(colnames(draws))
  result[c(intersect(names(result), wanted), "SD", if (flag(hpd)) c("lower", "upper"))]
}
