"""Where data lies, and its bytes as text."""
