\name{blavCompare}
\alias{blavCompare}
\title{Compare Two Fits}
\description{
  Prints WAIC, LOO and the log Bayes factor, which comes from bridge sampling. Fits of different
  rows or outcomes are refused.
}
\usage{blavCompare(object1, object2, ...)}
\arguments{
  \item{object1, object2}{Fits.}
  \item{\dots}{As for \code{loo::loo} on a \link[=lavbridge-class]{fit}.}
}
\value{Invisibly, a list with \code{bf}, \code{loo}, \code{diff_loo}, \code{waic} and \code{diff_waic}.}
