"""Everything that is computed from a model and its draws, whichever back end made them."""
