"""Data sets and regimes."""
