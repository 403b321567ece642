"""From label cells to classes or scores."""
