"""What the step `fit` does to a network after its epochs."""
