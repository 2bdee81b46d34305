"""The page of `bench browse`."""
