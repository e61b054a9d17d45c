# What pip cannot supply. Python dependencies are in pyproject.toml.
name: lavbridge
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - r-base=4.5
  - r-lavaan>=0.7_2
  - cmdstan>=2.39
  - c-compiler
  - cxx-compiler
  - make
  - graphviz
  # The R package and what it hands fits to
  - r-reticulate
  - r-posterior
  - r-loo
  - r-coda
  - r-bayesplot
  - r-semtools
  # Data and independent results, for the demo and the tests
  - r-psych
  - r-sirt
  - r-mirt
  - r-cdm
  - r-testthat
  - r-haven
  - r-data.table
