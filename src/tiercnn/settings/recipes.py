"""Where each recipe differs from the defaults of `Settings`."""

from typing import Any

_KIM: dict[str, Any] = {
    "tiers": 1,
    "dimensions": 300,
    "vector_norm": 0.0,
    "widths": (3, 4, 5),
    "filters": 100,
    "epochs": 25,
    "batch_size": 50,
    "optimizer": "adadelta",
    "word_rate": 1.0,
    "dropout": 0.5,
    "sentence_dropout": 0.0,
    "token_dropout": 0.0,
    "label_smoothing": 0.0,
    "adversarial_step": 0.0,
    "sentence_loss": 0.0,
    "precision": "float32",
    "max_norm": 3.0,
    "final_pass": False,
}
_CHEN = _KIM | {
    "tiers": 2,
    "paragraph_widths": (3, 4, 5),
    "paragraph_filters": 100,
    "sentence_training": "frozen",
    "classifier": "liblinear",
}
RECIPES = {"default": {}, "kim": _KIM, "chen": _CHEN}
