"""What every other package may use: errors, text, settings and delimited tables."""
