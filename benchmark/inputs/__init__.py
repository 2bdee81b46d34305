"""Reads a user's own codes and factors, from files, DataFrames or arrays."""
