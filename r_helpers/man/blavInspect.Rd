\name{blavInspect}
\alias{blavInspect}
\alias{blavTech}
\title{Parts of a Fit}
\description{Draws, diagnostics and factor scores.}
\usage{
blavInspect(blavobject, what, ...)
blavTech(blavobject, what, ...)
}
\arguments{
  \item{blavobject}{A fit.}
  \item{what}{See below. Any other value goes to \code{lavInspect} or \code{lavTech}.}
  \item{\dots}{\code{prob} or \code{level} for intervals; \code{level} (1 or 2) for scores.}
}
\value{
  \describe{
    \item{\code{"mcmc"}}{An \code{mcmc.list} of the free and then the defined parameters.}
    \item{\code{"rhat"}, \code{"neff"}}{Rank-normalized R-hat and bulk effective sample size.}
    \item{\code{"postmean"}, \code{"postmedian"}, \code{"postmode"}}{A named vector.}
    \item{\code{"hpd"}, \code{"ci"}}{A matrix of highest density or equal-tailed intervals.}
    \item{\code{"lvs"}}{An \code{mcmc.list} of scores, named \code{eta[case,factor]}, or
      \code{eta_b[cluster,factor]} at level 2. Draw i belongs to draw i of \code{"mcmc"}.}
    \item{\code{"lvmeans"}}{The scores' means: a row for each case, in the order of the data.}
    \item{\code{"est"}, \code{"free"}}{lavaan's matrices, with the posterior means or the free
      cells' numbers. A mixture has a list of them for each class.}
    \item{\code{"n.chains"}, \code{"dp"}, \code{"converged"}}{The number of chains, \code{dp} as
      it was given, and whether the diagnostics passed.}
  }
}
