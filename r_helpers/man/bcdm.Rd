\name{bcdm}
\alias{bcdm}
\title{Fit a Cognitive Diagnosis Model}
\description{Draws from the posterior of a DINA, DINO or log-linear cognitive diagnosis model.}
\usage{
bcdm(data, q, rule = "dina", hierarchy = NULL, ..., missing = "fiml", dp = NULL,
     n.chains = 4, burnin = NULL, sample = NULL, seed = NULL, prisamp = FALSE,
     target = "auto", bcontrol = list())
}
\arguments{
  \item{data}{A data frame or matrix with a column of 0, 1 or \code{NA} for each item.}
  \item{q}{Zeros and ones, with a row for each item and a column for each attribute. Items are
    matched by its row names, or by its one column of text, or else by position.}
  \item{rule}{\code{"dina"}, \code{"dino"} or \code{"lcdm"}.}
  \item{hierarchy}{Prerequisites, as in \code{"add -> carry; add -> borrow"} or
    \code{list(c("add", "carry"), c("add", "borrow"))}.}
  \item{\dots}{\code{cores} and \code{refresh}.}
  \item{missing}{\code{"fiml"} uses every response, and \code{"listwise"} only complete rows.}
  \item{dp}{Priors by class, as in \code{c(slip = "beta(2,8)")}. The classes are \code{guess},
    \code{slip}, \code{intercept}, \code{main}, \code{interaction}, \code{attribute} and
    \code{association}.}
  \item{n.chains, burnin, sample, seed, prisamp, target, bcontrol}{As in \code{\link{bcfa}}. Stan
    does not fit these models.}
}
\value{
  A \link[=lavbridge-class]{fit}. \code{blavPredict(fit, type = "lvmeans")} gives each person's
  probabilities of mastery.
}
\examples{
\dontrun{
data("data.ecpe", package = "CDM")
summary(bcdm(data.ecpe$data, data.ecpe$q.matrix, seed = 1))
}
}
