\name{lb_imputations}
\alias{lb_imputations}
\title{The Fit to Each Imputed Data Set}
\description{For what cannot be pooled over imputations, such as a lavaan object.}
\usage{lb_imputations(object)}
\arguments{\item{object}{A fit to a list of imputed data frames.}}
\value{A list of ordinary fits.}
