\name{blavCompare}
\alias{blavCompare}
\title{Compare Two Fits}
\description{
  Prints WAIC, LOO and, where it is wanted, the log Bayes factor from bridge sampling. Fits of
  different rows or outcomes are refused.
}
\usage{blavCompare(object1, object2, ..., bf = NULL)}
\arguments{
  \item{object1, object2}{Fits.}
  \item{\dots}{As for \code{loo::loo} on a \link[=lavbridge-class]{fit}.}
  \item{bf}{Whether to compute the Bayes factor. By default, only if every prior that differs
    between the fits was stated. Otherwise the result's \code{bf} holds \code{NA}.}
}
\value{Invisibly, a list with \code{bf}, \code{loo}, \code{diff_loo}, \code{waic} and \code{diff_waic}.}
