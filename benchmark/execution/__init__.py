"""Finding the missing work of a study, and getting it done."""
