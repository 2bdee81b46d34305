"""Triton convolutions for stacks of runs."""
