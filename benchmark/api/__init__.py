"""Everything that a command can do, as functions that return objects."""
