\name{blavFitIndices}
\alias{blavFitIndices}
\alias{blavFitIndices-class}
\alias{show,blavFitIndices-method}
\alias{summary,blavFitIndices-method}
\alias{summary.blavFitIndices}
\title{Bayesian Fit Indices}
\description{Fit indices from each draw's deviance and the effective number of parameters.}
\usage{
blavFitIndices(object, thin = 1L, pD = c("loo", "waic", "dic"), rescale = "devM",
               fit.measures = "all", baseline.model = NULL)
\method{summary}{blavFitIndices}(object, central.tendency = c("mean", "median", "mode"),
        hpd = TRUE, prob = 0.9, ...)
}
\arguments{
  \item{object}{A fit, or for \code{summary} the result.}
  \item{thin}{Use every \code{thin}th draw of each chain.}
  \item{pD}{Where the effective number of parameters comes from.}
  \item{rescale}{Only \code{"devM"}.}
  \item{fit.measures}{Any of \code{BRMSEA}, \code{BGammaHat}, \code{adjBGammaHat}, \code{BMc},
    \code{BCFI}, \code{BTLI} and \code{BNFI}. \code{"all"} includes the last three only with a
    \code{baseline.model}.}
  \item{baseline.model}{A fit of the same data. By default, the independence model.}
  \item{central.tendency}{The centres to show.}
  \item{hpd, prob}{Whether to show a highest density interval, and its mass.}
  \item{\dots}{Not used.}
}
\value{An object of class \code{blavFitIndices}, with the draws in the slot \code{indices}, and
  \code{chisq}, \code{df} and \code{pD} in \code{details}.}
