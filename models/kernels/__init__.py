"""Kernels that stand in for torch: Triton convolutions on a GPU, and C on a CPU."""
