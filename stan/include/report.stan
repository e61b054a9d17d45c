// The free and defined rows of the parameter table, with each factor turned one way.
vector[n_reported] value;
if (n_reported > 0) {
  vector[n_rows] row_values = run_tape(origin + scale * white, code, numbers)[row_slots];
  for (f in 1:n_flips) {
    real agreement = 0;
    for (k in 1:n_rows) agreement += pointers[f, k] * row_values[k];
    if (agreement < 0) {
      for (k in 1:n_rows) row_values[k] *= flips[f, k];
    }
  }
  value = run_tape(row_values, report_code, report_numbers)[reported];
}
