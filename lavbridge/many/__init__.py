"""Many fits at once, on this machine or on a Dask cluster, and calibration, which rests on them."""
