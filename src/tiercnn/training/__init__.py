"""One training run. `pipeline.train` lists its steps, and each step has a file of its name."""
