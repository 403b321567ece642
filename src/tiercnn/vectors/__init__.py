"""The word tier: where a model's tokenizer and first word vectors come from."""
