"""Planning a study: data simulated from a population, and what an analysis makes of them."""
