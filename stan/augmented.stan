// Probit items in any single-level model. The factors and missing cells are integrated out, which
// leaves each person a normal vector of continuous variables and of responses y* in known
// intervals. Each y* but the last is a parameter, placed by its quantile given those before it and
// its interval (the Geweke-Hajivassiliou-Keane construction), so that it hardly holds the rest back.
functions {
  #include include/tape.stanfunctions
  #include include/structure.stanfunctions
  #include include/probit.stanfunctions

  // The value of a standard normal variable whose quantile within (a, b) is Phi(score).
  real place_within(real score, real a, real b, real tail_a, real tail_b, real mass) {
    real beyond = tail_mass(score);
    real under = score > 0 ? 1 - beyond : beyond;
    real over = score > 0 ? beyond : 1 - beyond;
    real below = fma(under, mass, a > 0 ? 1 - tail_a : tail_a);
    if (below < 0.5) return inv_Phi(below);
    return -inv_Phi(fma(over, mass, b > 0 ? tail_b : 1 - tail_b));
  }
}
data {
  #include include/model_data.stan

  // A stratum is the people of one group who have the same variables. In a list of starts, part i
  // runs from start[i] + 1 to start[i + 1].
  int<lower=1> n_strata;
  array[n_blocks + 1] int stratum_start;
  array[n_strata] int n_continuous;
  array[n_strata] int n_seen;
  array[n_strata, n_observed] int nodes;  // the continuous variables seen, then the items
  array[n_strata + 1] int person_start;
  array[person_start[n_strata + 1], n_z] real z;  // centred

  // The cells, person by person in the order of `nodes`
  int<lower=0> n_values;
  array[n_values] real y;  // centred
  int<lower=0> n_answers;
  array[n_answers, 2] int ends;  // the slots of the thresholds below and above, or 0
  int<lower=0> n_unseen;
}
parameters {
  vector[n_parameters] white;
  vector[n_unseen] unseen;
}
model {
  #include include/prior.stan
  int next_value = 1;
  int next_answer = 1;
  int next_unseen = 1;
  target += -0.5 * dot_self(unseen);
  for (b in 1:n_blocks) {
    matrix[n_observed, n_nodes] total = total_effects(slots, paths[b], causes, n_observed);
    matrix[n_observed, n_z] coefficients = implied_mean(slots, total, intercepts[b], center[b]);
    matrix[n_observed, n_observed] sigma = implied_cov(slots, total, covariances[b]);
    for (s in stratum_start[b] + 1:stratum_start[b + 1]) {
      int k = n_seen[s];
      array[k] int seen = nodes[s, 1:k];
      matrix[k, k] seen_sigma = sigma[seen, seen];
      matrix[k, k] cholesky = cholesky_decompose(seen_sigma);
      vector[k] whitened;
      for (i in 1:n_continuous[s]) {
        target += (person_start[s] - person_start[s + 1]) * log(cholesky[i, i]);
      }
      for (person in person_start[s] + 1:person_start[s + 1]) {
        for (i in 1:k) {
          real mu = coefficients[seen[i], 1];
          for (j in 2:n_z) mu = fma(coefficients[seen[i], j], z[person, j], mu);
          for (j in 1:i - 1) mu = fma(cholesky[i, j], whitened[j], mu);
          if (i <= n_continuous[s]) {
            whitened[i] = (y[next_value] - mu) / cholesky[i, i];
            target += -0.5 * square(whitened[i]);
            next_value += 1;
            continue;
          }
          real low = negative_infinity();
          real high = positive_infinity();
          real tail_low = 0;
          real tail_high = 0;
          if (ends[next_answer, 1] > 0) {
            low = (slots[ends[next_answer, 1]] - mu) / cholesky[i, i];
            tail_low = tail_mass(low);
          }
          if (ends[next_answer, 2] > 0) {
            high = (slots[ends[next_answer, 2]] - mu) / cholesky[i, i];
            tail_high = tail_mass(high);
          }
          real mass = mass_between(low, high, tail_low, tail_high);
          target += log(mass);
          next_answer += 1;
          if (i < k) {
            whitened[i] = place_within(unseen[next_unseen], low, high, tail_low, tail_high, mass);
            next_unseen += 1;
          }
        }
      }
    }
  }
}
generated quantities {
  #include include/report.stan
}
