"""The scikit-learn estimators."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, check_random_state

from tiercnn.arrays import Array, Floats
from tiercnn.errors import TiercnnError, listing
from tiercnn.inference.model import Model, Texts, logits_of, stored_of
from tiercnn.readers import label_key
from tiercnn.readers.labels.cells import split_into_known
from tiercnn.reports.notices import announcements_shown, progress_bar
from tiercnn.settings.resolve import requested_settings
from tiercnn.settings.schema import TYPES, Settings, check_settings
from tiercnn.storage.model_file import StoredModel, read_model
from tiercnn.tasks import MULTI_LABEL, REGRESSION
from tiercnn.tasks.targets import Label, listed
from tiercnn.teachers.choice import may_teach
from tiercnn.training.data.examples import Examples
from tiercnn.training.data.from_python import (
    described_classes,
    examples_from,
    label_rows,
    score_rows,
    unlabelled_texts,
    weights_of,
)
from tiercnn.training.data.starting_point import from_model
from tiercnn.training.data.unlabelled import Unlabelled
from tiercnn.training.workflows.fit import train
from tiercnn.training.workflows.run import Run

_Method = TypeVar("_Method", bound=Callable[..., Any])
_SPELLINGS = ("X", "texts"), ("y", "labels", "scores")


def _unrouted(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, UNUSED)


def _either_spelling(method: _Method) -> _Method:
    """Take the first two arguments by our names, or by scikit-learn's."""

    @wraps(method)
    def call(self: Any, *given: Any, **named: Any) -> Any:
        for names in _SPELLINGS[len(given) :]:
            if not (found := [name for name in names if name in named]):
                break
            given += (named.pop(found[0]),)
        return method(self, *given, **named)

    return cast(_Method, call)


