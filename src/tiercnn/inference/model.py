"""A trained model, as its users hold it."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import compress, islice, pairwise, starmap
from operator import attrgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tiercnn.arrays import Array, Floats, Ids, offsets_of
from tiercnn.errors import TiercnnError, check_count, check_share, listing
from tiercnn.inference.predictor import Answers, Predictor
from tiercnn.ops.threads import Pool
from tiercnn.storage.model_file import StoredModel
from tiercnn.tasks.evaluation import Evaluation, ScoreEvaluation
from tiercnn.tasks.targets import Label
from tiercnn.tasks.task import Calibration, Task
from tiercnn.text.documents import chunks
from tiercnn.text.inputs import as_strings, is_missing

if TYPE_CHECKING:
    from tiercnn.inference.explanation import Explanation
    from tiercnn.inference.familiarity import Familiarity

Texts = Iterable[str | None]

# Enough to repay Python's overhead, and few enough to share among threads.
_CHUNK_TEXTS, _CHUNK_CHARACTERS = 512, 64_000
_SENTENCES_AT_ONCE = 8192
_OUTPUTS_AT_ONCE = 2_000_000  # texts times labels
_VECTORS, _LOGITS = attrgetter("vectors"), attrgetter("logits")


class Sentences(NamedTuple):
    """The sentences of one text, without any that has no token."""

    sentences: list[str]
    vectors: Floats  # (sentences, features)

    def to_dict(self) -> dict[str, Any]:
        return {"sentences": self.sentences, "vectors": self.vectors.tolist()}


class Model:
    """Safe across threads and `fork`, and picklable. A result depends on its text alone."""

    def __init__(self, stored: StoredModel, threads: int | None = None) -> None:
        self._stored, self._threads = stored, threads
        self._pool = Pool(threads)
        self._task, self._calibration = stored.task, stored.calibration

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._stored, self._threads)

    def __repr__(self) -> str:
        manifest = self._stored.manifest
        kind = f"{len(manifest.labels)} labels" if self._task.has_labels else manifest.task
        return f"<tiercnn model: {len(manifest.tiers)}-tier, {kind}>"

    @property
    def labels(self) -> list[Label]:
        """The labels, in the order of `predict_proba`'s columns. A regression model has none."""
        return list(self._stored.manifest.labels) if self._task.has_labels else []

    @property
    def thresholds(self) -> dict[Label, float] | None:
        """The probability from which a multi-label model gives each label. None for others."""
        least = self._calibration.thresholds
        return None if least is None else dict(zip(self.labels, least, strict=True))

    def predict_proba(self, texts: Texts) -> Array:
        """(texts, labels). Rows sum to 1, except in a multi-label model."""
        check_has_labels(self._task, "predict_proba")
        return self._outputs(texts)

    def predict(self, texts: Texts) -> list[Any]:
        """For each text a label, a score, or from a multi-label model a list, likeliest first."""
        labels, found = self._stored.manifest.labels, []
        for batch in affordable(self, texts):
            found += self._task.decide(self._map(_LOGITS, batch), labels, self._calibration)
        return found

    def classify(
        self,
        texts: Texts,
        top_k: int = 1,
        min_probability: float = 0.0,
        min_familiarity: float | None = None,
        threshold: Mapping[Any, float] | None = None,
    ) -> list[dict[str, Any]]:
        """For each text its `label` and `probability`, and `candidates` if `top_k` is above 1.

        `label` is None below `min_probability`. From a multi-label model both are lists. A
        regression model gives only `score`. `min_familiarity` adds `familiarity`, from 0 to 1, and
        gives no label or score below it. A label in `threshold` is given wherever its probability
        reaches that number, and nowhere else.
        """
        check_count("top_k", top_k)
        check_share("min_probability", min_probability)
        check_share("min_familiarity", min_familiarity)
        fitted = calibration_with(self, {} if threshold is None else threshold)
        return records(self, texts, top_k, min_probability, (), min_familiarity, fitted)

    def embed(self, texts: Texts) -> Floats:
        """(texts, features): each text's paragraph vector, as float32."""
        return self._map(_VECTORS, as_strings(texts))

    def embed_sentences(self, texts: Texts) -> list[Sentences]:
        """For each of the `texts`, its sentences and their vectors from the first tier."""
        given = as_strings(texts)
        depth = self._stored.architecture.bottom.shape.features
        parts = list(sentence_batches(self, given))
        vectors = np.concatenate([np.empty((0, depth), np.float32), *(x for x, _ in parts)])
        places = [place for _, some in parts for place in some]
        sentences = [given[row][start:end] for row, start, end in places]
        bounds = np.searchsorted([row for row, *_ in places], np.arange(len(given) + 1))
        return [Sentences(sentences[a:b], vectors[a:b]) for a, b in pairwise(bounds)]

    def explain(self, text: str | None, label: Label | None = None) -> "Explanation":
        """A label's `score`, as a `bias` plus the shares of `sentences`, or of `words`.

        The label is the likeliest unless one is given. Each part has `start`, `end` and `share`.
        """
        from tiercnn.inference.explanation import Explanation, explanation

        if not isinstance(text, str) and not is_missing(text):
            raise TiercnnError(f"explain takes one string, not {type(text).__name__}.")
        labels, outputs = self._stored.manifest.labels, self._outputs([text])[0]
        column = int(outputs.argmax()) if label is None else column_of(self._stored, label)
        text = text if isinstance(text, str) else ""
        parts = explanation(self._stored, self._predictor.encoder, text, column)
        return Explanation(
            self._task.explained(labels[column], float(outputs[column]), parts), text
        )

    def _outputs(self, texts: Texts) -> Array:
        return self._from_logits(logits_of(self, texts))

    def _from_logits(self, logits: Floats) -> Array:
        return self._task.calibrated(logits, self._calibration)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._stored)

    @cached_property
    def _familiarity(self) -> "Familiarity":
        from tiercnn.inference.familiarity import Familiarity

        return Familiarity(self._stored)

    def _map(self, chosen: Callable[[Answers], Floats], given: list[str]) -> Floats:
        """That part of the texts' answers, a chunk at a time."""
        answers = self._predictor.answers
        if len(given) <= 1:
            return chosen(answers(given))

        def part(first: int, stop: int) -> Floats:
            return chosen(answers(given[first:stop]))

        lengths = np.fromiter(map(len, given), np.int64, len(given))
        filled = np.maximum(lengths, _CHUNK_CHARACTERS // _CHUNK_TEXTS).cumsum()
        bounds = [
            0,
            *(np.flatnonzero(np.diff(filled // _CHUNK_CHARACTERS)) + 1).tolist(),
            len(given),
        ]
        return np.concatenate(self._pool.run([partial(part, *x) for x in pairwise(bounds)]))


def affordable(model: Model, texts: Texts) -> list[list[str]]:
    """The texts in one or more batches, whose outputs take little memory whatever the labels."""
    given, most = as_strings(texts), _OUTPUTS_AT_ONCE // len(model._stored.manifest.labels) + 1
    if len(given) <= most:
        return [given]
    return [given[first : first + most] for first in range(0, len(given), most)]


def stored_of(model: Model) -> StoredModel:
    return model._stored


def check_has_labels(task: Task, asked: str) -> None:
    if not task.has_labels:
        raise TiercnnError(
            f"A regression model gives a score and no labels, so {asked} does not apply."
        )


def column_of(stored: StoredModel, label: Label) -> int:
    check_has_labels(stored.task, f"the label {label!r}")
    if label not in (labels := stored.manifest.labels):
        raise TiercnnError(f"There is no label {label!r}. The model has {listing(labels)}.")
    return labels.index(label)


def label_columns(model: Model, typed: Label | Iterable[Label]) -> list[int]:
    """Where the labels that a user means stand among a model's outputs."""
    from tiercnn.readers.labels.spellings import respeller

    respelled, labels = respeller(model.labels, {}), [typed] if isinstance(typed, Label) else typed
    return list(dict.fromkeys(column_of(model._stored, respelled(str(x))) for x in labels))


def calibration_with(model: Model, threshold: Mapping[Any, float]) -> Calibration:
    """With these labels' thresholds. Where labels compete, the others' are NaN."""
    if not isinstance(threshold, Mapping):
        raise TiercnnError("--threshold must be a dictionary from a label to a probability.")
    if not threshold:
        return model._calibration
    columns, fitted = label_columns(model, threshold), model._calibration
    if len(columns) < len(threshold):
        raise TiercnnError(f"--threshold names one label twice, among {listing(threshold)}.")
    thresholds = list(fitted.thresholds or [np.nan] * len(model.labels))
    for column, least in zip(columns, threshold.values(), strict=True):
        check_share("--threshold", -1 if least is None else least)
        thresholds[column] = float(least)
    return fitted._replace(thresholds=thresholds)


def label_name(label: Label) -> str:
    """A label as the key of a JSON object."""
    return label if isinstance(label, str) else json.dumps(label)


def records(
    model: Model,
    texts: Texts,
    top_k: int,
    min_probability: float,
    shown: Sequence[int] = (),
    min_familiarity: float | None = None,
    fitted: Calibration | None = None,  # in place of the model's own
) -> list[dict[str, Any]]:
    """Those of `classify`, with the `probabilities` of the labels in the columns `shown`."""
    if top_k > 1 or min_probability:
        check_has_labels(model._task, "top_k" if top_k > 1 else "min_probability")
    labels, found = model._stored.manifest.labels, []
    for batch in affordable(model, texts):
        if min_familiarity is None:
            outputs, shares = model._outputs(batch), list[float]()
        else:
            outputs, shares = outputs_and_familiarity(model, batch)
        answers = model._task.records(
            outputs, labels, fitted or model._calibration, min_probability
        )
        for record, share in zip(answers, shares, strict=False):
            if share < (min_familiarity or 0):
                record |= model._task.no_answer()
            record["familiarity"] = share
        for record, row in zip(answers, outputs, strict=True) if top_k > 1 or shown else ():
            if top_k > 1:
                top = np.argsort(-row, kind="stable")[:top_k]
                record["candidates"] = [
                    {"label": labels[i], "probability": float(row[i])} for i in top
                ]
            if shown:
                record["probabilities"] = {label_name(labels[i]): float(row[i]) for i in shown}
        found += answers
    return found


def logits_of(model: Model, texts: Texts) -> Floats:
    """(texts, labels), before the temperature."""
    return model._map(_LOGITS, as_strings(texts))


def outputs_of(model: Model, texts: Texts) -> Array:
    """(texts, labels): probabilities, or a column of scores."""
    return model._outputs(texts)


def outputs_and_familiarity(model: Model, texts: Texts) -> tuple[Array, list[float]]:
    from tiercnn.inference.familiarity import CHARACTERS_READ

    judge, given = model._familiarity, as_strings(texts)
    logits, shares = logits_of(model, given), list[float]()
    for group in chunks(
        (text[:CHARACTERS_READ] for text in given), _CHUNK_TEXTS, _CHUNK_CHARACTERS
    ):
        whole, own = model._predictor.encoder.whole(group), logits[len(shares) :][: len(group)]
        shares += judge.of(whole.tokens, whole.sentence_offsets, own).tolist()
    return model._from_logits(logits), shares


def margins(model: Model, texts: Texts) -> Array:
    outputs = map(model._outputs, affordable(model, texts))
    return np.concatenate([model._task.margins(each, model._calibration) for each in outputs])


def evaluate(
    model: Model, texts: Iterable[str], labels: Sequence[Any], unknown: Mapping[int, set[Label]]
) -> Evaluation | ScoreEvaluation:
    """Score the model on texts that are read a chunk at a time.

    An answer does not count where `unknown` says that its row leaves that label open.
    """

    def judged(row: int, record: dict[str, Any]) -> dict[str, Any]:
        if row not in unknown:
            return record
        kept = [label not in unknown[row] for label in record["label"]]
        return {key: list(compress(values, kept)) for key, values in record.items()}

    found = (each for chunk in chunks(texts, 5000, 5_000_000) for each in model.classify(chunk))
    return model._task.evaluate(starmap(judged, enumerate(found)), labels, model.labels)


def sentence_batches(model: Model, texts: list[str]) -> Iterator[tuple[Floats, list[list[int]]]]:
    """Some sentences at a time: the vector of each, and its [text's position, start, end]."""
    predictor = model._predictor

    def sentences() -> Iterator[tuple[Ids, list[int]]]:
        for row, text in enumerate(texts):
            document, spans = predictor.encoder.located(text)
            for (first, stop), span in zip(pairwise(document.sentence_offsets), spans, strict=True):
                if stop > first:
                    yield document.tokens[first:stop], [row, *span.tolist()]

    remaining = sentences()
    while some := list(islice(remaining, _SENTENCES_AT_ONCE)):
        tokens, places = zip(*some, strict=True)
        offsets = offsets_of(list(map(len, tokens)))
        yield predictor.sentence_vectors(np.concatenate(tokens), offsets), list(places)
