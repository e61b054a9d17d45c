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
  \item{\dots}{Arguments of \code{loo::loo}.}
}
\value{Invisibly, a list with \code{bf}, \code{loo}, \code{diff_loo}, \code{waic} and \code{diff_waic}.}
