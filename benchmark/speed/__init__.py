"""`bench speed`: the engine beside plain PyTorch and disent, on one machine."""
