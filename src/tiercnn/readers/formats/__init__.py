"""A module a format. Each reads a whole file strictly to a `Layout`, and guesses nothing."""
