"""From texts to sentences to ragged token ids."""
