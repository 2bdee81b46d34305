"""Users' own codes and factors: from files or DataFrames to a sample, and scores as text."""
