"""From a sample of a file to its `Layout`. Every guess about a file is made here."""
