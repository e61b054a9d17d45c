"""The only code that talks to R. Importing it does not start R."""
