"""Makes the manual's site from docs/, the README and the code. It is not installed."""
