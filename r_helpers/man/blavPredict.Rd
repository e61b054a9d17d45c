\name{blavPredict}
\alias{blavPredict}
\alias{predict,lavbridge-method}
\alias{sampleData}
\title{Predictions and Replicated Data}
\description{
  \code{blavPredict} is conditional on each case's responses. \code{sampleData} draws new cases,
  with the covariates, groups, clusters and holes of the data.
}
\usage{
blavPredict(object, newdata = NULL, type = "lv", level = 1L)
sampleData(object, nrep = NULL, conditional = FALSE, type = "response",
           simplify = FALSE, ...)
}
\arguments{
  \item{object}{A fit.}
  \item{newdata}{Other cases, by default those that were fitted.}
  \item{type}{For \code{blavPredict}: \code{"lv"} (scores), \code{"lvmeans"}, \code{"yhat"}
    (expected responses given the scores), \code{"ypred"} (with residuals added), \code{"ymis"}
    (the missing cells) or \code{"classes"} (the probability of each latent class). Ordinal items are on the scale of their continuous responses in
    \code{"yhat"} and \code{"ypred"}. For \code{sampleData}: \code{"response"}, where categories
    count from 1, or \code{"link"}.}
  \item{level}{1 or 2, for scores.}
  \item{nrep}{The number of data sets, by default one for each draw.}
  \item{conditional}{Only \code{FALSE}. See \code{type = "ypred"}.}
  \item{simplify}{With one group, whether to give each data set as a matrix rather than in a list.}
  \item{\dots}{Not used.}
}
\value{
  \code{blavPredict}: a list with a matrix of cases by variables for each draw; one such matrix for
  \code{"lvmeans"} and \code{"classes"}; a matrix of draws by cells for \code{"ymis"}. \code{sampleData}: a list of data
  sets, each a list with a matrix for each group.
}
