"""A trained model, as its users hold it."""

import numbers
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import accumulate
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tiercnn.arrays import Array, Floats
from tiercnn.errors import TiercnnError, listing
from tiercnn.inference.predictor import Predictor
from tiercnn.model_file import Label, StoredModel, read_model
from tiercnn.network.activations import sigmoid, softmax
from tiercnn.ops.threads import Pool, thread_count
from tiercnn.text.documents import chunks
from tiercnn.text.inputs import as_texts, is_missing

Texts = Iterable[str | None]

# Texts and characters: enough to repay Python's overhead, and few enough to share among threads.
_CHUNK_LIMITS = 512, 120_000


def load(path: str | PathLike[str], threads: int | None = None) -> "Model":
    """Open a model file. `threads` is the most that one call may use; None: all available."""
    return Model(read_model(Path(path)), threads)


class Model:
    """Safe across threads and `fork`, and picklable. A result depends on its text alone."""

    def __init__(self, stored: StoredModel, threads: int | None = None) -> None:
        self._stored, self._threads = stored, threads
        self._pool = Pool(thread_count(threads))
        self._predictor = Predictor(stored)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._stored, self._threads)

    def __repr__(self) -> str:
        manifest = self._stored.manifest
        return f"<tiercnn model: {len(manifest.tiers)}-tier, {len(manifest.labels)} labels>"

    @property
    def labels(self) -> list[Label]:
        """The labels, in the order of `predict_proba`'s columns."""
        return list(self._stored.manifest.labels)

    def predict_proba(self, texts: Texts) -> Array:
        """(texts, labels). Rows sum to 1, except in a multi-label model."""
        manifest = self._stored.manifest
        logits = self._map(self._predictor.logits, texts).astype(np.float64) / manifest.temperature
        return sigmoid(logits) if manifest.multi_label else softmax(logits)

    def predict(self, texts: Texts) -> list[Any]:
        """A label for each text; from a multi-label model, a list of them, likeliest first."""
        probabilities, labels = self.predict_proba(texts), self._stored.manifest.labels
        if self._stored.manifest.multi_label:
            return [[labels[i] for i in passing] for passing in self._passing(probabilities, 0.0)]
        return [labels[i] for i in probabilities.argmax(axis=1).tolist()]

    def classify(
        self, texts: Texts, top_k: int = 1, min_probability: float = 0.0
    ) -> list[dict[str, Any]]:
        """For each text its `label` and `probability`, and `candidates` if `top_k` is above 1.

        `label` is None below `min_probability`. From a multi-label model both are lists.
        """
        if not isinstance(top_k, numbers.Integral) or top_k < 1:
            raise TiercnnError(f"top_k must be a whole number from 1, not {top_k!r}.")
        if not isinstance(min_probability, numbers.Real) or not 0 <= min_probability <= 1:
            raise TiercnnError(f"min_probability must be from 0 to 1, not {min_probability!r}.")
        probabilities, labels = self.predict_proba(texts), self._stored.manifest.labels
        records: list[dict[str, Any]] = []
        if self._stored.manifest.multi_label:
            passed = self._passing(probabilities, min_probability)
            for row, passing in zip(probabilities, passed, strict=True):
                chosen = [labels[i] for i in passing]
                records.append({"label": chosen, "probability": row[passing].tolist()})
        else:
            best = probabilities.argmax(axis=1).tolist(), probabilities.max(axis=1).tolist()
            for i, probability in zip(*best, strict=True):
                label = labels[i] if probability >= min_probability else None
                records.append({"label": label, "probability": probability})
        if top_k > 1:
            for record, row in zip(records, probabilities, strict=True):
                ranked = np.argsort(-row, kind="stable")[:top_k]
                record["candidates"] = [
                    {"label": labels[i], "probability": float(row[i])} for i in ranked
                ]
        return records

    def embed(self, texts: Texts) -> Floats:
        """(texts, features): each text's paragraph vector, as float32."""
        return self._map(self._predictor.document_vectors, texts)

    def explain(self, text: str | None, label: Label | None = None) -> dict[str, Any]:
        """A label's `score`, as a `bias` plus the shares of `sentences`, or of `words`.

        The label is the likeliest unless one is given. Each part has `start`, `end` and `share`.
        """
        from tiercnn.inference.explanation import explanation

        if not isinstance(text, str) and not is_missing(text):
            raise TiercnnError(f"explain takes one string, not {type(text).__name__}.")
        labels, probabilities = self._stored.manifest.labels, self.predict_proba([text])[0]
        if label is not None and label not in labels:
            raise TiercnnError(f"There is no label {label!r}. The model has {listing(labels)}.")
        column = int(probabilities.argmax()) if label is None else labels.index(label)
        text = text if isinstance(text, str) else ""
        parts = explanation(self._stored, self._predictor.encoder, text, column)
        return {"label": labels[column], "probability": float(probabilities[column]), **parts}

    def _passing(self, probabilities: Array, least: float) -> Iterator[list[int]]:
        """For each row, the labels that reach their threshold and `least`, likeliest first."""
        thresholds = np.maximum(np.array(self._stored.manifest.thresholds), least)
        for row in probabilities:
            passing = np.flatnonzero(row >= thresholds).tolist()
            yield sorted(passing, key=row.__getitem__, reverse=True)

    def _map(self, compute: Callable[[list[str]], Floats], texts: Texts) -> Floats:
        groups = list(chunks((text or "" for text in as_texts(texts)), *_CHUNK_LIMITS)) or [[]]
        return np.concatenate(self._pool.run([partial(compute, group) for group in groups]))


def embed_sentences(model: Model, texts: list[str]) -> tuple[Floats, list[list[int]]]:
    """A vector for each sentence, and its [text's position, start, end]."""
    groups = list(chunks(texts, *_CHUNK_LIMITS))
    parts = model._pool.run([partial(model._predictor.sentence_vectors, group) for group in groups])
    for (_, places), first in zip(parts, accumulate(map(len, groups), initial=0), strict=False):
        places[:, 0] += first
    vectors, places = map(np.concatenate, zip(*parts, strict=True))
    return vectors, places.tolist()
