"""Text classifiers and task-specific sentence and paragraph vectors, trained on a CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tiercnn.errors import TiercnnError as TiercnnError

if TYPE_CHECKING:
    from tiercnn.api.audit import audit as audit
    from tiercnn.api.check import check as check
    from tiercnn.api.compile import compile_kernels as compile_kernels
    from tiercnn.api.evaluate import evaluate as evaluate
    from tiercnn.api.explain import explain as explain
    from tiercnn.api.export import export as export
    from tiercnn.api.export import info as info
    from tiercnn.api.filter import filter_corpus as filter_corpus
    from tiercnn.api.predict import embed as embed
    from tiercnn.api.predict import predict as predict
    from tiercnn.api.pretrain import pretrain as pretrain
    from tiercnn.api.suggest import suggest as suggest
    from tiercnn.api.train import cross_validate as cross_validate
    from tiercnn.api.train import train as train
    from tiercnn.api.tune import tune as tune
    from tiercnn.api.vectors import analogy as analogy
    from tiercnn.api.vectors import neighbors as neighbors
    from tiercnn.api.vectors import train_vectors as train_vectors
    from tiercnn.estimator import TextClassifier as TextClassifier
    from tiercnn.estimator import TextRegressor as TextRegressor
    from tiercnn.inference.model import load as load
    from tiercnn.readers import read as read

__version__ = "0.4.0.dev0"  # pyproject.toml reads it from here

# Imported on first use: scikit-learn and numba take seconds, and `load` needs no training code.
_HOMES = {
    "estimator": "TextClassifier TextRegressor",
    "inference.model": "load",
    "readers": "read",
    "api.train": "train cross_validate",
    "api.tune": "tune",
    "api.pretrain": "pretrain",
    "api.evaluate": "evaluate",
    "api.suggest": "suggest",
    "api.audit": "audit",
    "api.check": "check",
    "api.predict": "predict embed",
    "api.explain": "explain",
    "api.filter": "filter_corpus",
    "api.export": "export info",
    "api.vectors": "train_vectors neighbors analogy",
    "api.compile": "compile_kernels",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
if not TYPE_CHECKING:
    __all__ = sorted([*_HOME_OF, "TiercnnError"])


def __getattr__(name: str) -> Any:
    if name in _HOME_OF:
        return getattr(import_module(f"tiercnn.{_HOME_OF[name]}"), name)
    raise AttributeError(f"module 'tiercnn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOME_OF, "TiercnnError"])
