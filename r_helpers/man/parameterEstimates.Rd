\name{parameterEstimates}
\alias{parameterEstimates}
\alias{parameterestimates}
\alias{standardizedSolution}
\alias{standardizedsolution}
\alias{standardizedPosterior}
\alias{standardizedposterior}
\title{Tables of Estimates}
\description{
  lavaan's tables, with means, standard deviations and equal-tailed intervals from the draws.
  \code{parameterEstimates} and \code{standardizedSolution} pass anything but a lavbridge fit on to
  lavaan's functions of those names.
}
\usage{
parameterEstimates(object, ...)
standardizedSolution(object, ...)
standardizedPosterior(object, ...)
}
\arguments{
  \item{object}{A fit.}
  \item{\dots}{As in lavaan. All three take \code{remove.def}, and the two tables \code{se},
    \code{ci} and \code{level}. \code{parameterEstimates} also takes \code{standardized},
    \code{rsquare} and \code{remove.nonfree}; the other two \code{type} and \code{cov.std}.}
}
\details{
  Standardized values and R-squares are computed for each draw. A defined parameter is divided by its
  unit as a whole. Where it has none, as a difference of two predictors' slopes has none, it is
  \code{NaN}, and a warning gives the reason.
}
\value{A data frame. \code{standardizedPosterior} gives a matrix with a row for each draw.}
