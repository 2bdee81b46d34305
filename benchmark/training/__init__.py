"""The engine that trains many runs as one model."""
