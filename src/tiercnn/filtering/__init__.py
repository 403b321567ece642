"""Keeping the records of a corpus that pass a model."""
