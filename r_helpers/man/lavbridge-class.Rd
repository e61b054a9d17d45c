\name{lavbridge-class}
\docType{class}
\alias{lavbridge-class}
\alias{show,lavbridge-method}
\alias{summary,lavbridge-method}
\alias{coef,lavbridge-method}
\alias{logLik,lavbridge-method}
\alias{vcov,lavbridge-method}
\alias{update,lavbridge-method}
\alias{anova,lavbridge-method}
\alias{fitMeasures,lavbridge-method}
\alias{fitmeasures,lavbridge-method}
\alias{summary.lavbridge}
\alias{plot.lavbridge}
\alias{as_lavaan}
\alias{as_python}
\title{A Fit}
\description{
  A fit survives \code{saveRDS}. lavaan and semTools take it for a lavaan object at the posterior
  means, which is built when they first need it. \code{posterior::as_draws}, \code{loo::loo},
  \code{loo::waic} and bayesplot's \code{mcmc_} functions take it too.
}
\usage{
as_lavaan(object)
as_python(object)
\method{summary}{lavbridge}(object, ...)
\method{plot}{lavbridge}(x, pars = NULL, plot.type = "trace", showplot = TRUE, ...)
}
\arguments{
  \item{object, x}{A fit.}
  \item{pars}{Positions in \code{coef(x)}, names or labels. By default all free parameters.}
  \item{plot.type}{A function of bayesplot, without \code{mcmc_}.}
  \item{showplot}{Whether to draw the plot.}
  \item{\dots}{For \code{plot}, arguments of that function. For \code{summary}: \code{header},
    \code{estimates}, \code{ci}, \code{psrf} and \code{priors}, which are on; \code{fit.measures},
    \code{standardized}, \code{std.nox}, \code{rsquare}, \code{neff}, \code{postmedian},
    \code{postmode} and \code{hpd}, which are off; \code{level} (0.95) and \code{nd} (3).}
}
\section{Other methods}{
  \describe{
    \item{\code{coef(fit, type = "free")}, \code{vcov(fit)}}{Posterior means and covariances.}
    \item{\code{fitMeasures(fit, "all")}}{\code{npar}, \code{logl}, \code{ppp}, \code{bic},
      \code{dic}, \code{p_dic}, \code{waic}, \code{p_waic}, \code{se_waic}, \code{looic},
      \code{p_loo}, \code{se_loo} and \code{margloglik}, or those that are named.}
    \item{\code{as.matrix}, \code{as.array}, \code{as.data.frame}}{The draws.}
    \item{\code{loo::loo(fit, draws = NULL)}, \code{loo::waic(fit, draws = NULL)}}{Python's results as
      the package loo's objects. \code{draws} is the fewest to use; large data get about 1,000 by
      default. With an argument such as \code{save_psis}, loo itself works on all the draws.}
    \item{\code{update(fit, ...)}}{Fits again with the named arguments changed.}
    \item{\code{anova}}{An error: use \code{\link{blavCompare}}.}
  }
}
\value{
  \code{as_lavaan} gives a plain S4 lavaan object, and \code{as_python} Python's \code{Fit}.
  \code{summary} invisibly gives its table, and \code{plot} a ggplot.
}
