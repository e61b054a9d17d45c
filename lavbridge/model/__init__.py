"""The model as plain data: table, constraints, priors and data layout. It holds no R object."""
