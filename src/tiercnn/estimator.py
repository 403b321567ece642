"""The scikit-learn estimators: a door to `tiercnn.train` and to a model's methods."""

# ruff: noqa: N803 (scikit-learn's X)

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, check_random_state

from tiercnn.api.columns import label_rows, score_rows, weights_of
from tiercnn.api.models import opened
from tiercnn.api.train import train
from tiercnn.arrays import Array, Floats
from tiercnn.errors import TiercnnError, as_keywords, listening
from tiercnn.inference.explanation import Explanation
from tiercnn.inference.model import Model, Texts, logits_of, stored_of
from tiercnn.readers import label_key
from tiercnn.readers.labels.cells import split_into_known
from tiercnn.reports.notices import notify, terminal_bar
from tiercnn.settings.schema import TYPES, Settings, check_settings
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks import MULTI_LABEL, REGRESSION
from tiercnn.tasks.examples import Examples
from tiercnn.tasks.targets import Label, listed, sorted_labels
from tiercnn.text.inputs import as_texts

_spell = partial(as_keywords, valid="validation_data", threads="n_jobs", seed="random_state")


# As a dataclass, its defaults are class attributes, so an older pickle has any newer argument too.
@dataclass(repr=False, eq=False, kw_only=True)
class _TextEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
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

    def transform(self, X: Texts) -> Floats:
        """(texts, features): the paragraph vector of each text in `X`."""
        return self._fitted().embed(X)

    def classify(
        self,
        X: Texts,
        top_k: int = 1,
        min_probability: float = 0.0,
        min_familiarity: float | None = None,
        threshold: Mapping[Any, float] | None = None,
    ) -> list[dict[str, Any]]:
        """As a loaded model's `classify`."""
        return self._fitted().classify(X, top_k, min_probability, min_familiarity, threshold)

    def explain(self, text: str | None, label: Label | None = None) -> Explanation:
        """As a loaded model's `explain`."""
        return self._fitted().explain(text, label)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file that `tiercnn.load` and the command line read."""
        stored_of(self._fitted()).save(Path(path))

    def _chosen(self) -> dict[str, Any]:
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
        return check_settings(self.settings or {}, arguments)

    def _trained(self, X: Texts, y: Any, unlabeled: Texts | None, **options: Any) -> StoredModel:
        """A string is never the name of a file here."""
        options["unlabeled"] = None if unlabeled is None else tuple(as_texts(unlabeled))
        shown = {"on_notice": notify, "progress_bar": terminal_bar} if self.verbose else {}
        with listening(spell=_spell, **shown):
            return stored_of(train(tuple(as_texts(X)), y, threads=self.n_jobs, **options))

    def _keep(self, stored: StoredModel) -> None:
        self._stored, self._model = stored, Model(stored, self.n_jobs)
        self._n_features_out = stored.architecture.top.shape.features
        self.history_ = stored.manifest.training["history"]

    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self._model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class TextClassifier(ClassifierMixin, _TextEstimator):  # type: ignore[misc]
    """A convolutional text classifier, which also turns texts into task-specific vectors.

    Args:
        recipe, tiers, vectors, epochs, variant, widths, filters, dropout, learning_rate,
            class_weight, class_shares, teacher: The settings of those names. None takes the
            recipe's value.
        settings: A dictionary of any other settings of docs/settings.md.
        start_from: A model to train further, or its path.
        random_state: The seed.
        n_jobs: The number of threads. None and -1 mean all.
        verbose: Show notices and progress on standard error.
    """

    class_weight: str | Mapping[Any, float] | None = None
    class_shares: Mapping[Any, float] | None = None

    def fit(
        self,
        X: Texts,
        y: Any,
        sample_weight: Any = None,
        validation_data: tuple[Texts, Any] | None = None,
        unlabeled: Texts | None = None,
        classes: Mapping[Any, str | None] | Sequence[Any] | None = None,
    ) -> Self:
        """Learn the texts `X`, each with its `sample_weight`, and return the classifier.

        `y` holds a label or a dictionary of probabilities for each, lists, or a 0/1 matrix.
        `validation_data` is a pair of texts and labels. A teacher labels `unlabeled` and the texts
        whose label is None, and `classes` describes the labels to it.
        """
        chosen, y = self._chosen(), list(y) if isinstance(y, Iterator) else y
        base = None if self.start_from is None else opened(self.start_from, name="start_from")
        column, names = label_rows([] if y is None else y, known := base.labels if base else [])
        if (task := chosen.get("task", "auto")) == REGRESSION.name:
            raise TiercnnError("For regression, use TextRegressor.")
        if task == "auto":  # or else many fractions would be taken for scores
            is_multi_label = list in map(type, column) or (base and base.thresholds)
            chosen["task"] = MULTI_LABEL.name if is_multi_label else "classification"
        if isinstance(weights := chosen.get("class_weight"), Mapping) and not names:
            labels = [*known, *(x for x in column if isinstance(x, Label))]
            chosen["class_weight"] = weights_of({*labels}, weights)
        given = {"sample_weight": sample_weight, "valid": validation_data, "classes": classes}
        stored = self._trained(X, y, unlabeled, config=chosen, start_from=base, **given)
        # scikit-learn's scorers take the columns to be in this order, whatever `classes_` says.
        labels = stored.manifest.labels
        order = names or sorted_labels(labels)
        self._keep(stored.with_labels_in(order) if {*order} == {*labels} else stored)
        self._as_indicator, self.classes_ = bool(names), np.array(self._model.labels)
        return self

    @property
    def thresholds_(self) -> dict[Label, float] | None:
        """As a loaded model's `thresholds`."""
        return self._fitted().thresholds

    def predict(self, X: Texts) -> Any:
        """Labels in the form that `fit` was given: an array, lists, or a 0/1 matrix."""
        predicted = self._fitted().predict(X)
        if self._as_indicator:
            marks = [[label in row for label in self._model.labels] for row in predicted]
            return np.array(marks, int).reshape(len(predicted), len(self.classes_))
        return self._stored.task.for_sklearn(predicted, self.classes_)

    def predict_proba(self, X: Texts) -> Array:
        """(texts, classes), in the order of `classes_`."""
        return self._fitted().predict_proba(X)

    # scikit-learn's scorers take two columns of probabilities for one binary target, but not these.
    @available_if(lambda self: self._stored.task == MULTI_LABEL)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Texts) -> Array:
        """For several labels a text: (texts, classes), each log-odds less that of its threshold."""
        fitted = self._stored.calibration
        logits = logits_of(self._model, X).astype(np.float64) / fitted.temperature
        return np.asarray(logits - MULTI_LABEL.prior_logits(np.array(fitted.thresholds)))

    def score(self, X: Texts, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. With several labels a text, the share of texts that have them all right."""
        predicted = self._fitted().predict(X)
        task, known = self._stored.task, self._model.labels
        actual = Examples.of((), label_rows(y, known)[0], task).labels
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
    """Predicts a number for a text. Its arguments are `TextClassifier`'s, bar those for classes."""

    def fit(
        self,
        X: Texts,
        y: Any,
        sample_weight: Any = None,
        validation_data: tuple[Texts, Any] | None = None,
        unlabeled: Texts | None = None,
    ) -> Self:
        """As `TextClassifier.fit`, where `y` holds a number for each text, or None or NaN."""
        chosen = self._chosen()
        if (task := chosen.get("task", "auto")) not in ("auto", REGRESSION.name):
            raise TiercnnError(f"For the task {task}, use TextClassifier.")
        given = {"sample_weight": sample_weight, "valid": validation_data, "task": REGRESSION.name}
        self._keep(
            self._trained(X, y, unlabeled, config=chosen, start_from=self.start_from, **given)
        )
        return self

    def predict(self, X: Texts) -> Array:
        """Each text's score, in the units that `fit` was given."""
        return np.array(self._fitted().predict(X), np.float64)

    def score(self, X: Texts, y: Any, sample_weight: Any = None) -> float:
        """R squared: 1 at best, and 0 for always giving the mean."""
        return float(super().score(X, score_rows(y), sample_weight))
