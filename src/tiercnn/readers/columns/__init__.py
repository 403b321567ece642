"""Which of a table's columns hold the text and the label."""
