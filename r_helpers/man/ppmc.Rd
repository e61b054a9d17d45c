\name{ppmc}
\alias{ppmc}
\alias{blavPPMC-class}
\alias{lavbridge_draw-class}
\alias{show,blavPPMC-method}
\alias{summary,blavPPMC-method}
\alias{summary.blavPPMC}
\alias{plot.blavPPMC}
\alias{hist.blavPPMC}
\alias{pairs.blavPPMC}
\title{Posterior Predictive Checks}
\description{At each draw, applies a function to the observed data and to a replicate of them.}
\usage{
ppmc(object, thin = NULL, fit.measures = c("srmr", "chisq"), discFUN = NULL,
     conditional = FALSE)
\method{summary}{blavPPMC}(object, discFUN = 1, dist = c("obs", "sim"),
        central.tendency = c("mean", "median", "mode"), hpd = TRUE, prob = 0.95,
        to.data.frame = FALSE, diag = TRUE, sort.by = NULL, decreasing = FALSE, ...)
\method{plot}{blavPPMC}(x, ..., discFUN = 1, element = 1, central.tendency = "", hpd = TRUE,
     prob = 0.95, nd = 3)
\method{hist}{blavPPMC}(x, ..., discFUN = 1, element = 1, hpd = TRUE, prob = 0.95,
     printLegend = TRUE, legendArgs = list(x = "topleft"), densityArgs = list(), nd = 3)
\method{pairs}{blavPPMC}(x, discFUN = 1, horInd = NULL, verInd = NULL, printLegend = FALSE, ...)
}
\arguments{
  \item{object, x}{A fit for \code{ppmc}, and its result for the methods.}
  \item{thin}{Use every \code{thin}th draw of each chain. By default a \code{discFUN} gets every
    draw, and \code{fit.measures} at least 1,000.}
  \item{fit.measures}{Names of lavaan's fit measures, used without \code{discFUN}.}
  \item{discFUN}{A function from a lavaan object to numbers, or a list of them. For the methods,
    the name or position of one.}
  \item{conditional}{Only \code{FALSE}.}
  \item{dist}{Whether to summarize the values on the observed or the replicated data.}
  \item{central.tendency}{The centres to show.}
  \item{hpd, prob}{Whether to show a highest density interval, and its mass.}
  \item{to.data.frame, diag}{Whether to summarize a matrix in data frames and, if it is symmetric,
    whether to keep its diagonal.}
  \item{sort.by, decreasing}{The column to sort by, and the direction.}
  \item{element}{The position or name of one number, in each dimension.}
  \item{horInd, verInd}{The rows and columns of a matrix to plot, by default all.}
  \item{nd}{Decimals of the p-value.}
  \item{printLegend, legendArgs, densityArgs}{Whether to add a legend; arguments of \code{legend}
    and \code{density}.}
  \item{\dots}{Graphical parameters.}
}
\details{
  Each draw fills the data's missing cells, and its replicate has none, so that dropout that depends
  on other answers is no misfit. The observed values then vary from draw to draw.

  The object that \code{discFUN} receives builds each slot when it is first read. Reading
  \code{fit@Data@X} is quick. Anything that needs sample statistics, such as \code{fitMeasures} or
  \code{lavResiduals}, calls lavaan twice a draw, and \code{thin} then saves time.

  For a model or data that lavaan cannot hold, \code{discFUN} must be given, and the object has only
  \code{fit@Data} and \code{fit@ParTable}.
}
\value{
  An object of class \code{blavPPMC}. Its slots \code{discFUN}, \code{dims}, \code{PPP} (the share
  of replicates above the observed), \code{obsDist} and \code{simDist} have an entry for each function.
}
