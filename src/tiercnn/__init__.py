"""Text classifiers and task-specific sentence and paragraph vectors, trained on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tiercnn.errors import TiercnnError

if TYPE_CHECKING:
    from tiercnn.estimator import TextClassifier, TextRegressor
    from tiercnn.inference.model import load
    from tiercnn.readers import read

__version__ = "0.4.0.dev0"  # pyproject.toml reads it from here
__all__ = ["TextClassifier", "TextRegressor", "TiercnnError", "load", "read"]

# Imported on first use: scikit-learn and numba take seconds, and `load` needs no training code.
_HOMES = {
    "TextClassifier": "tiercnn.estimator",
    "TextRegressor": "tiercnn.estimator",
    "load": "tiercnn.inference.model",
    "read": "tiercnn.readers",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'tiercnn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
