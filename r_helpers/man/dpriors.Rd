\name{dpriors}
\alias{dpriors}
\title{blavaan's Default Priors}
\description{
  blavaan's prior for each class, with any changes. Unlike lavbridge's own defaults, these do not
  follow the data's units.
}
\usage{dpriors(..., target = "stan")}
\arguments{
  \item{\dots}{Priors in Stan's notation, named \code{nu}, \code{alpha}, \code{lambda}, \code{beta},
    \code{theta}, \code{psi}, \code{rho} or \code{tau}.}
  \item{target}{Any target of \code{\link{bcfa}}. A prior means the same on all of them.}
}
\value{A named character vector for \code{dp}. Its entry \code{ibpsi} is unused and cannot be changed.}
\examples{
\dontrun{dpriors(lambda = "normal(1,.5)")}
}
