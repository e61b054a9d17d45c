// Continuous variables in clusters, from p-by-p matrices. A row is M z + b + w, with b ~ N(0, B)
// for its cluster and w ~ N(0, W) for itself. A cell is the rows of a cluster that have one
// pattern of holes. Data enter as roots: columns with the cross-products of the centred [z, y].
functions {
  #include include/tape.stanfunctions
  #include include/structure.stanfunctions
  #include include/normal.stanfunctions
  #include include/clusters.stanfunctions
}
data {
  #include include/model_data.stan

  // Sets of variables: set s is members[s, 1:n_members[s]].
  int<lower=1> n_sets;
  array[n_sets] int n_members;
  array[n_sets, n_observed] int members;
  int<lower=0> n_columns;
  matrix[n_z + n_observed, n_columns] root;

  // Parts with covariance W + n B: deviations within cells (n = 0), and the scaled means of
  // clusters that are one cell of n rows.
  int<lower=0> n_parts;
  array[n_parts, 4] int parts;  // group, set, first and last column
  array[n_parts] real part_size;
  array[n_parts] real part_count;

  // Clusters of several cells, whose rows the parts count as if b were zero. Those of one kind
  // have the same cells.
  int<lower=0> n_patterns;
  array[n_patterns, 2] int patterns;  // group, set
  int<lower=0> n_cells;
  array[n_cells, 2] int cells;  // pattern, first column of its means
  array[n_cells] real cell_size;
  int<lower=0> n_kinds;
  array[n_kinds, 6] int kinds;  // group, sets at level 1 and in all, first and last cell, columns
  array[n_kinds] real kind_count;
}
transformed data {
  int p = n_observed;
  int n_groups = n_blocks %/% 2;
}
parameters {
  vector[n_parameters] white;
}
model {
  #include include/prior.stan
  array[n_blocks] matrix[p, p] sigma;  // W and B for each group in turn
  array[n_groups] matrix[p, n_z + p] to_residual;
  for (g in 1:n_groups) {
    matrix[p, n_z] negated = rep_matrix(0, p, n_z);
    for (b in 2 * g - 1:2 * g) {
      matrix[p, n_nodes] total = total_effects(slots, paths[b], causes, p);
      negated -= implied_mean(slots, total, intercepts[b], center[b]);
      sigma[b] = implied_cov(slots, total, covariances[b]);
    }
    to_residual[g] = append_col(negated, identity_matrix(p));
  }

  for (i in 1:n_parts) {
    int g = parts[i, 1];
    int k = n_members[parts[i, 2]];
    array[k] int seen = members[parts[i, 2], 1:k];
    matrix[k, n_z + p] seen_rows = to_residual[g][seen];
    int width = parts[i, 4] - parts[i, 3] + 1;
    matrix[k, width] residuals = seen_rows * root[:, parts[i, 3]:parts[i, 4]];
    matrix[k, k] part_sigma = sigma[2 * g - 1][seen, seen] + part_size[i] * sigma[2 * g][seen, seen];
    target += root_log_density(residuals, part_sigma, part_count[i]);
  }

  array[n_patterns] matrix[p, p] precision;  // of W on the variables seen, and zero elsewhere
  for (i in 1:n_patterns) {
    int k = n_members[patterns[i, 2]];
    array[k] int seen = members[patterns[i, 2], 1:k];
    precision[i] = rep_matrix(0, p, p);
    if (k > 0) {
      matrix[k, k] within = sigma[2 * patterns[i, 1] - 1][seen, seen];
      matrix[k, k] cholesky = cholesky_decompose(within);
      precision[i][seen, seen] = inverse_from(cholesky);
    }
  }
  for (i in 1:n_kinds) {
    int g = kinds[i, 1];
    int width = kinds[i, 6];
    matrix[p, p] information = rep_matrix(0, p, p);
    matrix[p, width] pull = rep_matrix(0, p, width);
    matrix[p, width] means;
    for (c in kinds[i, 4]:kinds[i, 5]) {
      matrix[p, p] weight = cell_size[c] * precision[cells[c, 1]];
      means = to_residual[g] * root[:, cells[c, 2]:cells[c, 2] + width - 1];
      information += weight;
      pull += weight * means;
    }
    target += integrate_effect(information, pull, means, sigma[2 * g],
                               members[kinds[i, 2], 1:n_members[kinds[i, 2]]],
                               members[kinds[i, 3], 1:n_members[kinds[i, 3]]], kind_count[i]);
  }
}
generated quantities {
  #include include/report.stan
}
