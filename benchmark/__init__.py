"""A disentanglement benchmark harness with a results database."""
