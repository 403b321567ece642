"""Using a saved model. Nothing here imports training code."""
