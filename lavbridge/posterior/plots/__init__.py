"""Pictures of a fit. Importing a module here imports Matplotlib."""
