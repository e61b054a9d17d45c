# `draws` comes as (chain, draw, name) and is saved in the layout of posterior's draws_array.
serialize_fit <- function(lavaan, table, draws, names, about) {
  draws <- aperm(draws, c(2, 1, 3))
  dimnames(draws) <- list(
    iteration = seq_len(nrow(draws)), chain = seq_len(ncol(draws)), variable = names
  )
  class(draws) <- c("draws_array", "draws", "array")
  table <- list2DF(lapply(table, function(x) replace(x, is.na(x), NA)))
  serialize(c(list(lavaan = lavaan, parameters = table, draws = draws), about), NULL)
}

# Each column as numbers with any value labels, or as codes with their levels. haven need not be
# installed.
read_frame <- function(path, labels) {
  frame <- readRDS(path)
  if (is.matrix(frame)) frame <- as.data.frame(frame)
  if (!is.data.frame(frame)) stop("it holds an object of class ", class(frame)[1], ".")
  columns <- Filter(function(x) is.atomic(x) && length(x) == nrow(frame), unclass(frame))
  unname(Map(plain_column, columns, names(columns), names(columns) %in% labels))
}

plain_column <- function(x, name, is_label) {
  labels <- if (inherits(x, "haven_labelled") && !is.character(x) && !is_label) attr(x, "labels")
  if (inherits(x, "haven_labelled")) x <- unlabelled(x, is_label)
  # Dates and 64-bit integers are stored as doubles that are not their values.
  if (inherits(x, "integer64")) x <- as.character(getExportedValue("bit64", "as.integer64")(x))
  if (is.character(x) || inherits(x, c("Date", "POSIXt"))) x <- as.character(x)
  text <- is.character(x)
  if (text || is.factor(x)) x <- factor(x)
  list(
    name = name, values = as.numeric(unclass(x)), ordered = is.ordered(x),
    levels = if (is.factor(x)) as.list(enc2utf8(levels(x))), text = text,
    codes = as.list(as.numeric(labels)), words = as.list(enc2utf8(as.character(names(labels))))
  )
}

unlabelled <- function(x, as_words) {
  about <- attributes(x)
  x <- as.vector(unclass(x))
  x[x %in% about$na_values] <- NA
  if (!is.null(about$na_range)) x[which(x >= about$na_range[1] & x <= about$na_range[2])] <- NA
  words <- names(about$labels)[match(x, about$labels, incomparables = NA)]
  if (as_words && length(words) && !anyDuplicated(names(about$labels))) {
    x <- ifelse(is.na(words), as.character(x), words)
  }
  x
}
