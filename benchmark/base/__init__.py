"""What every other package may use: errors, wording, settings and delimited text."""
