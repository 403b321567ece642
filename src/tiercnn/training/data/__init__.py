"""What the loop starts from: the first weights, and the tokens and targets of the rows."""
