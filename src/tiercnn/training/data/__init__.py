"""From texts and labels to the arrays that the loop reads."""
