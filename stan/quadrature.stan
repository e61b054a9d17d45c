// Ordinal items that are independent given at most two factors, which are summed out on an equally
// spaced grid. The grid follows the parameters: its steps stay below the SD that any person's
// answers could leave to a factor.
functions {
  #include include/tape.stanfunctions
  #include include/structure.stanfunctions
  #include include/probit.stanfunctions
  #include include/factors.stanfunctions
  #include include/grid.stanfunctions
}
data {
  #include include/model_data.stan

  // In a list of starts, part i runs from start[i] + 1 to start[i + 1].
  int<lower=0, upper=2> n_factors;
  real<lower=0> spacing;  // in those SDs
  real<lower=0> reach;  // in the factors' own SDs
  int<lower=3> capacity;
  int<lower=1> most_answered;

  // A stratum is a group with one pattern of missing continuous cells; a condition is one value of
  // its centred covariates and continuous variables.
  int<lower=0> n_continuous;
  int<lower=1> n_strata;
  array[n_blocks + 1] int stratum_start;
  array[n_strata] int n_seen;
  array[n_strata, n_continuous + 2] int nodes;  // those seen, then the factors
  int<lower=1> n_conditions;
  array[n_strata + 1] int condition_start;
  array[n_conditions, n_z] real z;
  array[n_conditions, n_continuous] real y;
  vector[n_conditions] condition_people;

  // Each group has three sheets: for its items on the first factor, on the second, and on both.
  int<lower=0, upper=2> link;  // probit, logit or generalized partial credit
  int<lower=1> n_items;
  array[n_items] real curvature;  // the most that a log probability bends, for a slope of 1
  array[n_blocks, n_items, 3] int item_slots;  // two loadings and the residual variance
  int<lower=0> n_cuts;
  int<lower=1> n_cut_terms;
  array[3 * n_blocks + 1] int cut_start;
  array[n_cuts] int cut_item;
  array[n_cuts] int cut_step;  // its threshold, from 0
  array[n_cuts, n_cut_terms] int cut_slots;  // a threshold, less the item's own regression
  array[n_cuts, n_cut_terms] real cut_weights;
  array[3 * n_blocks + 1] int pair_start;
  array[pair_start[3 * n_blocks + 1], 2] int pairs;
  array[3 * n_blocks] int n_responses;

  // Response patterns. Those of a run have one stratum and the same answers on the third sheet.
  int<lower=1> n_patterns;
  int<lower=0> n_answers;
  array[n_patterns, n_answers] int answers;  // columns of the sheets
  array[n_blocks, 4] int answer_start;
  array[n_patterns] int condition;
  vector[n_patterns] people;
  array[n_strata + 1] int run_start;
  array[run_start[n_strata + 1] + 1] int pattern_start;
}
transformed data {
  array[3 * n_blocks] int width;  // of each sheet
  for (s in 1:3 * n_blocks) {
    width[s] = 3 + cut_start[s + 1] - cut_start[s] + pair_start[s + 1] - pair_start[s];
  }
}
parameters {
  vector[n_parameters] white;
}
model {
  #include include/prior.stan
  matrix[2, n_conditions] means;  // of the factors
  array[n_strata] matrix[2, 2] covs;
  for (b in 1:n_blocks) {
    matrix[n_nodes, n_nodes] total = total_effects(slots, paths[b], causes, n_nodes);
    matrix[n_nodes, n_z] coefficients = implied_mean(slots, total, intercepts[b], center[b]);
    matrix[n_nodes, n_nodes] sigma = implied_cov(slots, total, covariances[b]);

    // The factors given the covariates and continuous variables, and the grid that this asks for
    array[2] real low = rep_array(positive_infinity(), 2);
    array[2] real high = rep_array(negative_infinity(), 2);
    array[2] real sharpness = rep_array(0.0, 2);
    for (s in stratum_start[b] + 1:stratum_start[b + 1]) {
      int k = n_seen[s];
      array[k + 2] int own = nodes[s, 1:k + 2];
      matrix[k + 2, k + 2] cholesky = cholesky_of(sigma, own);
      covs[s, 1, 1] = square(cholesky[k + 1, k + 1]);
      covs[s, 1, 2] = cholesky[k + 1, k + 1] * cholesky[k + 2, k + 1];
      covs[s, 2, 2] = square(cholesky[k + 2, k + 1]) + square(cholesky[k + 2, k + 2]);
      array[2] real radius;
      for (a in 1:2) {
        real given_other = covs[s, a, a] - square(covs[s, 1, 2]) / covs[s, 3 - a, 3 - a];
        sharpness[a] = fmax(sharpness[a], 1 / given_other);
        radius[a] = reach * sqrt(covs[s, a, a]);
      }
      for (c in condition_start[s] + 1:condition_start[s + 1]) {
        vector[3] given = condition_on(coefficients, cholesky, own, z[c], y[c]);
        target += condition_people[c] * given[3];
        for (a in 1:2) {
          means[a, c] = given[a];
          low[a] = fmin(low[a], given[a] - radius[a]);
          high[a] = fmax(high[a], given[a] + radius[a]);
        }
      }
    }

    // The items, in units of their residual SDs
    vector[n_items] item_sd;
    matrix[n_items, 2] slopes;
    array[2] real fine;
    for (i in 1:n_items) item_sd[i] = sqrt(slots[item_slots[b, i, 3]]);
    for (a in 1:2) {
      real information = 0;
      real sharpest = 0;
      for (i in 1:n_items) {
        slopes[i, a] = slots[item_slots[b, i, a]] / item_sd[i];
        real own = curvature[i] * square(slopes[i, a]);
        information += own;
        sharpest = fmax(sharpest, own);
      }
      information = fmin(information, most_answered * sharpest) + (link > 0) * sharpest;
      fine[a] = spacing / sqrt(sharpness[a] + information);
    }

    array[2] int n_points = {1, 1};
    array[2] real step = rep_array(1.0, 2);
    array[2] real blur = rep_array(0.0, 2);  // added variance, if the grid is short of room
    for (a in 1:n_factors) {
      n_points[a] = points_needed(high[a] - low[a], fine[a], capacity);
      step[a] = fmax(fine[a], (high[a] - low[a]) / (n_points[a] - 1));
      blur[a] = (square(step[a]) - square(fine[a])) / square(spacing);
    }
    vector[n_points[1]] f1 = lay_axis(0.5 * (low[1] + high[1]), step[1], n_points[1]);
    vector[n_points[2]] f2 = lay_axis(0.5 * (low[2] + high[2]), step[2], n_points[2]);

    // The response probabilities at each point
    int crossed = answer_start[b, 4] > answer_start[b, 3];
    array[3] int height = {n_points[1], n_points[2], crossed * n_points[1] * n_points[2]};
    vector[n_cuts] cuts;
    for (c in cut_start[3 * b - 2] + 1:cut_start[3 * b + 1]) {
      real cut = 0;
      for (k in 1:n_cut_terms) cut = fma(cut_weights[c, k], slots[cut_slots[c, k]], cut);
      cuts[c] = cut / item_sd[cut_item[c]];
    }
    matrix[height[1], width[3 * b - 2]] sheet_1
      = fill_sheet(3 * b - 2, height[1], f1, f2, slopes, cuts, cut_start, cut_item, pairs, pair_start,
                   n_responses, link, cut_step);
    matrix[height[2], width[3 * b - 1]] sheet_2
      = fill_sheet(3 * b - 1, height[2], f1, f2, slopes, cuts, cut_start, cut_item, pairs, pair_start,
                   n_responses, link, cut_step);
    matrix[height[3], width[3 * b]] sheet_3
      = fill_sheet(3 * b, height[3], f1, f2, slopes, cuts, cut_start, cut_item, pairs, pair_start,
                   n_responses, link, cut_step);

    for (s in stratum_start[b] + 1:stratum_start[b + 1]) {
      real variance_1 = covs[s, 1, 1] + blur[1];
      real variance_2 = covs[s, 2, 2] + blur[2];
      real det = variance_1 * variance_2 - square(covs[s, 1, 2]);
      real log_cell = log(step[1] * step[2] / sqrt(det));
      matrix[2, 2] precision;
      precision[1, 1] = variance_2 / det;
      precision[2, 2] = variance_1 / det;
      precision[1, 2] = -covs[s, 1, 2] / det;
      precision[2, 1] = precision[1, 2];
      for (r in run_start[s] + 1:run_start[s + 1]) {
        int first = pattern_start[r] + 1;
        int last = pattern_start[r + 1];
        int n = last - first + 1;
        int n_means = condition[first] == condition[last] ? 1 : n;
        matrix[2, n_means] own_means = means[:, condition[first:first + n_means - 1]];
        matrix[height[1], n] on_1 = probabilities(sheet_1, answers, first, n, answer_start[b], 1);
        matrix[height[2], n] on_2 = probabilities(sheet_2, answers, first, n, answer_start[b], 2);
        matrix[height[3], 1] on_both = probabilities(sheet_3, answers, first, 1, answer_start[b], 3);
        vector[n] log_sums = log_integrals(f1, f2, own_means, precision, on_1, on_2, on_both);
        for (i in 1:n) target += people[first + i - 1] * (log_sums[i] + log_cell);
      }
    }
  }
}
generated quantities {
  #include include/report.stan
}
