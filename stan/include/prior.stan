vector[n_parameters] u = origin + scale * white;
// Row k of the parameter table has the value slots[row_slots[k]].
vector[n_slots + 1] slots = run_tape(u, code, numbers);
target += dot_product(weights, slots[terms]);
