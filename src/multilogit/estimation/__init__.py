"""From a sample to a model: conditioning, solver, separation and covariance."""
