// The sampler moves `white`, and u = origin + scale * white.
int<lower=1> n_parameters;
vector[n_parameters] origin;
matrix[n_parameters, n_parameters] scale;

// The tape. The log prior, with its Jacobian, is weights . slots[terms].
int<lower=1> n_slots;
array[n_slots, 4] int code;
array[n_slots, 3] real numbers;
int<lower=1> n_terms;
array[n_terms] int terms;
vector[n_terms] weights;
int<lower=1> n_rows;
array[n_rows] int row_slots;  // the slot of each row of the parameter table

// The path diagram
int<lower=1> n_blocks;
int<lower=1> n_z;
int<lower=1> n_observed;
int<lower=n_observed> n_nodes;
int<lower=1> n_causes;
array[n_causes] int causes;
array[n_blocks, n_nodes * n_z] int intercepts;
array[n_blocks, n_nodes * n_causes] int paths;
array[n_blocks, n_nodes * n_nodes] int covariances;
array[n_blocks] vector[n_z + n_nodes] center;

// What to report. A flip negates some rows; its pointer tells a draw that faces the wrong way.
int<lower=0> n_flips;
array[n_flips, n_rows] real flips;
array[n_flips, n_rows] real pointers;
int<lower=0> n_report_slots;  // a second tape, from the rows to the rows and each :=
array[n_report_slots, 4] int report_code;
array[n_report_slots, 3] real report_numbers;
int<lower=0> n_reported;
array[n_reported] int reported;
