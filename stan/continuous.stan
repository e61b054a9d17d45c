// Continuous variables at one level, with any pattern of missing cells.
functions {
  #include include/tape.stanfunctions
  #include include/structure.stanfunctions
  #include include/normal.stanfunctions
}
data {
  #include include/model_data.stan

  // Each group's centred rows [z, y], with zeros in the holes
  array[n_blocks] real block_count;
  array[n_blocks] matrix[n_z + n_observed, n_z + n_observed] block_root;

  // The same for each pattern that has holes. Part i runs from start[i] + 1 to start[i + 1].
  int<lower=0> n_patterns;
  array[n_blocks + 1] int block_start;
  array[n_patterns] real count;
  array[n_patterns + 1] int hole_start;
  array[hole_start[n_patterns + 1]] int holes;
  array[n_patterns + 1] int root_start;
  matrix[n_z + n_observed, root_start[n_patterns + 1]] root;
}
parameters {
  vector[n_parameters] white;
}
model {
  #include include/prior.stan
  for (b in 1:n_blocks) {
    int width = n_z + n_observed;
    matrix[n_observed, n_nodes] total = total_effects(slots, paths[b], causes, n_observed);
    matrix[n_observed, n_z] coefficients = implied_mean(slots, total, intercepts[b], center[b]);
    matrix[n_observed, n_observed] sigma = implied_cov(slots, total, covariances[b]);
    matrix[n_observed, n_observed] cholesky = cholesky_decompose(sigma);
    matrix[n_observed, width] whiten = whitener(coefficients, cholesky);
    matrix[n_observed, width] residuals = whiten * block_root[b];
    target += -0.5 * sum_of_squares(residuals) - block_count[b] * half_log_determinant(cholesky);
    if (block_start[b + 1] > block_start[b]) {
      matrix[width, width] form = crossprod(whiten);
      for (i in block_start[b] + 1:block_start[b + 1]) {
        target += integrate_holes(form, holes[hole_start[i] + 1:hole_start[i + 1]],
                                  root[:, root_start[i] + 1:root_start[i + 1]], count[i]);
      }
    }
  }
}
generated quantities {
  #include include/report.stan
}
