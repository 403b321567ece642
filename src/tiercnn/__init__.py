"""Text classifiers and task-specific sentence and paragraph vectors, trained on a CPU."""

import lazy_loader

__version__ = "0.4.0"  # pyproject.toml reads it from here

# The names of __init__.pyi are imported on first use: scikit-learn and numba take seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
