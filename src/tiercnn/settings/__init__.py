"""The settings (`schema`), the recipes, and their resolution into the values of one run."""
