"""The public names."""

from .api.audit import audit as audit
from .api.check import check as check
from .api.compile import compile_kernels as compile_kernels
from .api.estimate import estimate as estimate
from .api.evaluate import evaluate as evaluate
from .api.explain import explain as explain
from .api.export import export as export
from .api.export import info as info
from .api.filter import filter_corpus as filter_corpus
from .api.load import load as load
from .api.predict import embed as embed
from .api.predict import predict as predict
from .api.pretrain import pretrain as pretrain
from .api.suggest import suggest as suggest
from .api.train import cross_validate as cross_validate
from .api.train import train as train
from .api.tune import tune as tune
from .api.vectors import analogy as analogy
from .api.vectors import neighbors as neighbors
from .api.vectors import train_vectors as train_vectors
from .errors import TiercnnError as TiercnnError
from .estimator import TextClassifier as TextClassifier
from .estimator import TextRegressor as TextRegressor
from .readers import read as read
from .server import serve as serve

__version__: str