class _TextEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    # scikit-learn takes every argument but X and y for metadata that may be routed.
    __metadata_request__transform = __metadata_request__predict = _unrouted("texts")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Afterwards, since `set_output` wraps these in functions that know only X.
        for name in ("transform", "fit_transform"):
            setattr(cls, name, _either_spelling(getattr(cls, name)))

    def transform(self, texts: Texts) -> Floats:
        """(texts, features): each text's paragraph vector."""
        return self._fitted().embed(texts)

    @_either_spelling
    def classify(
        self,
        texts: Texts,
        top_k: int = 1,
        min_probability: float = 0.0,
        min_familiarity: float | None = None,
    ) -> list[dict[str, Any]]:
        """As a loaded model's `classify`."""
        return self._fitted().classify(texts, top_k, min_probability, min_familiarity)

    def explain(self, text: str | None, label: Label | None = None) -> dict[str, Any]:
        """As a loaded model's `explain`."""
        return self._fitted().explain(text, label)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file that `tiercnn.load` and the command line read."""
        check_is_fitted(self)
        self._stored.save(Path(path))

    def _train(
        self,
        settings: Settings,
        base: StoredModel | None,
        texts: Texts,
        labels: Any,
        sample_weight: Any,
        validation_data: Any,
        unlabeled: Texts | None,
        classes: Any,
    ) -> list[Label]:
        """Returns the names of the columns, if `labels` is an indicator matrix."""
        pool = unlabelled_texts(unlabeled)
        rest = pool if may_teach(settings) else None
        known = base.manifest.labels if base else []
        is_multi_label = base and base.task == MULTI_LABEL and settings.task == "auto"
        task = MULTI_LABEL.name if is_multi_label else settings.task
        examples, indicator_names = examples_from(texts, labels, sample_weight, known, rest, task)
        kinds = [{isinstance(x, str) for x in each} for each in (examples.all_labels(), known)]
        if known and not kinds[0] <= kinds[1]:
            raise TiercnnError(
                f"The labels of start_from are {listing(known, 3)}. Convert yours to their type."
            )
        if isinstance(weights := settings.class_weight, Mapping) and not indicator_names:
            settings = replace(
                settings, class_weight=weights_of(examples.label_set(known), weights)
            )
        unlabelled = Unlabelled(pool or None, described_classes(classes, examples, indicator_names))
        validation = None
        if validation_data is not None:
            if not isinstance(validation_data, tuple | list) or len(validation_data) != 2:
                raise TiercnnError("validation_data must be a pair: (texts, labels).")
            names = indicator_names or examples.label_set(known)
            held_texts, held_labels = validation_data
            validation, _ = examples_from(held_texts, held_labels, None, names, task=task)
        with ExitStack() as stack:
            on_step = None
            if self.verbose:
                stack.enter_context(announcements_shown())
                on_step = stack.enter_context(progress_bar("Training"))
            run = Run(self.n_jobs, on_step=on_step, layout=base.manifest.layout if base else {})
            start = from_model(base, examples, settings) if base else None
            stored = train(examples, settings, run, validation, start, indicator_names, unlabelled)
        # scikit-learn's scorers take the columns to be in this order, whatever `classes_` says.
        order = indicator_names or examples.label_set((), stored.manifest.labels)
        self._stored = (
            stored.with_labels_in(order) if {*order} == {*stored.manifest.labels} else stored
        )
        self._model = Model(self._stored, self.n_jobs)
        self._n_features_out = self._stored.architecture.top.shape.features
        self.history_ = self._stored.manifest.training["history"]
        return indicator_names

    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self._model

    def _base(self) -> StoredModel | None:
        given = self.start_from
        if isinstance(given, str | PathLike):
            return read_model(Path(given))
        given = given._fitted() if isinstance(given, _TextEstimator) else given
        if not isinstance(given, Model | None):
            raise TiercnnError("start_from must be a model file's path, or a model from `load`.")
        return stored_of(given) if given else None

    def _settings(self, base: StoredModel | None) -> Settings:
        seed: Any = self.random_state
        if seed is None or isinstance(seed, np.random.RandomState):
            seed = check_random_state(seed).randint(2**31 - 1)
        if not isinstance(self.settings, Mapping | None):
            raise TiercnnError("settings must be a dictionary, such as {'batch_size': 32}.")
        arguments = {x.name: getattr(self, x.name) for x in fields(self) if x.name in TYPES}
        # An argument at its default gives way to `settings` and to the recipe.
        arguments["seed"] = seed
        for name in ("recipe", "tiers", "teacher", "seed"):
            if arguments[name] == getattr(Settings, name):
                del arguments[name]
        return requested_settings(check_settings(self.settings or {}, arguments), base)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags


# As a dataclass, its defaults are class attributes, so an older pickle has any newer argument too.
@dataclass(repr=False, eq=False)
class TextClassifier(ClassifierMixin, _TextEstimator):  # type: ignore[misc]
    """A convolutional text classifier, which also turns texts into task-specific vectors.

    An argument left at None takes the recipe's value, and `settings` holds any other key of
    docs/settings.md. `n_jobs` is the number of threads (None or -1: all); see docs/python.md.
    """

    __metadata_request__fit = __metadata_request__score = _unrouted("texts", "labels")

    recipe: str = "default"
    tiers: int | str = "auto"
    vectors: str | PathLike[str] | None = None
    epochs: int | None = None
    variant: str | None = None
    widths: Sequence[int] | None = None
    filters: int | None = None
    dropout: float | None = None
    learning_rate: float | None = None
    class_weight: str | Mapping[Any, float] | None = None
    settings: Mapping[str, Any] | None = None
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    verbose: bool = False
    teacher: str | PathLike[str] = "auto"
    start_from: str | PathLike[str] | Model | None = None

    @_either_spelling
    def fit(
        self,
        texts: Texts,
        labels: Any,
        sample_weight: Any = None,
        validation_data: tuple[Texts, Any] | None = None,
        unlabeled: Texts | None = None,
        classes: Mapping[Any, str | None] | Sequence[Any] | None = None,
    ) -> Self:
        """`labels` holds a label or a dictionary of probabilities a text, lists, or a 0/1 matrix.

        A teacher labels `unlabeled` and the texts whose label is None. `classes` describes labels.
        """
        base = self._base()
        if (settings := self._settings(base)).task == REGRESSION.name:
            raise TiercnnError("For regression, use TextRegressor.")
        given = texts, labels, sample_weight, validation_data, unlabeled, classes
        self._as_indicator = bool(self._train(settings, base, *given))
        self.classes_ = np.array(self._model.labels)
        return self

    @property
    def thresholds_(self) -> dict[Label, float] | None:
        """As a loaded model's `thresholds`."""
        return self._fitted().thresholds

    @_either_spelling
    def predict(self, texts: Texts) -> Any:
        """Labels in the form that `fit` was given: an array, lists, or a 0/1 matrix."""
        predicted = self._fitted().predict(texts)
        if self._as_indicator:
            marks = [[label in row for label in self._model.labels] for row in predicted]
            return np.array(marks, int).reshape(len(predicted), len(self.classes_))
        return self._stored.task.for_sklearn(predicted, self.classes_)

    @_either_spelling
    def predict_proba(self, texts: Texts) -> Array:
        """(texts, classes), in the order of `classes_`."""
        return self._fitted().predict_proba(texts)

    # scikit-learn's scorers take two columns of probabilities for one binary target, but not these.
    @available_if(lambda self: self._stored.task == MULTI_LABEL)  # type: ignore[untyped-decorator]
    @_either_spelling
    def decision_function(self, texts: Texts) -> Array:
        """For several labels a text: (texts, classes), each log-odds less that of its threshold."""
        fitted = self._stored.calibration
        logits = logits_of(self._model, texts).astype(np.float64) / fitted.temperature
        return np.asarray(logits - MULTI_LABEL.prior_logits(np.array(fitted.thresholds)))

    @_either_spelling
    def score(self, texts: Texts, labels: Any, sample_weight: Any = None) -> float:
        """Accuracy. With several labels a text, the share of texts that have them all right."""
        predicted = self._fitted().predict(texts)
        task, known = self._stored.task, self._model.labels
        actual = Examples.of((), label_rows(labels, known)[0], task).labels
        if not task.exclusive:
            keys = {label_key(str(label)) for label in known}
            actual = [list(split_into_known(row, keys)) for row in actual]
        pairs = zip(predicted, actual, strict=True)
        right = [set(listed(a)) == set(listed(b)) for a, b in pairs]
        return float(np.average(right, weights=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class TextRegressor(RegressorMixin, _TextEstimator):  # type: ignore[misc]
    """Predicts a number for a text. Its arguments are those of `TextClassifier`."""

    __metadata_request__fit = __metadata_request__score = _unrouted("texts", "scores")

    recipe: str = "default"
    tiers: int | str = "auto"
    vectors: str | PathLike[str] | None = None
    epochs: int | None = None
    variant: str | None = None
    widths: Sequence[int] | None = None
    filters: int | None = None
    dropout: float | None = None
    learning_rate: float | None = None
    settings: Mapping[str, Any] | None = None
    random_state: int | np.random.RandomState | None = 0
    n_jobs: int | None = None
    verbose: bool = False
    teacher: str | PathLike[str] = "auto"
    start_from: str | PathLike[str] | Model | None = None

    @_either_spelling
    def fit(
        self,
        texts: Texts,
        scores: Any,
        sample_weight: Any = None,
        validation_data: tuple[Texts, Any] | None = None,
        unlabeled: Texts | None = None,
    ) -> Self:
        """A teacher scores `unlabeled` and the texts whose score is None or NaN."""
        settings = self._settings(base := self._base())
        if settings.task not in ("auto", REGRESSION.name):
            raise TiercnnError(f"For the task {settings.task}, use TextClassifier.")
        settings = replace(settings, task="regression")
        self._train(settings, base, texts, scores, sample_weight, validation_data, unlabeled, None)
        return self

    @_either_spelling
    def predict(self, texts: Texts) -> Array:
        """Each text's score, in the units that `fit` was given."""
        return np.array(self._fitted().predict(texts), np.float64)

    @_either_spelling
    def score(self, texts: Texts, scores: Any, sample_weight: Any = None) -> float:
        """R squared: 1 at best, and 0 for always giving the mean."""
        return float(super().score(texts, score_rows(scores), sample_weight))
