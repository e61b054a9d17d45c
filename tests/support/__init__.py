"""What tests share: data from R packages, simulated data, and lavaan as an oracle."""
