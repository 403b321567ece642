"""A model's answers -> a user's file."""
