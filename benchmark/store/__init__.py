"""Run folders, and the SQLite database that indexes them."""
