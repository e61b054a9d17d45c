\name{lb_save}
\alias{lb_save}
\alias{lb_load}
\alias{lb_to_rds}
\alias{lb_report}
\title{Hand a Fit to a Colleague}
\description{
  \code{lb_save} and \code{lb_load} write and read the netCDF file of Python's \code{fit.save}.
  \code{lb_to_rds} writes a list that R reads without lavbridge: the table, the draws and, if lavaan
  can hold the model, the lavaan object with its data. \code{lb_report} writes one HTML page.
}
\usage{
lb_save(object, path, include.data = TRUE)
lb_load(path)
lb_to_rds(object, path)
lb_report(object, path)
}
\arguments{
  \item{object}{A fit.}
  \item{path}{A file.}
  \item{include.data}{Whether the file holds the rows of the data.}
}
\value{\code{lb_load} gives a fit; the others invisibly give \code{path}.}
