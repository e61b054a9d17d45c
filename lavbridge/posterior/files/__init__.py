"""Fits as files: netCDF, RDS, CSV and the HTML report."""
