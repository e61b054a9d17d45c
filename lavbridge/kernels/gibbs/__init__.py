"""The Gibbs sampler: latent variables, then coefficients, then covariances, on cross-products."""
