"""From names and stored settings to components, models and rows."""
