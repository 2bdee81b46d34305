"""Methods, networks, priors and kernels."""
