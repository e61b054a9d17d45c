\name{bcfa}
\alias{bcfa}
\alias{bsem}
\alias{bgrowth}
\alias{blavaan}
\title{Fit a Bayesian Model from lavaan Syntax}
\description{
  Draws from a model's posterior. The four functions use the defaults of lavaan's \code{cfa},
  \code{sem}, \code{growth} and \code{lavaan}. An argument that would not be honoured is an error.
}
\usage{
bcfa(model = NULL, data = NULL, ..., dp = NULL, n.chains = 4, burnin = NULL,
     sample = NULL, seed = NULL, prisamp = FALSE, save.lvs = FALSE,
     target = "auto", test = "standard", bcontrol = list())
bsem(model = NULL, data = NULL, ..., dp = NULL, n.chains = 4, burnin = NULL,
     sample = NULL, seed = NULL, prisamp = FALSE, save.lvs = FALSE,
     target = "auto", test = "standard", bcontrol = list())
bgrowth(model = NULL, data = NULL, ..., dp = NULL, n.chains = 4, burnin = NULL,
        sample = NULL, seed = NULL, prisamp = FALSE, save.lvs = FALSE,
        target = "auto", test = "standard", bcontrol = list())
blavaan(model = NULL, data = NULL, ..., dp = NULL, n.chains = 4, burnin = NULL,
        sample = NULL, seed = NULL, prisamp = FALSE, save.lvs = FALSE,
        target = "auto", test = "standard", bcontrol = list())
}
\arguments{
  \item{model}{lavaan syntax, a parameter table or a fitted lavaan object.}
  \item{data}{A data frame, tibble or data.table. A list of imputed ones, such as
    \code{mice::complete(imp, "all")}, gives one pooled fit. A predictor that is character or an
    unordered factor enters as dummies against its first level.}
  \item{\dots}{lavaan's options, such as \code{std.lv}, \code{group}, \code{ordered},
    \code{cluster}, \code{missing} and \code{sample.cov}. Beyond lavaan's: \code{link = "logit"} or
    \code{"gpcm"}, \code{classes = 2} with \code{class.covariates}, and
    \code{latent.dist = c(f = "student_t(4)")}. \code{accept.codes = 99} keeps a real value that
    looks like a code for a missing one.}
  \item{dp}{Priors by class, usually from \code{\link{dpriors}}. A class that is not named gets
    lavbridge's default, which follows the data's units and differs from blavaan's.}
  \item{n.chains}{The number of chains.}
  \item{burnin}{Warm-up iterations a chain. By default the sampler decides.}
  \item{sample}{Draws a chain. By default sampling goes on until it has converged.}
  \item{seed}{Fixes the draws, which are then those of Python and the command line. By default it
    comes from R's generator, so \code{set.seed} works too.}
  \item{prisamp}{Whether to draw from the priors alone.}
  \item{save.lvs, test}{Scores and fit measures are computed when asked for, whatever these say.
    \code{test} is \code{"standard"}, \code{"default"} or \code{"none"}.}
  \item{target}{\code{"auto"} for the fastest exact sampler, \code{"gibbs"}, \code{"nuts"}, or
    \code{"stan"} (also \code{"cmdstan"}).}
  \item{bcontrol}{A list with \code{cores}, and \code{refresh} (0 hides the progress bar, and more
    shows it). Both can also be given directly.}
}
\value{
  A \link[=lavbridge-class]{fit}. Errors have the class \code{lavbridge_error} and, where it
  applies, \code{lavbridge_model_error}, \code{lavbridge_data_error} or
  \code{lavbridge_setup_error}. A fit that did not converge raises a
  \code{lavbridge_convergence_warning}.
}
\examples{
\dontrun{
fit <- bcfa("visual =~ x1 + x2 + x3", HolzingerSwineford1939, std.lv = TRUE, seed = 1)
summary(fit)
}
}
